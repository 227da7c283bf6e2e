"""Porting a set to another release, in memory. rebasing.py takes conflicts to the checkout.

The set is planned on the release that it was made for. Each part's change is then carried to the new one.
"""

import contextlib
import posixpath
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any

from packaging.version import Version

from tfpatch.ground.system import git
from tfpatch.ground.system.errors import BadInput, Misfit, Refused
from tfpatch.ground.system.files import Change, File
from tfpatch.ground.text import plain_text
from tfpatch.ground.text.diff import gitdiff, mail
from tfpatch.ground.text.starlark import build_file
from tfpatch.ground.text.starlark.rule_changes import RuleChange
from tfpatch.model.layout import moves, versions
from tfpatch.model.sets.model import Edit, Entry, NewFile, Patch, PatchSet
from tfpatch.model.tree import view
from tfpatch.model.tree.history import History
from tfpatch.model.tree.view import Tree
from tfpatch.plan.draft import Draft
from tfpatch.plan.planning import explicit, patches, planner, porting
from tfpatch.plan.planning.old_files import OldFiles
from tfpatch.plan.set_plan import Unit, combine

# For each part that had a conflict, its files as the user resolved them; None where it was skipped.
Resolutions = Mapping[str, Mapping[str, File | None] | None]

Portable = NewFile | Patch | Edit
KINDS: Mapping[type, str] = {NewFile: "file", Patch: "patch", Edit: "edit"}


class Result(StrEnum):
    FITS = "fits"
    MERGED = "merged"
    UPSTREAM = "already upstream"
    CONFLICT = "conflict"
    SKIPPED = "skipped"


@dataclass
class Outcome:
    entry: Entry
    result: Result
    notes: list[str] = field(default_factory=list)
    origin: Version | None = None  # the release that it was carried from, if it was carried
    relies_on_upstream: bool = False  # a part of it is left out, since the new release has that
    is_dropped: bool = False  # the user left it, or a part of it, out
    fits_as_written: bool = False
    diff: bytes = b""  # the patch that serves the new release in the entry's place
    edit: dict[str, Any] | None = None  # or else the keys that differ in the edit that does
    conflicts: dict[str, File] = field(default_factory=dict)  # with markers
    key: str = ""  # of the part that has those
    tree: Tree | None = None  # the new release as that part finds it, with its clean changes


@dataclass(frozen=True)
class _Source:
    """A revision that the set fits, and what the set does to it."""

    tree: Tree
    release: Version
    draft: Draft

    def shows_all_of(self, entry: Entry) -> bool:
        """A hunk that this revision has already makes no change in it, so cannot be carried."""
        is_upstream = isinstance(entry, Patch) and entry.index in self.draft.upstream
        return entry.serves(self.release) and not is_upstream

    def units(self, entry: Entry) -> list[Unit]:
        wanted = KINDS[type(entry)], entry.index
        return [unit for unit in self.draft.plan().units if (unit.kind, unit.index) == wanted]


class Porter:
    def __init__(
        self,
        sets: Sequence[PatchSet],
        origin: Tree,
        onto: Tree,
        history: History,
        resolutions: Resolutions,
    ) -> None:
        """`sets` ends with the one to port, after those that it requires."""
        self.set = sets[-1]
        self.releases = versions.release(origin), versions.release(onto)
        self._sets = sets
        self._history = history
        self._resolutions = resolutions
        self._origin = self._source(origin)
        self._bases: dict[str | None, _Source | None] = {}
        self.tree: Tree = view.after(onto, combine(planner.plan_sets(sets[:-1], onto, history)))
        self._start = self.tree

    def _source(self, tree: Tree) -> _Source:
        draft = planner.draft_sets(self._sets, tree, self._history)[-1]
        return _Source(tree, versions.release(tree), draft)

    def port(self) -> list[Outcome]:
        """A part with a conflict is left out, so that the later ones can be forecast."""
        outcomes = [*map(self._entry, self.set.files), *map(self._entry, self.set.patches)]
        draft = Draft(self.set, self._start)
        draft.tree.files.update({path: self.tree.read(path) for path in self.changed_paths()})
        ops = [op for op in (*self.set.ops, *self.set.xla_kernels) if op.serves(self.releases[1])]
        planner.wire(draft, self.releases[1])
        if draft.misfits and not any(outcome and outcome.conflicts for outcome in outcomes):
            raise Refused(
                "an op does not fit the new release; mend that in the manifest",
                problems=draft.misfits,
            )
        self.tree = draft.tree
        outcomes += [Outcome(op, Result.FITS) for op in ops if not draft.misfits]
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
            return self._attempt(
                lambda draft: patches.apply(draft, entry, OldFiles(self.set, history))
            )
        if isinstance(entry, Edit):
            return self._attempt(lambda draft: explicit.apply(draft, entry))
        assert isinstance(entry, NewFile)
        return self._attempt(lambda draft: planner.add_file(draft, entry))

    def _has_variant(self, entry: Entry) -> bool:
        siblings = (*self.set.files, *self.set.patches, *self.set.edits)
        serving = (
            other
            for other in siblings
            if other.serves(self.releases[1]) and not other.serves(self.releases[0])
        )
        return any(_identity(other) == _identity(entry) for other in serving)

    def _entry(self, entry: Portable) -> Outcome | None:
        """Port one entry. None means that it is not for the new release, and stays so."""
        origin, onto = self.releases
        if not entry.serves(onto) and (not entry.serves(origin) or self._has_variant(entry)):
            return None
        if self._origin.shows_all_of(entry):
            return self._port(entry, self._origin)
        base = self._own_base(entry)
        if base and base.shows_all_of(entry):
            return self._port(entry, base)
        if draft := self._as_written(entry, self._history):
            return self._accepted(entry, draft)
        raise Refused(
            f"{entry.origin} does not fit the new release, and cannot be carried from {origin}",
            hint="Name a revision with --from that its range holds, and that lacks its change.",
        )

    def _own_base(self, entry: Portable) -> _Source | None:
        name = entry.base if isinstance(entry, Patch) else None
        if name not in self._bases:
            self._bases[name] = None
            if tree := self._history.tree(name):
                with contextlib.suppress(Refused, BadInput):
                    self._bases[name] = self._source(tree)
        return self._bases[name]

    def _port(self, entry: Portable, source: _Source) -> Outcome:
        # What keeps its bytes must fit with no history at hand, as in a shallow clone or a tarball.
        alone = self._as_written(entry, History())
        if alone and not isinstance(entry, Patch):
            return self._accepted(entry, alone)
        if isinstance(entry, Edit) and (moved := self._moved_edit(entry)):
            return moved
        start = self.tree
        outcome = self._carry(entry, source)
        carried, paths = self.tree, self.changed_paths()
        self.tree = start
        if alone and outcome.conflicts and self._leeway_settles(entry, alone):
            return self._accepted(entry, alone)
        if (
            alone
            and not outcome.conflicts
            and _agree(alone.tree, carried, {*alone.tree.files, *paths})
        ):
            return self._accepted(entry, alone)
        if outcome.result is Result.UPSTREAM:
            written = self._as_written(entry, self._history)
            outcome.fits_as_written = bool(written and not written.plan().changes)
        self.tree = carried
        return outcome

    def _leeway_settles(self, entry: Portable, alone: Draft) -> bool:
        """Whether `fuzz` or `nearest` puts a patch that conflicts in the scopes that it is for."""
        if not (
            isinstance(entry, Patch) and (entry.fuzz or entry.nearest) and alone.plan().changes
        ):
            return False
        old_files = OldFiles(self.set, self._history, default_base=self._origin.tree)
        informed = self._attempt(lambda draft: patches.apply(draft, entry, old_files))
        return informed is not None and informed.plan().changes == alone.plan().changes

    def _accepted(self, entry: Entry, draft: Draft) -> Outcome:
        self.tree = draft.tree
        result = Result.FITS if draft.plan().changes else Result.UPSTREAM
        notes = draft.remarks if result is Result.FITS else []
        return Outcome(entry, result, notes, fits_as_written=True)

    def _moved_edit(self, edit: Edit) -> Outcome | None:
        old_build, packages = (
            view.contents(self._origin.tree, edit.file),
            Draft(self.set, self.tree).packages,
        )
        package = posixpath.dirname(edit.file)
        call = build_file.parse(old_build).rules.get(edit.rule) if edit.rule else None
        rule = moves.new_home(packages, package, call, old_build) if call else None
        if not rule:
            return None
        lists = RuleChange(
            {k: list(v) for k, v in edit.remove.items()}, {k: list(v) for k, v in edit.add.items()}
        )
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
        return Outcome(
            edit, Result.MERGED, [f"followed the rule {edit.rule} to {rule.build_path}"], edit=keys
        )

    def _carry(self, entry: Entry, source: _Source) -> Outcome:
        """Make each of the entry's changes to the source in the new release."""
        outcome = Outcome(entry, Result.UPSTREAM, origin=source.release)
        for unit in source.units(entry):
            key = _key(unit)
            draft = Draft(self.set, self.tree)
            conflicts = self._carry_unit(draft, unit, source, outcome)
            if conflicts:
                if key not in self._resolutions:
                    outcome.result = Result.CONFLICT
                    outcome.notes += draft.remarks
                    return replace(outcome, conflicts=conflicts, key=key, tree=draft.tree)
                resolved = self._resolutions[key]
                if resolved is None:
                    outcome.is_dropped = True
                    outcome.notes.append(f"you skipped its change to {', '.join(conflicts)}")
                    continue
                for path, file in resolved.items():
                    verb = "dropped its change to" if file == draft.tree.read(path) else "resolved"
                    outcome.notes.append(f"you {verb} {path}")
                draft.tree.files.update(resolved)
                if not draft.plan().changes:
                    outcome.is_dropped = True
            self.tree = draft.tree
            outcome.notes += draft.remarks
            if changes := draft.plan().changes:
                outcome.diff += mail.without_diffstat(unit.prose) + gitdiff.render(changes)
        if outcome.diff:
            outcome.result = Result.MERGED
        elif outcome.is_dropped:
            outcome.result = Result.SKIPPED
        return outcome

    def _carry_unit(
        self, draft: Draft, unit: Unit, source: _Source, outcome: Outcome
    ) -> dict[str, File]:
        """Returns the files that conflict, with markers."""
        conflicts = {}
        for change in unit.changes:
            path = change.path
            if change.before and not draft.tree.read(path):
                path = porting.moved_to(draft, path, change.before.data, source.tree) or path
            if path != change.path:
                draft.note(f"followed {change.path} to {path}")
            try:
                upstream = carry_file(draft, replace(change, path=path))
            except Misfit as error:
                if _key(unit) not in self._resolutions:
                    draft.note(error.message)
                conflicts[path] = self._marked(change, draft.tree.read(path), source.release)
                continue
            for what in upstream:
                outcome.relies_on_upstream = True
                draft.note(f"{path}: {what} is already upstream")
        return conflicts

    def _marked(self, change: Change, current: File | None, origin: Version) -> File:
        old, new, now = (
            side.data if side else b"" for side in (change.before, change.after, current)
        )
        labels = (f"TensorFlow {self.releases[1]}", f"TensorFlow {origin}", self.set.name)
        file = current or change.after or File(b"")
        if any(map(plain_text.is_binary, (old, new, now))):
            return file
        marked, has_markers = git.merge_file(old, new, now, labels)
        if not has_markers:  # git would merge it, but perhaps into the wrong scope
            marked += b"".join(
                b"%s %s\n" % (mark * 7, b"check the merge above, then delete these lines")
                for mark in (b"<", b">")
            )
        return replace(file, data=marked)


def _key(unit: Unit) -> str:
    """How the state names a part."""
    return f"{unit.kind} {unit.index} {unit.message}"


def _agree(first: Tree, second: Tree, paths: set[str]) -> bool:
    return all(first.read(path) == second.read(path) for path in paths)


def carry_file(draft: Draft, change: Change) -> list[str]:
    """Make a change in the draft's version of its file. Returns the parts that it had already."""
    path, before, after = change.path, change.before, change.after
    current = draft.tree.read(path)
    if current == after:
        return ["its change"]
    if current == before:
        if after:
            draft.write(path, after, "")
        else:
            draft.delete(path, "")
        return []
    if not (before and after and current):
        raise Misfit(
            f"{path}: one side adds or deletes the file, and the other has its own version"
        )
    upstream = []
    if before.data != after.data:
        upstream = porting.port(draft, path, before.data, after.data, "").upstream
    if before.mode != after.mode:
        draft.write(path, File(draft.read(path), after.mode), "")
    return [f"its change at the old line {edit.start + 1}" for edit in sorted(upstream)]


def _identity(entry: Entry) -> object:
    """What the variants of one entry have in common."""
    if isinstance(entry, Patch):
        return posixpath.splitext(posixpath.basename(entry.source))[0]
    return entry.rule or entry.file if isinstance(entry, Edit) else getattr(entry, "file", None)
