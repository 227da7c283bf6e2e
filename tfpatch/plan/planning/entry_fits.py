"""What becomes of each entry of some sets on one tree. One that does not fit hides no other."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

from packaging.version import Version

from tfpatch.ground.system.errors import Problem
from tfpatch.ground.system.files import Change
from tfpatch.model.sets.model import Edit, Entry, NewFile, Patch, PatchSet
from tfpatch.model.tree import view
from tfpatch.model.tree.history import History
from tfpatch.model.tree.view import Overlay, Tree
from tfpatch.plan.planning import as_written, planner
from tfpatch.plan.set_plan import SetPlan, UnitKind, combine

_UNIT_KINDS = {NewFile: UnitKind.FILE, Patch: UnitKind.PATCH, Edit: UnitKind.EDIT}

# Reads a checkout's tree without its uncommitted edits. It gives None where git has no such tree.
Committed = Callable[[], Tree | None]


class Fit(StrEnum):
    """How an entry stands to a tree."""

    FITS = "fits"  # a patch: as it is written, with no fuzz
    MERGED = "merged"  # a patch that needs a merge, fuzz, or a file that has moved
    PARTLY_UPSTREAM = "partly-upstream"
    UPSTREAM = "already-upstream"  # the tree has all of its change
    IN_TREE = "already-in-tree"  # the files have its change or a part, and no commit shows that
    REDUNDANT = "redundant"  # an earlier entry has made its change
    LEFT_OUT = "left-out"  # by its range or its condition; it was not tried
    CONFLICT = "conflict"


@dataclass(frozen=True, kw_only=True)
class EntryFit:
    """One entry on one tree."""

    entry: Entry
    fit: Fit
    reason: str = ""  # why it is left out
    misfits: tuple[Problem, ...] = ()
    changes: tuple[Change, ...] = ()  # of an op's wiring, these are not known apart
    paths: tuple[str, ...] = ()  # the files that it changes


def of_sets(
    sets: Sequence[PatchSet],
    base: Tree,
    history: History,
    *,
    release: Version,
    committed: Committed | None = None,
) -> dict[str, list[EntryFit]]:
    """Plan the sets as far as they fit, and describe the entries of each, by the set's name.

    `committed` is needed unless `base` is a commit itself.
    """
    plans, misfits = planner.plan_what_fits(sets, base, history)
    plans_by_name = {plan.name: plan for plan in plans}
    fits_by_name = {}
    tree = base
    for patch_set in sets:
        plan = plans_by_name.get(patch_set.name)
        if plan is None:
            reason = f"the set is for TensorFlow {patch_set.tensorflow}"
            fits = [_left_out(entry, reason) for entry in patch_set.entries]
        else:
            own_misfits = [misfit for misfit in misfits if misfit.set_name == patch_set.name]
            fits = _of_set(patch_set, plan, own_misfits, base=tree, release=release)
            fits = [_confirmed(fit, patch_set, base, history, committed) for fit in fits]
            tree = view.after(tree, plan.changes)
        fits_by_name[patch_set.name] = fits
    return fits_by_name


def _confirmed(
    fit: EntryFit, patch_set: PatchSet, base: Tree, history: History, committed: Committed | None
) -> EntryFit:
    """Call a change upstream's only if a commit has it, without the entries that come before."""
    if fit.fit not in (Fit.UPSTREAM, Fit.PARTLY_UPSTREAM):
        return fit
    entry = fit.entry
    alone = replace(
        patch_set,
        files=(entry,) if isinstance(entry, NewFile) else (),
        patches=(entry,) if isinstance(entry, Patch) else (),
        edits=(entry,) if isinstance(entry, Edit) else (),
        ops=(),
        xla_kernels=(),
    )
    (plan,), misfits = planner.plan_what_fits([alone], base, history)
    is_whole = fit.fit is Fit.UPSTREAM and not plan.changes and not misfits
    if not is_whole and not plan.upstream_patches:
        return replace(fit, fit=Fit.MERGED if fit.changes else Fit.REDUNDANT)

    if committed:
        committed_tree = committed()
        if committed_tree is None:
            return replace(fit, fit=Fit.IN_TREE)
        plans, misfits_there = planner.plan_what_fits([alone], committed_tree, history)
        if len(misfits_there) > len(misfits) or _net_lines(plans) != _net_lines([plan]):
            return replace(fit, fit=Fit.IN_TREE)
    return fit if is_whole else replace(fit, fit=Fit.PARTLY_UPSTREAM)


def _net_lines(plans: Sequence[SetPlan]) -> dict[str, Counter[bytes]]:
    """Count the lines that each file gains and loses, wherever in it they are."""
    lines_by_path = {}
    for change in combine(plans):
        lines = Counter(change.after.data.splitlines() if change.after else ())
        lines.subtract(change.before.data.splitlines() if change.before else ())
        lines_by_path[change.path] = lines
    return lines_by_path


def _left_out(entry: Entry, reason: str) -> EntryFit:
    return EntryFit(entry=entry, fit=Fit.LEFT_OUT, reason=reason)


def _of_set(
    patch_set: PatchSet, plan: SetPlan, misfits: Sequence[Problem], *, base: Tree, release: Version
) -> list[EntryFit]:
    fits = []
    tree = Overlay(base, {})  # as the files and patches so far leave it
    for entry in patch_set.entries:
        if not entry.serves(release):
            fits.append(_left_out(entry, entry.why_left_out(release)))
            continue

        kind = _UNIT_KINDS.get(type(entry))
        units = [unit for unit in plan.units if unit.kind is kind and unit.index == entry.index]
        changes = combine(units)
        paths = [change.path for change in changes]
        if kind is None:
            paths = sorted({step.path for step in plan.steps if step.origin == entry.origin})
        own_misfits = tuple(misfit for misfit in misfits if _is_about(misfit, entry))

        if own_misfits:
            fit = Fit.CONFLICT
        elif kind and not any(unit.changes for unit in units):
            fit = Fit.UPSTREAM
        elif isinstance(entry, Patch):
            fit = _fit_of_patch(entry, changes, plan, on=tree)
        else:
            fit = Fit.FITS
        fits.append(
            EntryFit(entry=entry, fit=fit, misfits=own_misfits, changes=changes, paths=tuple(paths))
        )
        tree.files.update(view.after(tree, changes).files)
    return fits


def _is_about(misfit: Problem, entry: Entry) -> bool:
    if misfit.entry != entry.origin or (misfit.manifest_line or 0) != entry.line:
        return False
    # All files of the `files/` folder have one origin, and no line.
    return not isinstance(entry, NewFile) or misfit.path in (None, entry.file)


def _fit_of_patch(patch: Patch, changes: Sequence[Change], plan: SetPlan, *, on: Tree) -> Fit:
    if patch.index in plan.upstream_patches:
        return Fit.PARTLY_UPSTREAM
    tool = as_written.Tool(any_line_ends=True)
    if as_written.makes(patch.diffs, changes, on=on, strip=patch.strip, tool=tool):
        return Fit.FITS
    return Fit.MERGED
