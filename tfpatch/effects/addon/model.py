"""What can be built and tested against one wheel, and what cannot."""

import posixpath
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from packaging.version import Version

from tfpatch.effects.addon import changed_code
from tfpatch.effects.addon.changed_code import ChangedFile, Judge, is_program
from tfpatch.effects.addon.sources import Source, Sources, gather
from tfpatch.effects.wheel.probe import Wheel
from tfpatch.ground.system.errors import Refused, did_you_mean
from tfpatch.model.layout import api, cpp, places, versions
from tfpatch.model.layout.packages import stem
from tfpatch.model.sets.model import Op, PatchSet
from tfpatch.plan.wiring.parts import named_after

NATIVE = (".cc", ".cpp", ".h", ".hpp", ".inc", ".cuh")
_NOT_COMPILED = (".c", ".cxx", ".cu", ".S", ".proto")


@dataclass
class Addon:
    """Paths are those of the tree."""

    files: Mapping[str, Source]
    compiled: list[str] = field(default_factory=list)
    for_gpu: list[str] = field(default_factory=list)
    wrapped: dict[str, list[str]] = field(default_factory=dict)  # the ops of each generated module
    modules: list[str] = field(default_factory=list)
    user_wrappers: list[str] = field(default_factory=list)
    api_defs: list[str] = field(default_factory=list)
    tests: list[str] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)  # tests, each with the reason
    depend_on_changes: list[str] = field(default_factory=list)  # among those left out
    set_of_test: dict[str, str] = field(default_factory=dict)  # whether it is left out or not
    data_files: list[str] = field(default_factory=list)
    absent_ops: list[str] = field(
        default_factory=list,
    )  # the sets' ops that cannot be built this way
    not_covered: list[str] = field(default_factory=list)
    missing_changes: list[str] = field(default_factory=list)  # code that the run leaves out

    @property
    def ops(self) -> list[str]:
        return [op for ops in self.wrapped.values() for op in ops]

    @property
    def has_xla(self) -> bool:
        return any(_is_xla(self.files[path]) for path in self.compiled)

    def shown(self, path: str) -> str:
        return self.files[path].own_path or path


def release_of(wheel: Wheel) -> Version:
    return versions.plain(Version(wheel.version))


def _is_xla(source: Source) -> bool:
    return b"tensorflow/compiler/tf2xla/" in source.data


def assemble(sets: Sequence[PatchSet], wheel: Wheel) -> Addon:
    return _Assembly(sets, wheel).addon()


class _Assembly:
    """Decides what becomes of each of the sets' files."""

    def __init__(self, sets: Sequence[PatchSet], wheel: Wheel) -> None:
        self.sets = sets
        self.wheel = wheel
        self.release = release_of(wheel)
        self.sources: Sources = gather(sets, self.release)
        folder = posixpath.dirname(places.USER_OPS_PY)
        self.wrappers = {}
        for op, wrapper in self.sources.user_wrappers.items():
            self.wrappers[f"{folder}/{op}.wrapper"] = wrapper
        self.files = {**self.sources.files, **self.wrappers}
        self.native = []
        self.defined: dict[str, str] = {}  # each op, with its file
        for path in sorted(self.files):
            if path.endswith((".cc", ".cpp")) and not is_program(path):
                self.native.append(path)
                self.defined |= dict.fromkeys(cpp.op_definitions(self.files[path].data), path)
        self.obstacles: dict[str, str] = {}  # each op that cannot be built, with the reason
        self._find_obstacles()
        self.judge = Judge(new_ops=self.defined, new_files=self.files, stock_ops=wheel.ops)
        self.named_tests = self._named_tests()
        self.set_of_test = self.named_tests | self._own_tests()
        self.unbuildable = self._sets_that_need_changes()
        for op, path in self.defined.items():
            if change := self.unbuildable.get(self.files[path].set_name):
                self.obstacles.setdefault(op, f"{op} needs the change to {change.path}")

    def addon(self) -> Addon:
        addon = Addon(self.files, set_of_test=self.set_of_test, absent_ops=sorted(self.obstacles))
        addon.not_covered = self.sources.not_covered
        addon.not_covered += [self.obstacles[op] for op in addon.absent_ops]
        changes = filter(self.judge.changes_behaviour, self._changes_of(self.sources.changes))
        addon.missing_changes = list(dict.fromkeys(change.path for change in changes))
        for path in self.native:
            self._place_native(addon, path)
        for op, path in self.defined.items():
            if op not in self.obstacles:
                addon.wrapped.setdefault(self._generated_module(path), []).append(op)
        for path in sorted(self.files.keys() - self.set_of_test.keys()):
            self._place_other(addon, path)
        for path in sorted(self.set_of_test):
            self._place_test(addon, path)
        return addon

    def _find_obstacles(self) -> None:
        for op in self.defined.keys() & set(self.wheel.ops):
            self.obstacles[op] = f"the wheel already has {op}"
        changes_tensorflow = bool(self.sources.not_covered)
        for patch_set in self.sets:
            for entry in patch_set.ops:
                if entry.serves(self.release):
                    self._find_definition(entry, changes_tensorflow)
        if not changes_tensorflow:
            return
        # A diff can put an op's definition into an existing file, and its kernel into a new one.
        for path in self.native:
            for kernel in cpp.code(self.files[path].data).kernels:
                if kernel.op not in self.defined and kernel.op not in self.wheel.ops:
                    reason = f"{kernel.op} is defined in none of the sets' own files"
                    self.obstacles.setdefault(kernel.op, reason)

    def _find_definition(self, op: Op, changes_tensorflow: bool) -> None:
        if op.definition and op.definition not in self.files:
            reason = f"{op.name} is defined in {op.definition}, which only a build compiles"
            self.obstacles[op.name] = reason
        elif op.definition and op.name not in self.defined:
            self.defined[op.name] = op.definition  # a macro from a header may register it
        elif not changes_tensorflow:
            texts = [self.files[path].data for path in self.native]
            if not any(cpp.mentions(text, op.name) for text in texts):
                guess = did_you_mean(op.name, self.defined)
                raise Refused(f"no file below files/ registers the op {op.name}{guess}")

    def _named_tests(self) -> dict[str, str]:
        """Find each test that a set names or changes, with the name of that set."""
        tests: dict[str, str] = {}
        for patch_set in self.sets:
            for entries in (patch_set.ops, patch_set.xla_kernels):
                for entry in entries:
                    if entry.serves(self.release):
                        tests |= dict.fromkeys(entry.tests or (), patch_set.name)
            for change in self.sources.changes[patch_set.name]:
                if is_program(change.path):
                    tests[change.path] = patch_set.name
        return tests

    def _own_tests(self) -> dict[str, str]:
        """Find each test that a set brings, with the name of that set."""
        tests = {}
        for path, source in self.files.items():
            if path in self.named_tests or is_program(path) or _is_misnamed_test(path, source):
                tests[path] = source.set_name
        return tests

    def _with_requirements(self, name: str) -> list[str]:
        required = {patch_set.name: patch_set.requires for patch_set in self.sets}
        names = [name]
        for current in names:  # which grows
            names += [other.name for other in required.get(current, ()) if other.name not in names]
        return names

    def _changes_of(self, names: Iterable[str]) -> list[ChangedFile]:
        return [change for name in names for change in self.sources.changes.get(name, ())]

    def _sets_that_need_changes(self) -> dict[str, ChangedFile]:
        """Find the sets that include or import a changed file, or require a set that does.

        Their code might not even compile or load against the old file.
        """
        changes = self._changes_of(self.sources.changes)
        direct: dict[str, ChangedFile] = {}
        for path, source in self.sources.files.items():
            is_code = path.endswith((*NATIVE, ".py")) and path not in self.set_of_test
            if is_code and (change := self.judge.needed_by_code(path, source.data, changes)):
                direct.setdefault(source.set_name, change)
        needy: dict[str, ChangedFile] = {}
        for patch_set in self.sets:
            for name in self._with_requirements(patch_set.name):
                if name in direct:
                    needy.setdefault(patch_set.name, direct[name])
        return needy

    def _generated_module(self, definition: str) -> str:
        if definition.startswith(places.USER_OPS):
            return self.wheel.user_ops_module
        return f"{places.module_name(places.PYTHON_OPS)}.gen_{stem(definition)}"

    @property
    def _no_xla(self) -> str:
        return f"the wheel of TensorFlow {self.wheel.version} has no tf2xla headers"

    def _place_native(self, addon: Addon, path: str) -> None:
        source = self.files[path]
        if source.set_name in self.unbuildable or self._has_only_absent_ops(source):
            addon.not_covered.append(f"{path}: not compiled")
        elif _is_xla(source) and not self.wheel.has_xla_headers:
            addon.not_covered.append(f"{path}: {self._no_xla}")
        elif ".cu." in path:
            addon.for_gpu.append(path)
        else:
            addon.compiled.append(path)

    def _has_only_absent_ops(self, source: Source) -> bool:
        if not self.obstacles:
            return False
        code = cpp.code(source.data)
        ops = {op.name for op in code.ops} | {kernel.op for kernel in code.kernels}
        return bool(ops) and ops <= self.obstacles.keys()

    def _place_other(self, addon: Addon, path: str) -> None:
        """Place a file that is not a test: an api_def, a wrapper, a module or data."""
        source = self.files[path]
        if source.set_name in self.unbuildable:
            return
        if path.startswith(places.API_DEFS):
            addon.api_defs.append(path)
        elif path in self.wrappers:
            if stem(path) not in self.obstacles:
                addon.user_wrappers.append(path)
        elif path.endswith(".py") and path.startswith(f"{places.TOP}/"):
            is_of_absent_op = any(_concerns(path, source, op) for op in self.obstacles)
            if not is_of_absent_op or any(_concerns(path, source, op) for op in addon.ops):
                addon.modules.append(path)
        elif path.endswith(_NOT_COMPILED):
            addon.not_covered.append(f"{path}: only a build compiles this kind of file")
            addon.missing_changes.append(path)
            addon.data_files.append(path)  # the sets' code may read it when it runs
        elif not path.endswith(NATIVE) and not changed_code.is_for_the_build(path):
            addon.data_files.append(path)

    def _place_test(self, addon: Addon, path: str) -> None:
        if reason := self._why_it_cannot_run(path):
            addon.left_out[path] = reason
        elif change := self._change_needed_by(addon, path):
            addon.left_out[path] = changed_code.reason(change)
            addon.depend_on_changes.append(path)
        elif op := self._absent_op_behind(addon, path):
            addon.left_out[path] = self.obstacles[op]
        else:
            addon.tests.append(path)

    def _why_it_cannot_run(self, path: str) -> str | None:
        if path not in self.files:
            return "it is a file of TensorFlow's own"
        source = self.files[path]
        if not is_program(path) and path not in self.named_tests:
            return "a test's name must end in _test.py, or be listed under `tests`"
        if not path.endswith(".py"):
            return "the wheel has no gtest"
        for op, reason in self.obstacles.items():
            if _concerns(path, source, op):
                return reason
        if not self.wheel.has_xla_headers and self._is_xla_test(path):
            return self._no_xla
        if b"tensorflow.compiler.tests" in source.data:
            return "the wheel has no xla_test.py"
        return None

    def _absent_op_behind(self, addon: Addon, path: str) -> str | None:
        """A test that names no op may reach one of its set's through a wrapper of another name."""
        test = self.files[path]
        if any(_concerns(path, test, op) for op in addon.ops):
            return None
        for op in addon.absent_ops:
            if op in self.defined and self.files[self.defined[op]].set_name == test.set_name:
                return op
        return None

    def _is_xla_test(self, path: str) -> bool:
        for patch_set in self.sets:
            for kernel in patch_set.xla_kernels:
                if kernel.serves(self.release) and path in (kernel.tests or ()):
                    return True
        return path.endswith("_xla_test.py")

    def _change_needed_by(self, addon: Addon, path: str) -> ChangedFile | None:
        """A set stands without those that it does not require, unless it uses their files.

        One that brings no code can only be testing what the sets change.
        """
        test = self.files[path]
        if test.set_name in self.unbuildable:
            return self.unbuildable[test.set_name]
        all_changes = self._changes_of(self.sources.changes)
        if change := self.judge.needed_by_code(path, test.data, all_changes):
            return change
        names = self._with_requirements(test.set_name)
        python = [self.files[other] for other in (*addon.modules, *addon.user_wrappers)]
        own_code = [source.data for source in python if source.set_name in names]
        has_native_code = any(self.files[other].set_name in names for other in self.native)
        if not own_code and not has_native_code:
            return self.judge.needed_by_test_of_old_code(all_changes)
        return self.judge.needed_by_test(test.data, own_code, self._changes_of(names))


def _is_misnamed_test(path: str, source: Source) -> bool:
    name = posixpath.basename(path)
    return name.startswith("test_") and name.endswith(".py") and b"def test" in source.data


def _concerns(path: str, source: Source, op: str) -> bool:
    """Whether a Python file uses the op, or is named after it."""
    if re.search(rf"\b({op}|{api.snake_case(op)})\b".encode(), source.data):
        return True
    return bool(named_after(op, [path], places.TOP, r"(_xla)?(_test|_grad)?\.py"))
