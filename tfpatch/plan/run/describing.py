"""Deciding what becomes of each of the sets' files in a run against one wheel."""

import functools
import posixpath
from collections.abc import Iterable
from dataclasses import dataclass, field

from tfpatch.model.layout import cpp, naming, places
from tfpatch.model.ops import parts, roles
from tfpatch.model.ops.roles import Role
from tfpatch.model.sets.adopted import sorting
from tfpatch.model.tree.view import contents
from tfpatch.plan.run import impact, new_ops
from tfpatch.plan.run.dependence import Dependence, ReachedCode
from tfpatch.plan.run.description import DescribedTest, RunDescription, WheelFacts
from tfpatch.plan.run.impact import JudgedChange
from tfpatch.plan.run.planned_changes import AddedFile, PlannedChanges
from tfpatch.plan.run.reasons import Cause, Omission, Reason


def describe(planned: PlannedChanges, wheel: WheelFacts) -> RunDescription:
    """Describe the run of these changes against this wheel."""
    return _Describer(planned, wheel).description()


@dataclass(kw_only=True)
class _SortedFiles:
    """The added files that are not tests, by what the run does with them."""

    sources: list[str] = field(default_factory=list)
    gpu_sources: list[str] = field(default_factory=list)
    other_sources: list[str] = field(default_factory=list)
    modules: list[str] = field(default_factory=list)
    user_wrappers: list[str] = field(default_factory=list)
    api_defs: list[str] = field(default_factory=list)
    data_files: list[str] = field(default_factory=list)
    omissions: list[Omission] = field(default_factory=list)


class _Describer:
    """The work of `describe`. It settles the ops first, then the files, and then the tests."""

    def __init__(self, planned: PlannedChanges, wheel: WheelFacts) -> None:
        self.planned = planned
        self.wheel = wheel
        self.no_xla_headers = Reason(Cause.NO_XLA_HEADERS, version=wheel.version)

        self.adopted = {each.name: each.adopted for each in planned.sets if each.adopted}

        # A wrapper has no file in the tree, so it gets a path beside the module that it extends.
        self.files: dict[str, AddedFile] = dict(planned.added)
        self.op_of_wrapper = {}
        for op, wrapper in planned.user_wrappers.items():
            path = f"{posixpath.dirname(places.USER_OPS_PY)}/{op}.wrapper"
            self.files[path] = wrapper
            self.op_of_wrapper[path] = op

        stock_ops = frozenset(wheel.ops)
        ops = new_ops.find(planned, stock_ops, version=wheel.version)
        self.definitions = ops.definitions
        changes = [impact.judge(change, planned, ops.definitions) for change in planned.changed]
        self.dependence = Dependence(
            changes=tuple(changes), new_ops=ops.definitions, stock_ops=wheel.ops
        )

        self.unbuildable_sets = self._find_unbuildable_sets()
        self.absent_ops = self._with_ops_of_unbuildable_sets(ops.absent)
        self.new_ops = {}
        for op, path in self.definitions.items():
            if op not in self.absent_ops:
                self.new_ops[op] = path

    def description(self) -> RunDescription:
        files = self._sort_files()
        tests = {}
        for path, set_name in sorted(self.set_of_test.items()):
            obstacle = self._obstacle_to_test(path, set_name, files)
            tests[path] = DescribedTest(set_name=set_name, obstacle=obstacle)

        absent_ops = dict(sorted(self.absent_ops.items()))
        not_covered = _uncovered_changes(self.dependence.changes)
        not_covered += [Omission(path=None, reason=reason) for reason in absent_ops.values()]
        not_covered += files.omissions

        return RunDescription(
            files=self.files,
            new_ops=self.new_ops,
            generated_modules=self._generated_modules(),
            absent_ops=absent_ops,
            sources=tuple(files.sources),
            gpu_sources=tuple(files.gpu_sources),
            other_sources=tuple(files.other_sources),
            modules=tuple(files.modules),
            user_wrappers=tuple(files.user_wrappers),
            api_defs=tuple(files.api_defs),
            data_files=tuple(files.data_files),
            dependence=self.dependence,
            tests=tests,
            not_covered=tuple(not_covered),
            adopted=self.adopted,
            requirements=self._requirements(),
            flags=self.planned.flags,
        )

    def _requirements(self) -> tuple[str, ...]:
        requirements: list[str] = []
        for outline in self.planned.sets:
            requirements += outline.requirements
        return tuple(requirements)

    # Ops.

    def _find_unbuildable_sets(self) -> dict[str, str]:
        """Find the sets whose code needs a changed file that we lack, each with that file.

        Their code might not even compile or load against the old file. A set that requires such a
        set cannot be built either.
        """
        own_needs: dict[str, str] = {}
        for path, file in self.planned.added.items():
            if path in self.set_of_test:
                continue
            needed = None
            if roles.is_cpp(path):
                needed = self.dependence.of_cpp(path, file.data)
            elif roles.is_python(path):
                needed = self.dependence.of_python(file.data)
            # Where the changed file is known whole, the code can still be compiled with it.
            if needed and not self.planned.base.read(needed):
                own_needs.setdefault(file.set_name, needed)

        needs: dict[str, str] = {}
        for outline in self.planned.sets:
            for name in self.planned.with_requirements(outline.name):
                if name in own_needs:
                    needs.setdefault(outline.name, own_needs[name])
        return needs

    def _with_ops_of_unbuildable_sets(self, absent_ops: dict[str, Reason]) -> dict[str, Reason]:
        reasons = dict(absent_ops)
        for op in self.definitions:
            needed = self.unbuildable_sets.get(self._set_of_op(op) or "")
            if needed:
                reasons.setdefault(op, Reason(Cause.OP_NEEDS_CHANGE, op=op, path=needed))
        return reasons

    def _set_of_op(self, op: str) -> str | None:
        """Name the set that adds the file which defines an op, if one does."""
        definition = self.definitions.get(op)
        if definition not in self.files:
            return None
        return self.files[definition].set_name

    def _generated_modules(self) -> dict[str, list[str]]:
        """Group the new ops by the module that TensorFlow's conventions give their wrappers."""
        package = naming.module_name(places.PYTHON_OPS)
        modules: dict[str, list[str]] = {}
        for op, definition in self.new_ops.items():
            if self._set_of_op(op) in self.adopted:
                continue  # its Python gets the functions from `load_op_library`
            if definition.startswith(places.USER_OPS):
                module = self.wheel.user_ops_module
            else:
                module = f"{package}.{naming.generated_module(naming.stem(definition))}"
            modules.setdefault(module, []).append(op)
        return modules

    # Files.

    def _sort_files(self) -> _SortedFiles:
        files = _SortedFiles()
        for path in self.planned.added_sources:
            self._place_source(path, files)
        for path, file in sorted(self.files.items()):
            if path not in self.set_of_test and file.set_name not in self.unbuildable_sets:
                self._place_other_file(path, files)
        return files

    def _place_source(self, path: str, files: _SortedFiles) -> None:
        file = self.files[path]
        if file.set_name in self.unbuildable_sets or self._has_only_absent_ops(file.data):
            files.omissions.append(Omission(path=path, reason=Reason(Cause.NOT_COMPILED)))
        elif roles.uses_xla(file.data) and not self.wheel.has_xla_headers:
            files.omissions.append(Omission(path=path, reason=self.no_xla_headers))
        elif roles.is_gpu_code(path):
            files.gpu_sources.append(path)
        else:
            files.sources.append(path)

    def _has_only_absent_ops(self, source: bytes) -> bool:
        """Whether C++ registers something, and all of that is for ops which the run lacks."""
        if not self.absent_ops:
            return False  # which spares reading it
        code = cpp.code(source)
        ops = {definition.name for definition in code.ops}
        ops.update(kernel.op for kernel in code.kernels)
        return bool(ops) and ops <= self.absent_ops.keys()

    def _place_other_file(self, path: str, files: _SortedFiles) -> None:
        """Place a file that is no test. C++ has its place already, and build files have none."""
        if roles.is_cpp(path):
            return
        data = self.files[path].data
        file_roles = roles.classify(path, data)
        if path in self.op_of_wrapper:
            if self.op_of_wrapper[path] not in self.absent_ops:
                files.user_wrappers.append(path)
        elif roles.is_python(path) and self.files[path].set_name in self.adopted:
            if sorting.runs_own_cases(data):
                files.omissions.append(Omission(path=path, reason=Reason(Cause.CASES_IN_MODULE)))
        elif Role.API_DEF in file_roles:
            files.api_defs.append(path)
        elif roles.is_python(path) and path.startswith(f"{places.TOP}/"):
            # A module that serves only absent ops would fail on import, or register them twice.
            serves_absent_op = _first_concerned(self.absent_ops, path, data)
            if not serves_absent_op or _first_concerned(self.new_ops, path, data):
                files.modules.append(path)
        elif file_roles & {Role.PROTO, Role.OTHER_SOURCE}:
            files.other_sources.append(path)
            files.data_files.append(path)  # the sets' code may read it when it runs
        elif Role.BUILD not in file_roles:
            files.data_files.append(path)

    # Tests.

    @functools.cached_property
    def named_tests(self) -> dict[str, str]:
        """Each test that a set names or changes, with the name of the last such set."""
        tests = {}
        for outline in self.planned.sets:
            for path in outline.named_tests:
                tests[path] = outline.name
            for change in self.planned.changed:
                if change.set_name == outline.name and roles.is_program(change.path):
                    tests[change.path] = outline.name
        return tests

    @functools.cached_property
    def set_of_test(self) -> dict[str, str]:
        """Each test of the run, with the set that adds it, or else names or changes it."""
        tests = dict(self.named_tests)
        for path, file in self.planned.added.items():
            if file.set_name in self.adopted and roles.is_python(path):
                continue  # its tests are all named
            if path in tests or roles.is_program(path) or roles.is_misnamed_test(path, file.data):
                tests[path] = file.set_name
        return tests

    def _obstacle_to_test(self, path: str, set_name: str, files: _SortedFiles) -> Reason | None:
        """Say why a test is not run. The first reason that applies is the one to report."""
        if not self.planned.tree.read(path):
            return Reason(Cause.TEST_IS_UNREAD)
        test = contents(self.planned.tree, path)
        lack = self._what_test_lacks(path, test)
        if lack:
            return lack

        changed_path = self.unbuildable_sets.get(set_name)
        if not changed_path:
            changed_path = self.dependence.of_test(test, self._code_of(set_name, files))
        if changed_path:
            return Reason(Cause.DEPENDS_ON_CHANGE, path=changed_path)

        # A test that names no op may reach one of its set's through a wrapper of another name.
        if not _first_concerned(self.new_ops, path, test):
            for op, reason in sorted(self.absent_ops.items()):
                if self._set_of_op(op) == set_name:
                    return reason
        return None

    def _what_test_lacks(self, path: str, test: bytes) -> Reason | None:
        """Find what a test plainly needs, and this wheel or this run does not have."""
        if not roles.is_program(path) and path not in self.named_tests:
            return Reason(Cause.TEST_IS_MISNAMED)
        if roles.is_benchmark(path):
            return Reason(Cause.IS_CPP_BENCHMARK)
        if not roles.is_python(path):
            return Reason(Cause.NO_GTEST)
        absent_op = _first_concerned(self.absent_ops, path, test)
        if absent_op:
            return self.absent_ops[absent_op]
        if not self.wheel.has_xla_headers and self._is_xla_test(path):
            return self.no_xla_headers
        if naming.module_name(places.XLA_TESTS).encode() in test:
            return Reason(Cause.NO_XLA_TEST_MODULE)
        return None

    def _is_xla_test(self, path: str) -> bool:
        if roles.is_xla_test(path):
            return True
        return any(path in outline.xla_tests for outline in self.planned.sets)

    def _code_of(self, set_name: str, files: _SortedFiles) -> ReachedCode:
        """Gather the code that a set's tests are taken to run.

        That is its own and that of the sets which it requires. It stands without the others.
        """
        set_names = self.planned.with_requirements(set_name)

        def of_those_sets(paths: Iterable[str]) -> dict[str, bytes]:
            code = {}
            for path in paths:
                if self.files[path].set_name in set_names:
                    code[path] = self.files[path].data
            return code

        return ReachedCode(
            cpp=of_those_sets(self.planned.added_sources),
            python=of_those_sets(files.modules + files.user_wrappers),
            set_names=set_names,
        )


def _first_concerned(ops: Iterable[str], path: str, source: bytes) -> str | None:
    """Return the first of these ops that a Python file uses or is named after."""
    for op in ops:
        if parts.concerns(op, path, source):
            return op
    return None


def _uncovered_changes(changes: Iterable[JudgedChange]) -> list[Omission]:
    """List the changed files of which the run does not have the new version, once each."""
    omissions = {}
    for change in changes:
        whole = change.file.whole
        if not whole:
            cause = Cause.CHANGES_EXISTING_CODE  # nothing of it is read, not even a BUILD rule
        elif not whole.after:
            continue  # a deleted file shows among the missing changes
        elif is_built_source(change.path):
            cause = Cause.CHANGES_EXISTING_CODE  # even if it is compiled, the wheel's code wins
        elif change.additions and not change.additions.is_whole_change:
            cause = Cause.CHANGES_OLD_STATEMENTS
        else:
            continue
        omissions[change.path] = Omission(path=change.path, reason=Reason(cause))
    return list(omissions.values())


def is_built_source(path: str) -> bool:
    """Whether a file is code that a build turns into something else, unlike Python or data."""
    return roles.is_code(path) and not roles.is_python(path)
