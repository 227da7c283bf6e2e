"""Porting a set to another release, in memory. rebasing.py takes conflicts to the checkout.

The set is planned on the release that it was made for. Each part's change is then carried to the new one.
"""

import contextlib
import posixpath
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from tfpatch import git
from tfpatch.edits import gitdiff, mail, starlark, text
from tfpatch.edits.rule_changes import RuleChange
from tfpatch.errors import Misfit, Refused
from tfpatch.layout import moves, versions
from tfpatch.plan import Change, File, Unit, combine
from tfpatch.planning import explicit, patches, planner, porting
from tfpatch.planning.draft import Draft
from tfpatch.planning.old_files import OldFiles
from tfpatch.sets.model import Edit, Entry, NewFile, Patch, PatchSet
from tfpatch.tree import view
from tfpatch.tree.history import History
from tfpatch.tree.view import Tree

FITS, MERGED, UPSTREAM, CONFLICT, SKIPPED = "fits", "merged", "already upstream", "conflict", "skipped"

# For each part that had a conflict, its files as the user resolved them; None where it was skipped.
Resolutions = Mapping[str, Mapping[str, File | None] | None]


@dataclass
class Outcome:
    entry: Entry
    result: str
    notes: list[str] = field(default_factory=list)
    diff: bytes = b""  # the patch that serves the new release in the entry's place
    edit: dict[str, Any] | None = None  # or else the keys that differ in the edit that does
    conflicts: dict[str, File] = field(default_factory=dict)  # with markers
    key: str = ""  # of the part that has those


class Porter:
    def __init__(
        self, sets: Sequence[PatchSet], origin: Tree, onto: Tree, history: History, resolutions: Resolutions
    ) -> None:
        """`sets` ends with the one to port, after those that it requires."""
        self.set = sets[-1]
        self.releases = versions.release(origin), versions.release(onto)
        self._origin, self._history, self._resolutions = origin, history, resolutions
        self._units = planner.plan_sets(sets, origin, history)[-1].units
        self.tree: Tree = view.after(onto, combine(planner.plan_sets(sets[:-1], onto, history)))
        self._start = self.tree

    def port(self) -> list[Outcome]:
        """A part with a conflict is left out, so that the later ones can be forecast."""
        outcomes = [*map(self._entry, self.set.files), *map(self._entry, self.set.patches)]
        draft = Draft(self.set, self._start)
        draft.tree.files.update({path: self.tree.read(path) for path in self.changed_paths()})
        ops = [op for op in (*self.set.ops, *self.set.xla_kernels) if op.serves(self.releases[1])]
        planner.wire(draft, self.releases[1])
        if draft.misfits and not any(outcome and outcome.result == CONFLICT for outcome in outcomes):
            raise Refused("an op does not fit the new release; mend that in the manifest", problems=draft.misfits)
        self.tree = draft.tree
        outcomes += [Outcome(op, FITS) for op in ops if not draft.misfits]
        return list(filter(None, [*outcomes, *map(self._entry, self.set.edits)]))

    def changed_paths(self) -> set[str]:
        paths: set[str] = set()
        tree = self.tree
        while isinstance(tree, view.Overlay) and tree is not self._start:
            paths, tree = paths | tree.files.keys(), tree.under
        return paths

    def _attempt(self, work: Callable[[Draft], None]) -> Draft | None:
        draft = Draft(self.set, self.tree)
        with contextlib.suppress(Misfit):
            work(draft)
            return None if draft.misfits else draft
        return None

    def _as_written(self, entry: Entry, history: History) -> Draft | None:
        if isinstance(entry, Patch):
            return self._attempt(lambda draft: patches.apply(draft, entry, OldFiles(self.set, history)))
        if isinstance(entry, Edit):
            return self._attempt(lambda draft: explicit.apply(draft, entry))
        assert isinstance(entry, NewFile)
        return self._attempt(lambda draft: planner.add_file(draft, entry))

    def _has_variant(self, entry: Entry) -> bool:
        siblings = (*self.set.files, *self.set.patches, *self.set.edits)
        serving = (other for other in siblings if other.serves(self.releases[1]) and not other.serves(self.releases[0]))
        return any(_identity(other) == _identity(entry) for other in serving)

    def _entry(self, entry: NewFile | Patch | Edit) -> Outcome | None:
        origin, onto = self.releases
        if not entry.serves(origin):
            if not entry.serves(onto):
                return None
            draft = self._as_written(entry, self._history)
            if not draft:
                raise Refused(
                    f"{entry.origin} is for TensorFlow {entry.tensorflow}, and does not fit the new release",
                    hint="Name a revision in that range with --from.",
                )
            return self._accepted(entry, draft)
        if not entry.serves(onto) and self._has_variant(entry):
            return None
        # What keeps its bytes must fit with no history at hand, as in a shallow clone or a tarball.
        alone = self._as_written(entry, History())
        if alone and not isinstance(entry, Patch):
            return self._accepted(entry, alone)
        if isinstance(entry, Edit) and (moved := self._moved_edit(entry)):
            return moved
        start = self.tree
        outcome = self._carry(entry)
        if alone:
            is_same = all(alone.tree.read(p) == self.tree.read(p) for p in {*alone.tree.files, *self.changed_paths()})
            has_build_conflict = any(posixpath.basename(path).startswith("BUILD") for path in outcome.conflicts)
            if (is_same and outcome.result != CONFLICT) or (outcome.result == CONFLICT and not has_build_conflict):
                self.tree = start
                return self._accepted(entry, alone)
        return outcome

    def _accepted(self, entry: Entry, draft: Draft) -> Outcome:
        self.tree = draft.tree
        return Outcome(entry, FITS if draft.plan().changes else UPSTREAM)

    def _moved_edit(self, edit: Edit) -> Outcome | None:
        old_build, packages = view.contents(self._origin, edit.file), Draft(self.set, self.tree).packages
        package = posixpath.dirname(edit.file)
        call = starlark.parse(old_build).rules.get(edit.rule) if edit.rule else None
        rule = moves.new_home(packages, package, call, old_build) if call else None
        if not rule:
            return None
        lists = RuleChange({k: list(v) for k, v in edit.remove.items()}, {k: list(v) for k, v in edit.add.items()})
        lists = lists.mapped(moves.translator(packages, package, rule, old_build))
        keys: dict[str, Any] = {
            "file": rule.build_path,
            "rule": rule.label.name,
            "remove": lists.remove,
            "add": lists.add,
        }
        draft = self._as_written(replace(edit, **keys), History())
        if not draft:
            return None
        self.tree = draft.tree
        return Outcome(edit, MERGED, [f"followed the rule {edit.rule} to {rule.build_path}"], edit=keys)

    def _carry(self, entry: Entry) -> Outcome:
        kind = {NewFile: "file", Patch: "patch", Edit: "edit"}[type(entry)]
        outcome = Outcome(entry, UPSTREAM)
        for unit in (unit for unit in self._units if (unit.kind, unit.index) == (kind, entry.index)):
            key = f"{kind} {unit.index} {unit.message}"
            draft = Draft(self.set, self.tree)
            conflicts = self._carry_unit(draft, unit, outcome.notes)
            if conflicts and key not in self._resolutions:
                return replace(outcome, result=CONFLICT, conflicts=conflicts, key=key)
            resolved = self._resolutions[key] if conflicts else {}
            if resolved is None:
                outcome.result = MERGED if outcome.diff else SKIPPED
                continue
            draft.tree.files.update(resolved)
            self.tree = draft.tree
            outcome.notes += [
                *(note.partition(": ")[2] for note in draft.plan().notes),
                *(f"you resolved {path}" for path in resolved),
            ]
            if changes := draft.plan().changes:
                outcome.result = MERGED
                outcome.diff += mail.without_diffstat(unit.prose) + gitdiff.render(changes)
        return outcome

    def _carry_unit(self, draft: Draft, unit: Unit, notes: list[str]) -> dict[str, File]:
        conflicts = {}
        for change in unit.changes:
            path = change.path
            if change.before and not draft.tree.read(path):
                path = porting.moved_to(draft, path, change.before.data, self._origin) or path
                notes += [f"followed {change.path} to {path}"] * (path != change.path)
            try:
                _carry_file(draft, replace(change, path=path))
            except Misfit:
                conflicts[path] = self._marked(change, draft.tree.read(path))
        return conflicts

    def _marked(self, change: Change, current: File | None) -> File:
        old, new, now = (side.data if side else b"" for side in (change.before, change.after, current))
        labels = (f"TensorFlow {self.releases[1]}", f"TensorFlow {self.releases[0]}", self.set.name)
        file = current or change.after or File(b"")
        if any(map(text.is_binary, (old, new, now))):
            return file
        marked, has_markers = git.merge_file(old, new, now, labels)
        if not has_markers:  # git would merge it, but perhaps into the wrong rule
            marked += b"".join(
                b"%s %s\n" % (mark * 7, b"check the merge above, then delete these lines") for mark in (b"<", b">")
            )
        return replace(file, data=marked)


def _carry_file(draft: Draft, change: Change) -> None:
    path, current = change.path, draft.tree.read(change.path)
    if current == change.after:
        return
    if current == change.before:
        draft.write(path, change.after, "") if change.after else draft.delete(path, "")
    elif change.before and change.after and current:
        if change.before.data != change.after.data:
            porting.port(draft, path, change.before.data, change.after.data, "")
        if change.before.mode != change.after.mode:
            draft.write(path, File(draft.read(path), change.after.mode), "")
    else:
        raise Misfit(path)


def _identity(entry: Entry) -> object:
    """What the variants of one entry have in common."""
    if isinstance(entry, Patch):
        return posixpath.splitext(posixpath.basename(entry.source))[0]
    return entry.rule or entry.file if isinstance(entry, Edit) else getattr(entry, "file", None)
