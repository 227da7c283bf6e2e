"""One set's plan while it is being worked out: an overlay on the tree, and a log of its edits."""

import functools
import posixpath
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

from tfpatch.ground.system.errors import Misfit, Problem, did_you_mean
from tfpatch.ground.system.files import SYMLINK, Change, File
from tfpatch.ground.text.starlark import build_edits, buildifier
from tfpatch.ground.text.starlark.build_file import BuildFile, Call
from tfpatch.ground.text.starlark.buildifier import Value
from tfpatch.ground.text.starlark.labels import Label
from tfpatch.ground.text.starlark.rule_editor import OnlyConditional, RuleEditor
from tfpatch.model.layout import places
from tfpatch.model.layout.owners import Owners
from tfpatch.model.layout.packages import Packages, Rule
from tfpatch.model.layout.places import Macro
from tfpatch.model.sets.model import Edit, Entry, NewFile, Patch, PatchSet
from tfpatch.model.tree.view import Overlay, Tree, contents, parents, walk
from tfpatch.plan.set_plan import SetPlan, Step, Unit, UnitKind, real_changes

_UNIT_KINDS = {NewFile: UnitKind.FILE, Patch: UnitKind.PATCH, Edit: UnitKind.EDIT}


class _Note(NamedTuple):
    origin: str
    text: str


class _DraftPackages(Packages):
    """The packages of a tree under edit. It keeps each edit's result, so none is parsed whole."""

    def __init__(self, tree: Tree) -> None:
        super().__init__(tree)
        self.edited: dict[str, BuildFile] = {}

    def build_file(self, path: str) -> BuildFile:
        build = self.edited.get(path)
        # A patch, or an edit of plain text, may have changed the file since.
        if build and build.data == contents(self.tree, path):
            return build
        return super().build_file(path)


class Draft:
    """Collects what one set changes. `tree` is `base` with the changes so far.

    `rewired` are files that the base has already, and that are to be wired as if they were new.
    """

    def __init__(self, patch_set: PatchSet, base: Tree, rewired: Collection[str] = ()) -> None:
        self.patch_set = patch_set
        self.rewired = rewired
        self.base = base
        self.base_packages = Packages(base)
        self.tree = Overlay(base, {})
        self.packages = _DraftPackages(self.tree)
        self.owners = Owners(self.packages)

        self.problems: list[Problem] = []  # the entries that do not fit
        self.until: str | None = None  # the patch after which planning has stopped
        self.conflicts: list[str] = []  # the files that this patch does not fit
        self.tests: list[str] = []
        self.upstream_patches: set[int] = set()  # by index: those of which the tree had a part
        self.memo: dict[object, Any] = {}  # for what a wiring rule keeps from one op to the next

        self._origin = ""  # of the entry that is being worked on
        self._steps: list[Step] = []
        self._notes: list[_Note] = []
        self._units: list[Unit] = []
        self._before_unit: dict[str, File | None] = {}

    # The log

    @contextmanager
    def unit(self, entry: Entry | None, *, message: int = 0, prose: bytes = b"") -> Iterator[None]:
        """Record the changes made within as one unit. All the wiring is one, and has no entry."""
        self._before_unit = {}
        yield

        changes = []
        for path, before in self._before_unit.items():
            changes.append(Change(path=path, before=before, after=self.tree.read(path)))
        kind = UnitKind.WIRING
        index = 0
        if entry:
            kind = _UNIT_KINDS[type(entry)]
            index = entry.index
        self._units.append(
            Unit(
                kind=kind, index=index, message=message, prose=prose, changes=real_changes(changes)
            )
        )

    @contextmanager
    def working_on(self, entry: Entry) -> Iterator[None]:
        """Attribute the steps and notes made within to an entry.

        A Misfit is recorded and planning goes on, so that the user sees all of them at once.
        """
        self._origin = entry.origin
        try:
            yield
        except Misfit as error:
            problem = error.as_problem(
                set_name=self.patch_set.name, entry=entry.origin, manifest_line=entry.line
            )
            self.problems.append(problem)

    def note(self, message: str, origin: str = "") -> None:
        """Tell the user of something that does not stop the set."""
        self._notes.append(_Note(origin=origin or self._origin, text=message))

    @property
    def note_texts(self) -> list[str]:
        """The notes without their origins, each once."""
        return list(dict.fromkeys(note.text for note in self._notes))

    @property
    def step_count(self) -> int:
        """The number of edits so far."""
        return len(self._steps)

    def plan(self) -> SetPlan:
        """Return the plan as it stands."""
        changes = []
        for path, file in self.tree.files.items():
            changes.append(Change(path=path, before=self.base.read(path), after=file))
        return SetPlan(
            name=self.patch_set.name,
            version=self.patch_set.version,
            changes=real_changes(changes),
            steps=tuple(self._steps),
            notes=tuple(f"{note.origin}: {note.text}" for note in dict.fromkeys(self._notes)),
            tests=tuple(dict.fromkeys(self.tests)),
            until=self.until,
            conflicts=tuple(dict.fromkeys(self.conflicts)),
            units=tuple(self._units),
            upstream_patches=frozenset(self.upstream_patches),
            requirements=self.patch_set.python_requirements,
        )

    # Reading

    @functools.cached_property
    def all_paths(self) -> list[str]:
        """Every source file of the base, for finding one that has moved."""
        paths: list[str] = []
        for folder in places.source_roots(self.base):
            paths += walk(self.base, folder)
        return paths

    def read(self, path: str) -> bytes:
        """Return a file's contents, or nothing if there is no such file."""
        return contents(self.tree, path)

    def require(self, path: str) -> File:
        """Return a file, or raise Misfit."""
        file = self.tree.read(path)
        if file is None:
            folder, name = posixpath.split(path)
            hint = did_you_mean(name, self.tree.entries(folder))
            raise Misfit(f"no such file in the tree or the set{hint}").in_file(path)
        return file

    def is_new(self, path: str) -> bool:
        """Return whether no rule built the file before this set, even if it lay in the tree."""
        if path in self.rewired or self.base.read(path) is None:
            return True
        return self.base_packages.compiler_of(path) is None

    def rule(self, package: str, name: str) -> Rule:
        """Return a rule that is known to exist, as it is now."""
        return self.packages.rules(package)[name]

    # Changing files

    def write(self, path: str, file: File, summary: str) -> None:
        """Add or replace a file, unless it would collide with a folder or lie below a file."""
        for folder in parents(path):
            if folder and self.tree.read(folder):
                raise Misfit(f"{folder} is a file or a symlink, not a folder").in_file(path)

        was_folder = self.tree.read(path) is None and self.base.entries(path)
        # The set may have deleted all that was in it.
        if was_folder and any(walk(self.tree, path)):
            raise Misfit("the tree has a folder there").in_file(path)
        self._put(path, file, summary)

    def delete(self, path: str, summary: str) -> None:
        """Delete a file."""
        self._put(path, None, summary)

    def edit(self, path: str, summary: str, change: Callable[[bytes], bytes]) -> None:
        """Replace a file's contents by what `change` makes of them."""
        file = self._require_editable(path)
        with _naming_file(path):
            data = change(file.data)
        self._put(path, replace(file, data=data), summary)

    def _require_editable(self, path: str) -> File:
        file = self.require(path)
        if file.mode == SYMLINK:
            raise Misfit("it is a symlink; edit the file that it points to").in_file(path)
        return file

    def _put(self, path: str, file: File | None, summary: str) -> None:
        current = self.tree.read(path)
        if file == current:
            return
        self._before_unit.setdefault(path, current)
        self.tree.files[path] = file
        self._steps.append(Step(origin=self._origin, path=path, summary=summary))

    # Changing BUILD files

    @contextmanager
    def editing(self, path: str, summary: str, *, call: Call) -> Iterator[RuleEditor]:
        """Give an editor for a call of a BUILD file as it is now. Its edits make one step."""
        package = self.packages.label_of(path).package
        editor = RuleEditor(self.build_file(path), call, package)
        with _naming_file(path):
            yield editor
        self._put_build(path, editor.build, summary)

    def build_file(self, path: str) -> BuildFile:
        """Return a BUILD file that is to be edited, or raise Misfit if it cannot be."""
        self._require_editable(path)
        return self.packages.build_file(path)

    def _put_build(self, path: str, build: BuildFile, summary: str) -> None:
        self.packages.edited[path] = build
        self._put(path, replace(self.require(path), data=build.data), summary)

    def add_items(self, rule: Rule, attribute: str, items: Iterable[str | Label]) -> None:
        """Add what a rule's list lacks. An item that it has under a condition gets only a note."""
        for item in items:
            if isinstance(item, Label):
                item = item.written_in(rule.label.package)
            summary = f"add {item} to {attribute} of {rule.call.name or rule.kind}"
            with self.editing(rule.build_path, summary, call=self._current_call(rule)) as editor:
                try:
                    editor.add_items(attribute, [item])
                except OnlyConditional as error:
                    self.note(f"{rule.label}: {error.message}; it was left so")

    def remove_item(self, rule: Rule, attribute: str, item: str) -> None:
        """Remove an item from a rule's list."""
        summary = f"remove {item} from {attribute} of {rule.label.name}"
        with self.editing(rule.build_path, summary, call=self._current_call(rule)) as editor:
            editor.remove_item(attribute, item)

    def _current_call(self, rule: Rule) -> Call:
        """Return a rule's call as it is now. The rule may have been looked up some edits ago."""
        current = self.packages.rule(rule.label)
        assert current, "wiring never removes a rule"
        return current.call

    def add_rule_text(self, path: str, summary: str, *, text: str, after: Call | None) -> None:
        """Add one call to a BUILD file: below another call, or else last."""
        build = self.build_file(path)
        with _naming_file(path):
            build = build_edits.with_rule(build, text, after=after)
        self._put_build(path, build, summary)

    def add_rule(self, package: str, macro: Macro, attributes: Mapping[str, Value]) -> None:
        """Add a rule below the last one of its kind, and load its macro if need be."""
        path = self.packages.build_path(package)
        if path is None:
            raise Misfit(f"{package or 'the root'} has no BUILD file")

        if macro.file and macro.name not in self.packages.build_file(path).loads:
            add_load = functools.partial(
                build_edits.add_load, file=str(macro.file), symbol=macro.name, package=package
            )
            self.edit(path, f"load {macro.name}", add_load)

        self.add_rule_text(
            path,
            f"add {macro.name} {attributes.get('name', '')}".strip(),
            text=buildifier.call_text(macro.name, attributes),
            after=_last_of_kind(self.packages.build_file(path), macro.name),
        )


@contextmanager
def _naming_file(path: str) -> Iterator[None]:
    """Say which file a Misfit raised within is about."""
    try:
        yield
    except Misfit as error:
        raise error.in_file(path) from error


def _last_of_kind(build: BuildFile, kind: str) -> Call | None:
    for call in reversed(build.calls):
        if call.kind == kind:
            return call
    return None
