"""One set's plan while it is being worked out."""

import functools
import posixpath
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

from tfpatch.ground.system.errors import Misfit, did_you_mean
from tfpatch.ground.system.files import SYMLINK, Change, File
from tfpatch.ground.text.starlark import build_edits, buildifier
from tfpatch.ground.text.starlark.build_file import BuildFile, Call
from tfpatch.ground.text.starlark.buildifier import Value
from tfpatch.ground.text.starlark.labels import Label
from tfpatch.model.layout.owners import Owners
from tfpatch.model.layout.packages import Packages, Rule
from tfpatch.model.layout.places import Macro
from tfpatch.model.sets.folder import MANIFEST
from tfpatch.model.sets.model import Edit, Entry, NewFile, Patch, PatchSet
from tfpatch.model.tree.view import Overlay, Tree, contents, parents, walk
from tfpatch.plan.set_plan import SetPlan, Step, Unit


class Draft:
    def __init__(self, patch_set: PatchSet, base: Tree, adopted: Collection[str] = ()) -> None:
        """`adopted` are files of the tree that are wired as if they were new."""
        self.set = patch_set
        self.adopted = adopted
        self.base = base
        self.tree = Overlay(base, {})
        self.packages = Packages(self.tree)
        self.base_packages = Packages(base)
        self.owners = Owners(self.packages)
        self.misfits: list[str] = []
        self.tests: list[str] = []
        self.upstream: set[int] = set()  # the patches, by index, of which the tree had a part
        self._steps: list[Step] = []
        self._notes: list[tuple[str, str]] = []  # each with its origin
        self._origin = ""
        self._units: list[Unit] = []
        self._before_unit: dict[str, File | None] = {}

    @functools.cached_property
    def all_paths(self) -> list[str]:
        return [path for top in ("tensorflow", "third_party") for path in walk(self.base, top)]

    @property
    def step_count(self) -> int:
        return len(self._steps)

    @contextmanager
    def unit(self, entry: Entry | None, message: int = 0, prose: bytes = b"") -> Iterator[None]:
        """Records the changes made within as one unit. The wiring is one, and has no entry."""
        self._before_unit = {}
        yield
        changes = (
            Change(path, file, self.tree.read(path))
            for path, file in sorted(self._before_unit.items())
        )
        kind = {NewFile: "file", Patch: "patch", Edit: "edit"}.get(type(entry), "wiring")
        net = tuple(change for change in changes if change.before != change.after)
        self._units.append(Unit(kind, entry.index if entry else 0, message, prose, net))

    @contextmanager
    def working_on(self, entry: Entry) -> Iterator[None]:
        """A misfit is recorded, and planning goes on, so that the user sees them all at once."""
        self._origin = entry.origin
        try:
            yield
        except Misfit as error:
            place = f" ({MANIFEST}:{entry.line})" if entry.line else ""
            self.misfits.append(f"{self.set.name}: {entry.origin}{place}: {error.message}")

    def plan(self) -> SetPlan:
        changes = (
            Change(path, self.base.read(path), file)
            for path, file in sorted(self.tree.files.items())
        )
        return SetPlan(
            self.set.name,
            self.set.version,
            tuple(change for change in changes if change.before != change.after),
            tuple(self._steps),
            tuple(f"{origin}: {message}" for origin, message in dict.fromkeys(self._notes)),
            tuple(dict.fromkeys(self.tests)),
            tuple(self._units),
        )

    def note(self, message: str, origin: str = "") -> None:
        self._notes.append((origin or self._origin, message))

    @property
    def remarks(self) -> list[str]:
        """The notes without their origins."""
        return list(dict.fromkeys(message for _, message in self._notes))

    def read(self, path: str) -> bytes:
        return contents(self.tree, path)

    def is_new(self, path: str) -> bool:
        """Whether no rule built the file before this set, be it the set's own or one that was lying there."""
        return (
            path in self.adopted
            or self.base.read(path) is None
            or self.base_packages.compiler_of(path) is None
        )

    def require(self, path: str) -> File:
        file = self.tree.read(path)
        if file is None:
            folder, name = posixpath.split(path)
            raise Misfit(
                f"{path}: no such file in the tree or the set{did_you_mean(name, self.tree.entries(folder))}"
            )
        return file

    def write(self, path: str, file: File, summary: str) -> None:
        for folder in parents(path):
            if folder and self.tree.read(folder):
                raise Misfit(f"{path}: {folder} is a file or a symlink, not a folder")
        if self.tree.read(path) is None and self.base.entries(path) and any(walk(self.tree, path)):
            raise Misfit(f"{path}: the tree has a folder there")
        self._put(path, file, summary)

    def delete(self, path: str, summary: str) -> None:
        self._put(path, None, summary)

    def _put(self, path: str, file: File | None, summary: str) -> None:
        if file != self.tree.read(path):
            self._before_unit.setdefault(path, self.tree.read(path))
            self.tree.files[path] = file
            self._steps.append(Step(self._origin, path, summary))

    def edit(self, path: str, summary: str, change: Callable[[bytes], bytes]) -> None:
        file = self.require(path)
        if file.mode == SYMLINK:
            raise Misfit(f"{path}: it is a symlink; edit the file that it points to")
        try:
            data = change(file.data)
        except Misfit as error:
            raise Misfit(f"{path}: {error.message}") from error
        self.write(path, replace(file, data=data), summary)

    def add_items(self, rule: Rule, attribute: str, items: Iterable[str | Label]) -> None:
        package = rule.label.package
        for item in items:
            written = item.written_in(package) if isinstance(item, Label) else item

            def add(data: bytes, written: str = written) -> bytes:
                try:
                    return build_edits.add_items(
                        data, lambda build: _call(build, rule), attribute, [written], package
                    )
                except build_edits.OnlyConditional as error:
                    self.note(f"{rule.label}: {error.message}; it was left so")
                    return data

            self.edit(
                rule.build_path,
                f"add {written} to {attribute} of {rule.call.name or rule.kind}",
                add,
            )

    def remove_item(self, rule: Rule, attribute: str, item: str) -> None:
        def remove(data: bytes) -> bytes:
            return build_edits.remove_item(
                data, rule.label.name, attribute, item, rule.label.package
            )

        self.edit(rule.build_path, f"remove {item} from {attribute} of {rule.label.name}", remove)

    def add_rule(self, package: str, macro: Macro, attributes: Mapping[str, Value]) -> None:
        """Add a rule, with its load, after the last one of its kind."""
        path = self.packages.build_path(package)
        if path is None:
            raise Misfit(f"{package or 'the root'} has no BUILD file")
        if macro.file and macro.name not in self.packages.build_file(path).loads:
            file = str(macro.file)
            self.edit(
                path,
                f"load {macro.name}",
                lambda data: build_edits.add_load(data, file, macro.name, package),
            )
        calls = reversed(self.packages.build_file(path).calls)
        after = next((call for call in calls if call.kind == macro.name), None)
        rule = buildifier.call_text(macro.name, attributes)
        summary = f"add {macro.name} {attributes.get('name', '')}".strip()
        self.edit(path, summary, lambda data: build_edits.add_rule(data, rule, after))

    def rule(self, package: str, name: str) -> Rule:
        return self.packages.rules(package)[name]


def _call(build: BuildFile, rule: Rule) -> Call:
    """The rule's call in a newer version of its file."""
    if rule.call.name:
        return build.rule(rule.call.name)
    name = rule.label.name.removesuffix("_op_lib")
    return next(call for call in build.calls if name in build.strings(call, "op_lib_names"))
