"""The description of one run against one wheel. describing.py makes it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Protocol

from tfpatch.model.ops import roles
from tfpatch.model.sets.model import Adopted
from tfpatch.plan.run.dependence import Dependence, ReachedCode
from tfpatch.plan.run.flags import Flags
from tfpatch.plan.run.impact import Impact, JudgedChange
from tfpatch.plan.run.planned_changes import AddedFile
from tfpatch.plan.run.reasons import Cause, Omission, Reason


class WheelFacts(Protocol):
    """What a description needs to know of an installed TensorFlow."""

    @property
    def version(self) -> str: ...

    @property
    def ops(self) -> Collection[str]:
        """All that it registers."""

    @property
    def has_xla_headers(self) -> bool: ...

    @property
    def user_ops_module(self) -> str:
        """The name of the module that is generated for user ops, which moved in 2.6."""


@dataclass(frozen=True, kw_only=True)
class DescribedTest:
    """A test file that the sets add, change or name."""

    set_name: str
    obstacle: Reason | None  # why it is not run, if it gets all the code of its set


@dataclass(frozen=True, kw_only=True)
class Swap:
    """The existing files that take the place of the wheel's. Only a run on a tree has any."""

    changed: tuple[str, ...] = ()  # the library's changed code
    # The C++ that is rebuilt: what is changed, and all that includes a changed header.
    sources: tuple[str, ...] = ()
    headers: tuple[str, ...] = ()
    includers: Mapping[str, list[str]] = field(default_factory=dict)  # of each changed header
    modules: tuple[str, ...] = ()
    test_modules: tuple[str, ...] = ()  # changed helpers of tests
    api_defs: tuple[str, ...] = ()  # of the ops that the changed sources define

    # The changed files that cannot be swapped in, and C++ to compile only to find errors in them.
    refusals: Mapping[str, Reason] = field(default_factory=dict)
    compiled_only: tuple[str, ...] = ()
    # Mistakes that a full build would show, and that the swap would hide.
    problems: tuple[str, ...] = ()
    # The run does only what a hotfix can: it redirects no function, and has no C++ test, which
    # could call the changed code directly.
    only_registers: bool = False

    @property
    def paths(self) -> list[str]:
        """All the files that the swap needs."""
        cpp_files = [*self.sources, *self.headers, *self.compiled_only]
        return [*cpp_files, *self.modules, *self.test_modules, *self.api_defs]


@dataclass(frozen=True, kw_only=True)
class RunDescription:
    """What a run builds, loads and tests, and what it leaves out. Paths are those of the tree."""

    # Every file that the sets add or the swap needs. The lists of paths below are keys of this.
    files: Mapping[str, AddedFile]

    # The ops that the run adds, each with the file that defines it.
    new_ops: Mapping[str, str]
    # The same ops, by the name of the module that a build would generate for them.
    generated_modules: Mapping[str, list[str]]
    # The sets' other ops, which cannot be added to this wheel.
    absent_ops: Mapping[str, Reason]

    # New C++ to compile: for the CPU, and where there is a compiler for it, for the GPU.
    sources: tuple[str, ...]
    gpu_sources: tuple[str, ...]
    # New sources in other languages, such as C, assembly and protos.
    other_sources: tuple[str, ...]

    # New Python to load, and what goes with it.
    modules: tuple[str, ...]
    user_wrappers: tuple[str, ...]  # code to append to user_ops.py
    api_defs: tuple[str, ...]
    data_files: tuple[str, ...]

    # The changes to existing files, and the means to ask who depends on them.
    dependence: Dependence

    tests: Mapping[str, DescribedTest]
    not_covered: tuple[Omission, ...]

    # What protoc has made, each with its proto. effects/addon/protoc.py adds these to `files`.
    generated: Mapping[str, str] = field(default_factory=dict)

    swap: Swap = Swap()
    flags: Flags = field(default_factory=Flags)

    # The sets whose Python is imported from their own folders, and is not among `modules`.
    adopted: Mapping[str, Adopted] = field(default_factory=dict)
    # The Python packages that the manifests ask for, for the tests and for the code that they run.
    requirements: tuple[str, ...] = ()

    @property
    def added(self) -> list[str]:
        """The files that TensorFlow does not have."""
        return [path for path, file in self.files.items() if file.set_name]

    @property
    def edited(self) -> list[str]:
        """The new and the changed code that the run has, other than that of tests."""
        headers = [path for path in self.added if roles.is_header(path)]
        paths = {*self.swap.changed, *self.sources, *headers, *self.modules}
        paths -= self.generated.keys()
        return sorted(path for path in paths if not roles.is_test_code(path))

    @property
    def c_sources(self) -> list[str]:
        """The new sources in plain C."""
        return [path for path in self.other_sources if roles.language(path) is roles.Language.C]

    @property
    def helper_sources(self) -> list[str]:
        """What goes into the library besides the sets' own C++: their C, and their protos' C++."""
        return [*self.c_sources, *filter(roles.is_cpp_source, self.generated)]

    @property
    def changes(self) -> tuple[JudgedChange, ...]:
        """Each change to an existing file, with what the run does with it."""
        return self.dependence.changes

    @property
    def changed_sources(self) -> list[str]:
        """The existing definitions and kernels that are compiled, for the new ops in them."""
        return [change.path for change in self.changes if change.is_compiled]

    @property
    def changed_modules(self) -> dict[str, bytes]:
        """The existing modules that are extended, each with the code to run in it."""
        modules = {}
        for change in self.changes:
            if change.additions:
                modules[change.path] = change.additions.code
        return modules

    @property
    def missing_changes(self) -> list[str]:
        """The existing files whose new behaviour the run lacks. A pass does not speak for them."""
        paths = []
        for change in self.changes:
            if change.impact is Impact.BEHAVIOUR and change.path not in paths:
                paths.append(change.path)
        return paths

    @property
    def runnable_tests(self) -> list[str]:
        return [path for path, test in self.tests.items() if not test.obstacle]

    @property
    def tests_not_run(self) -> dict[str, Reason]:
        return {path: test.obstacle for path, test in self.tests.items() if test.obstacle}

    @property
    def has_xla(self) -> bool:
        """Whether an XLA kernel is compiled."""
        return any(roles.uses_xla(self.files[path].data) for path in self.sources)

    def shown(self, path: str) -> str:
        """Return the name by which the user knows an added file."""
        return self.files[path].own_path or path

    # The rest is for a builder that knows what each rule holds and reaches.

    def with_only_built(self, paths: Collection[str]) -> "RunDescription":
        """Return the description for a builder that compiles or loads only these changed files.

        The run lacks what was added to any other, so that becomes a change of behaviour.
        """
        changes = []
        for change in self.changes:
            if change.impact is Impact.ADDITION and change.path not in paths:
                change = JudgedChange(file=change.file, impact=Impact.BEHAVIOUR)
            changes.append(change)
        return replace(self, dependence=replace(self.dependence, changes=tuple(changes)))

    def why_not_run(self, test: bytes, reached: ReachedCode) -> Reason | None:
        """Say which change a Python test depends on, given the code that it really reaches."""
        changed_path = self.dependence.of_test(test, reached)
        if not changed_path:
            return None
        return Reason(Cause.DEPENDS_ON_CHANGE, path=changed_path)
