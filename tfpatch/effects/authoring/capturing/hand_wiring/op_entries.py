"""Finds the ops and XLA kernels that edits add, and writes their entries for a manifest.

An entry names a file only where the manifest's defaults would not find it.
"""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from tfpatch.ground.system.files import Change
from tfpatch.model.layout import cpp, naming, places
from tfpatch.model.layout.packages import Packages
from tfpatch.model.ops import parts, roles
from tfpatch.model.ops.parts import Evidence, OpParts
from tfpatch.model.ops.roles import Role
from tfpatch.model.ops.source_index import SourceIndex
from tfpatch.model.tree.view import Tree, contents
from tfpatch.plan.wiring import exclusions

Table = dict[str, Any]

_KERNEL_FOLDERS = (f"{places.KERNELS}/", f"{places.USER_OPS}/")
_TEST_FOLDERS = (f"{places.CORE}/", f"{places.PYTHON}/")


@dataclass(kw_only=True)
class Entries:
    """The tables of `[[op]]` and `[[xla_kernel]]` entries."""

    ops: list[Table] = field(default_factory=list)
    xla_kernels: list[Table] = field(default_factory=list)
    # Each op's definition and kernels, by its name, whether or not its entry states them.
    definitions: dict[str, str] = field(default_factory=dict)
    kernels: dict[str, list[str]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @property
    def names(self) -> list[str]:
        """The ops that the entries are for."""
        names = [op["name"] for op in self.ops] + [kernel["op"] for kernel in self.xla_kernels]
        return list(dict.fromkeys(names))


def find(edits: Sequence[Change], *, before: Tree, after: Tree, with_helpers: bool) -> Entries:
    """Write the entries for all that the edits newly register.

    `with_helpers` counts a helper among an op's kernels even if the user gave it a rule of its own.
    """
    finder = _Finder(edits, before=before, after=after, with_helpers=with_helpers)
    for name, definition in finder.new_ops.items():
        finder.add_op(name, definition=definition)
    for path in finder.sources:
        if path.startswith(f"{places.XLA_KERNELS}/"):
            finder.add_xla_kernels(path)
    return finder.entries


class _Finder:
    def __init__(
        self, edits: Sequence[Change], *, before: Tree, after: Tree, with_helpers: bool
    ) -> None:
        self.entries = Entries()
        self._before = before
        self._after = after
        self._with_helpers = with_helpers
        self._old_packages = Packages(before)
        self._packages = Packages(after)
        paths = [edit.path for edit in edits if edit.after]
        self._index = SourceIndex(after, paths)
        self.sources = []
        for path in paths:
            if roles.is_cpp_source(path) and not roles.is_test_code(path):
                self.sources.append(path)
        self.new_ops: dict[str, str] = {}  # each with the file that defines it
        for path in self.sources:
            old_ops = cpp.op_definitions(contents(before, path))
            for name in cpp.op_definitions(contents(after, path)):
                if name not in old_ops:
                    self.new_ops.setdefault(name, path)

    def _is_new(self, path: str) -> bool:
        return self._before.read(path) is None

    def add_op(self, name: str, *, definition: str) -> None:
        folder = posixpath.dirname(definition)
        if self._is_new(definition) and folder not in (places.OPS, places.USER_OPS):
            self.entries.notes.append(
                f"{name} gets no [[op]], as {definition} is not where wiring puts an op; "
                "its edits are captured as they are"
            )
            return
        op = parts.discover(self._index, name)
        table: Table = {"name": name}
        if folder == places.USER_OPS:
            table["kind"] = "user"
        table |= self._wrapper_keys(op, is_user_op=folder == places.USER_OPS)
        if not self._is_new(definition):
            table["definition"] = definition

        found_kernels = []
        for path in op.paths(*roles.KERNEL_ROLES):
            if path.startswith(_KERNEL_FOLDERS) and path != definition:
                found_kernels.append(path)
        kernels = self._kernels(op, found_kernels)
        if kernels != found_kernels or not (kernels or definition in op.kernels):
            table["kernels"] = kernels

        gradient = op.first(Role.GRADIENT, evidence=Evidence.CONTENTS)
        is_found_by_name = gradient == op.first(Role.GRADIENT, evidence=Evidence.NAME)
        if gradient and self._may_be_imported(gradient) and not is_found_by_name:
            table["gradient"] = gradient

        tests = self._tests(op)
        if tests != list(op.paths(Role.PYTHON_TEST, Role.CPP_TEST, evidence=Evidence.NAME)):
            table["tests"] = tests

        listing = contents(self._after, places.GRADIENT_EXCLUSIONS)
        table |= exclusions.as_manifest_keys(
            listing, cpp.op_definitions(self._index.read(definition))[name]
        )
        self.entries.ops.append(table)
        self.entries.definitions[name] = definition
        self.entries.kernels[name] = kernels

    def _kernels(self, op: OpParts, found: Sequence[str]) -> list[str]:
        """Choose the files that wiring is to build as an op's kernels."""
        kernels = [path for path in found if self._is_new(path)]
        registering = [path for path in found if path in op.kernels]
        if not any(map(self._is_new, registering)):
            kernels += registering  # new headers then join the rule of the shared file

        rules = set()
        for path in filter(self._is_new, registering):
            if rule := self._packages.compiler_of(path):
                rules.add(rule.label)
        chosen = []
        for path in kernels:
            rule = self._packages.compiler_of(path)
            has_its_own_rule = bool(rule and rule.label not in rules and self._is_new(path))
            if self._with_helpers or not has_its_own_rule:
                chosen.append(path)

        # A rule may list files that nothing includes, such as the GPU half under another name.
        for path in filter(self._is_new, filter(roles.is_cpp, self._index.own_paths)):
            rule = self._packages.compiler_of(path)
            if not rule or rule.label not in rules or path in chosen:
                continue
            if not self._old_packages.rule(rule.label):
                chosen.append(path)
        return chosen

    def _wrapper_keys(self, op: OpParts, *, is_user_op: bool) -> Table:
        function = naming.snake_case(op.op).encode()
        if is_user_op and function in contents(self._after, places.USER_OPS_PY):
            return {}
        candidates = []
        for path in op.paths(Role.WRAPPER):
            if path != places.USER_OPS_PY and self._may_be_imported(path):
                candidates.append(path)
        if not candidates:
            return {"wrapper": "none"}

        keys: Table = {}
        if is_user_op:
            keys["wrapper"] = "standard"
        wrapper = next(filter(self._is_new, candidates), candidates[0])
        if wrapper != op.first(Role.WRAPPER, evidence=Evidence.NAME):
            keys["module"] = wrapper
        return keys

    def _may_be_imported(self, module: str) -> bool:
        """Whether wiring may take a module. Importing one from a higher layer could be a cycle."""
        if not self._is_new(module) or posixpath.dirname(module) == places.PYTHON_OPS:
            return True
        name = re.compile(rf"\b{re.escape(naming.stem(module))}\b".encode())
        for importer in (places.STANDARD_OPS_PY, places.GRADIENTS_PY):
            if name.search(contents(self._after, importer)):
                return True
        return False

    def _tests(self, op: OpParts) -> list[str]:
        """Choose an op's new tests, but for those that the user has added to an older rule."""
        candidates = list(op.paths(Role.PYTHON_TEST, Role.CPP_TEST))
        if not self.entries.ops:
            claimed: set[str] = set()
            for name in self.new_ops:
                claimed.update(parts.discover(self._index, name).paths(Role.PYTHON_TEST))
            # A test may reach the op through another name. One entry is enough to give it a rule.
            for path in filter(roles.is_python_test, self._index.own_paths):
                is_unclaimed = path not in claimed and not roles.is_xla_test(path)
                if is_unclaimed and self._packages.test_of(path):
                    candidates.append(path)

        tests = []
        for path in candidates:
            if not self._is_new(path) or not path.startswith(_TEST_FOLDERS):
                continue
            rule = self._packages.test_of(path)
            if not rule or not self._old_packages.rule(rule.label):
                tests.append(path)
        return tests

    def add_xla_kernels(self, path: str) -> None:
        """Add an entry for each op that gains an XLA kernel in this file."""
        old_ops = {kernel.op for kernel in cpp.code(contents(self._before, path)).kernels}
        for kernel in self._index.code(path).kernels:
            is_known = any(table["op"] == kernel.op for table in self.entries.xla_kernels)
            if not kernel.is_xla or kernel.op in old_ops or is_known:
                continue
            op = parts.discover(self._index, kernel.op)
            table: Table = {"op": kernel.op}
            if list(op.xla_kernels) != list(op.paths(Role.XLA_KERNEL, evidence=Evidence.NAME)):
                table["kernels"] = list(op.xla_kernels)
            self.entries.xla_kernels.append(table)
