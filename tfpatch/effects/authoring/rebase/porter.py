"""Porting a set to another release, in memory.

The set is planned on its origin, a revision that it fits. Each entry is then tried on the new
release as it is written. Where that fails, or gives another result than merging would, the entry's
changes are carried over by merging. `rebasing` takes any conflicts to the checkout.
"""

import posixpath
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from typing import Any

from packaging.version import Version

from tfpatch.effects.authoring.rebase.carrying import Carrier, Resolutions
from tfpatch.effects.authoring.rebase.entry_outcome import (
    EntryOutcome,
    EntryResult,
    Portable,
    first_conflict,
)
from tfpatch.ground.system.errors import BadInput, Misfit, Refused
from tfpatch.ground.text.starlark import build_file
from tfpatch.ground.text.starlark.rule_changes import RuleChange
from tfpatch.model.layout import moves, versions
from tfpatch.model.layout.packages import Packages
from tfpatch.model.sets.model import Edit, Patch, PatchSet
from tfpatch.model.tree import view
from tfpatch.model.tree.history import History
from tfpatch.model.tree.view import Tree
from tfpatch.plan.draft import Draft
from tfpatch.plan.planning import explicit, patches, planner
from tfpatch.plan.planning.old_files import OldFiles
from tfpatch.plan.set_plan import Unit, UnitKind, combine


@dataclass(frozen=True, kw_only=True)
class _FittedRevision:
    """A revision that the set fits, and what the set does to it."""

    tree: Tree
    release: Version
    draft: Draft

    def shows_all_of(self, entry: Portable) -> bool:
        """Tell whether all of an entry's changes can be seen in this revision, and so carried.

        A hunk that the revision has already makes no change in it.
        """
        if isinstance(entry, Patch) and entry.index in self.draft.upstream_patches:
            return False
        return entry.serves(self.release)

    def units_of(self, entry: Portable) -> list[Unit]:
        kind = kind_of(entry)
        all_units = self.draft.plan().units
        return [unit for unit in all_units if unit.kind is kind and unit.index == entry.index]


class Porter:
    """Ports the last of `sets`. Those before it are the sets that it requires.

    `tree` is the new release, with the entries that are ported so far.
    """

    def __init__(
        self,
        sets: Sequence[PatchSet],
        *,
        origin: Tree,
        onto: Tree,
        history: History,
        resolutions: Resolutions,
    ) -> None:
        self.old_release = versions.release_or_other(origin)
        self.new_release = versions.release_or_other(onto)
        self._sets = sets
        self._patch_set = sets[-1]
        self._history = history
        self._resolutions = resolutions
        self._origin = self._fit(origin)
        self._fitted_bases: dict[str, _FittedRevision | None] = {}

        required_plans = planner.plan_sets(sets[:-1], onto, history)
        self._start = view.after(onto, combine(required_plans))
        self.tree: Tree = self._start

    def port(self) -> list[EntryOutcome]:
        """Port every entry, in the order of work.

        A part with a conflict is left out, so that the results of later ones can be forecast.
        """
        outcomes = self._port_entries(self._patch_set.files)
        outcomes += self._port_entries(self._patch_set.patches)
        outcomes += self._wire_ops(after_conflict=first_conflict(outcomes) is not None)
        outcomes += self._port_entries(self._patch_set.edits)
        return outcomes

    def changed_paths(self) -> set[str]:
        """Return the files that the ported entries have changed."""
        return self._paths_changed_in(self.tree)

    def _paths_changed_in(self, tree: Tree) -> set[str]:
        """Collect the files of the overlays, one for each entry, that lie on the start."""
        paths: set[str] = set()
        while isinstance(tree, view.Overlay) and tree is not self._start:
            paths.update(tree.files)
            tree = tree.under
        return paths

    def _fit(self, tree: Tree) -> _FittedRevision:
        draft = planner.draft_sets(self._sets, tree, self._history)[-1]
        return _FittedRevision(tree=tree, release=versions.release_or_other(tree), draft=draft)

    def _wire_ops(self, *, after_conflict: bool) -> list[EntryOutcome]:
        """Wire the set's ops into the new release."""
        # Wiring finds an op's files among the set's changes, so it needs them all in one draft.
        draft = Draft(self._patch_set, self._start)
        for path in self.changed_paths():
            draft.tree.files[path] = self.tree.read(path)
        planner.wire(draft, self.new_release)

        # After a conflict, an op may fail only because a patch that it needs is left out.
        if draft.problems and not after_conflict:
            raise Refused(
                "an op does not fit the new release; mend that in the manifest",
                problems=dict.fromkeys(draft.problems),
            )
        self.tree = draft.tree
        if draft.problems:
            return []

        outcomes = []
        for entry in (*self._patch_set.ops, *self._patch_set.xla_kernels):
            if entry.serves(self.new_release):
                outcomes.append(EntryOutcome(entry=entry, result=EntryResult.FITS))
        return outcomes

    def _port_entries(self, entries: Sequence[Portable]) -> list[EntryOutcome]:
        outcomes = []
        for entry in filter(self._is_wanted, entries):
            outcome = self._port_entry(entry)
            if outcome.result is EntryResult.UPSTREAM and self._may_be_redundant(entry):
                outcome = _kept_for_other_names(outcome)
            outcomes.append(outcome)
        return outcomes

    def _may_be_redundant(self, entry: Portable) -> bool:
        """Tell whether a conditional entry, and not upstream, may have made an entry's change."""
        entries = self._patch_set.entries
        earlier_entries = entries[: entries.index(entry)]
        if not any(other.when and other.serves(self.new_release) for other in earlier_entries):
            return False
        alone = self._try(entry, self._old_files(self._history), on=self._start)
        return alone is None or bool(alone.plan().changes)

    def _is_wanted(self, entry: Portable) -> bool:
        """Tell whether the new release should get an entry."""
        if entry.serves(self.new_release):
            return True
        # An entry for the origin alone is ported too, unless the set has its counterpart already.
        return entry.serves(self.old_release) and not self._has_variant(entry)

    def _has_variant(self, entry: Portable) -> bool:
        """Tell whether the set has another version of an entry, for the new release."""
        others: list[Portable] = [
            *self._patch_set.files,
            *self._patch_set.patches,
            *self._patch_set.edits,
        ]
        for other in others:
            is_for_new_only = other.serves(self.new_release) and not other.serves(self.old_release)
            if is_for_new_only and _shared_by_variants(other) == _shared_by_variants(entry):
                return True
        return False

    def _port_entry(self, entry: Portable) -> EntryOutcome:
        """Port one entry from a revision that shows what it means, if there is one."""
        if self._origin.shows_all_of(entry):
            return self._port_from(self._origin, entry)
        base = self._own_base(entry)
        if base and base.shows_all_of(entry):
            return self._port_from(base, entry)
        if draft := self._try_as_written(entry, self._history):
            return self._accept(entry, draft)
        raise Refused(
            f"{entry.origin} does not fit the new release, "
            f"and cannot be carried from {versions.title(self.old_release)}",
            hint="Name a revision with --from that its range holds, and that lacks its change.",
        )

    def _own_base(self, entry: Portable) -> _FittedRevision | None:
        """Return a patch's `base`, if the repository has it and the whole set fits it."""
        if not isinstance(entry, Patch) or not entry.base:
            return None
        if entry.base not in self._fitted_bases:
            self._fitted_bases[entry.base] = self._try_to_fit(entry.base)
        return self._fitted_bases[entry.base]

    def _try_to_fit(self, revision: str) -> _FittedRevision | None:
        tree = self._history.tree(revision)
        if not tree:
            return None
        try:
            return self._fit(tree)
        except (Refused, BadInput):
            return None

    def _port_from(self, source: _FittedRevision, entry: Portable) -> EntryOutcome:
        """Keep an entry as it is written if that is right, and otherwise carry it from `source`."""
        # An entry that keeps its bytes must also fit in a shallow clone or a tarball, so it is
        # tried here with no history.
        as_written = self._try_as_written(entry, History())
        if as_written and not isinstance(entry, Patch):
            return self._accept(entry, as_written)
        if isinstance(entry, Edit) and (outcome := self._follow_moved_rule(entry)):
            return outcome

        # A patch can fit and still land in the wrong place. Merging shows where it belongs.
        carrier = Carrier(
            patch_set=self._patch_set,
            old_tree=source.tree,
            old_release=source.release,
            new_release=self.new_release,
            resolutions=self._resolutions,
        )
        outcome, merged_tree = carrier.carry(entry, units=source.units_of(entry), onto=self.tree)
        if as_written:
            if outcome.conflicts:
                is_right = self._leeway_settles(entry, as_written)
            else:
                is_right = self._have_same_files(as_written.tree, merged_tree)
            if is_right:
                return self._accept(entry, as_written)

        if outcome.result is EntryResult.UPSTREAM:
            with_history = self._try_as_written(entry, self._history)
            outcome.fits_as_written = with_history is not None and not with_history.plan().changes
        self.tree = merged_tree
        return outcome

    def _have_same_files(self, one: Tree, other: Tree) -> bool:
        paths = self._paths_changed_in(one) | self._paths_changed_in(other)
        return all(one.read(path) == other.read(path) for path in paths)

    def _leeway_settles(self, entry: Portable, as_written: Draft) -> bool:
        """Tell whether `fuzz` or `nearest` puts a patch that would conflict in its right scopes."""
        if not isinstance(entry, Patch) or not (entry.fuzz or entry.nearest):
            return False
        changes = as_written.plan().changes
        if not changes:
            return False
        # Given the old files, a hunk never leaves its scope. So compare with that result.
        old_files = self._old_files(self._history, default_base=self._origin.tree)
        informed = self._try(entry, old_files)
        return informed is not None and informed.plan().changes == changes

    def _try_as_written(self, entry: Portable, history: History) -> Draft | None:
        return self._try(entry, self._old_files(history))

    def _old_files(self, history: History, *, default_base: Tree | None = None) -> OldFiles:
        is_for_tensorflow = self.new_release != versions.OTHER_PROJECT
        return OldFiles(self._patch_set, history, default_base, is_for_tensorflow=is_for_tensorflow)

    def _try(self, entry: Portable, old_files: OldFiles, *, on: Tree | None = None) -> Draft | None:
        """Plan one entry without keeping it, by default on the tree so far. None is a misfit."""
        draft = Draft(self._patch_set, self.tree if on is None else on)
        try:
            if isinstance(entry, Patch):
                patches.apply(draft, entry, old_files)
            elif isinstance(entry, Edit):
                explicit.apply(draft, entry)
            else:
                planner.add_file(draft, entry)
        except Misfit:
            return None
        if draft.problems:
            return None
        return draft

    def _accept(self, entry: Portable, draft: Draft) -> EntryOutcome:
        """Keep the result of an entry that fits as it is written."""
        self.tree = draft.tree
        if not draft.plan().changes:
            return EntryOutcome(entry=entry, result=EntryResult.UPSTREAM, fits_as_written=True)
        return EntryOutcome(
            entry=entry, result=EntryResult.FITS, notes=draft.note_texts, fits_as_written=True
        )

    def _follow_moved_rule(self, edit: Edit) -> EntryOutcome | None:
        """Port an edit whose rule has moved to another package. Return None if it has not."""
        if not edit.rule:
            return None
        old_build = view.contents(self._origin.tree, edit.file)
        old_rule = build_file.parse(old_build).rules.get(edit.rule)
        if not old_rule:
            return None
        packages = Packages(self.tree)
        old_package = posixpath.dirname(edit.file)
        new_rule = moves.new_home(packages, old_package, old_rule, old_build)
        if not new_rule:
            return None

        # Labels such as ":x" meant the old package, so they must be spelt anew.
        change = RuleChange(
            remove={attribute: list(items) for attribute, items in edit.remove.items()},
            add={attribute: list(items) for attribute, items in edit.add.items()},
        )
        change = change.mapped(moves.translator(packages, old_package, new_rule, old_build))
        new_keys: dict[str, Any] = {
            "file": new_rule.build_path,
            "rule": new_rule.label.name,
            "remove": change.remove,
            "add": change.add,
        }
        draft = self._try_as_written(replace(edit, **new_keys), History())
        if not draft:
            return None

        self.tree = draft.tree
        note = f"followed the rule {edit.rule} to {new_rule.build_path}"
        return EntryOutcome(entry=edit, result=EntryResult.MERGED, notes=[note], edit=new_keys)


def _kept_for_other_names(outcome: EntryOutcome) -> EntryOutcome:
    """Keep an entry that changes nothing with these names, since a range would hold for all."""
    if not outcome.fits_as_written:
        note = "a conditional entry may have made its change; other names now lack it too"
        return replace(outcome, notes=[*outcome.notes, note])
    note = "it changes nothing with these names, and is kept for others"
    return EntryOutcome(
        entry=outcome.entry, result=EntryResult.FITS, notes=[note], fits_as_written=True
    )


def kind_of(entry: Portable) -> UnitKind:
    """Return the kind of an entry's units. Its value is also the entry's table in the manifest."""
    if isinstance(entry, Patch):
        return UnitKind.PATCH
    if isinstance(entry, Edit):
        return UnitKind.EDIT
    return UnitKind.FILE


def _shared_by_variants(entry: Portable) -> str:
    """Return what all variants of an entry have in common: a patch's name, a rule or a file."""
    if isinstance(entry, Patch):
        return PurePosixPath(entry.source).stem
    if isinstance(entry, Edit) and entry.rule:
        return entry.rule
    return entry.file
