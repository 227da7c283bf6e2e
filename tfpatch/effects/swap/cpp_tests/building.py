"""Building C++ tests, unmodified, each with the support code that the wheel lacks.

There is no list of that code. A test is linked, the loader says which symbols are undefined, and
the sources that define them are compiled from the tree. That is repeated until none is left.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from tfpatch.effects.addon import library
from tfpatch.effects.addon import linking as addon_linking
from tfpatch.effects.addon.objects import Compiled, Compiler
from tfpatch.effects.addon.settings import Settings
from tfpatch.effects.results import logs
from tfpatch.effects.swap.cpp_tests import googletest, linking
from tfpatch.effects.swap.cpp_tests.googletest import Googletest
from tfpatch.effects.swap.cpp_tests.sources import Sources
from tfpatch.effects.wheel.probe import Wheel
from tfpatch.ground.system import cache, machine
from tfpatch.ground.system.errors import EnvironmentFault
from tfpatch.ground.system.records import Record
from tfpatch.ground.system.say import Say
from tfpatch.model.tree.view import Tree, contents

_MAIN = "tfpatch/main.cc"  # its name in a stage
_SYMBOLS_SHOWN = 3
# As clang and g++ word it.
_ABSENT_HEADER = re.compile(r"fatal error: (?:'(.+)' file not found|(.+): No such file)")
# A test that matches one of these would fail here, through no fault of the change.
_OBSTACLES = {
    rb'death_test_style\b.*"threadsafe"': "its death tests start the test's program again",
    rb"\b(TensorFlowSrcRoot|GetDataDependencyFilepath)\(": "it reads data that Bazel lays out",
}


@dataclass(frozen=True, kw_only=True)
class BuiltTest:
    """What came of building one test."""

    library: Path | None = None
    cause: str = ""  # why there is no library
    is_failure: bool = False  # the change is to blame for that; otherwise the test is not run
    messages: str = ""  # the errors of the compiler or the linker


@dataclass(frozen=True, kw_only=True)
class Job:
    """What to build tests from, and against."""

    tree: Tree  # with the change
    tree_before: Tree
    changed: Collection[str]  # the paths of the headers that replace the wheel's
    wheel: Wheel
    settings: Settings
    run_library: Path | None  # the swapped and new code, which the tests call before the wheel's
    place: Path  # a folder for these tests alone, which the caller has reserved
    say: Say


def build(paths: Sequence[str], job: Job) -> dict[str, BuiltTest]:
    """Build each of these tests, or say why it cannot be built."""
    built = {}
    for path in paths:
        for pattern, cause in _OBSTACLES.items():
            if re.search(pattern, contents(job.tree, path)):
                built[path] = BuiltTest(cause=cause)

    remaining = [path for path in paths if path not in built]
    if remaining:
        try:
            built |= _Builder(job, googletest.install(job.wheel, job.say)).build(remaining)
        except EnvironmentFault as fault:
            # The run's other tests may still speak for the change.
            built |= dict.fromkeys(remaining, BuiltTest(cause=str(fault)))
    return {path: built[path] for path in paths}


@dataclass(kw_only=True)
class _Test:
    """A test that is being built."""

    path: str
    place: Path
    sources: Sources
    # Each source of the library: the test, the framework, and the support code found so far.
    compiled: dict[str, Compiled] = field(default_factory=dict)


class _Builder:
    def __init__(self, job: Job, framework: Googletest) -> None:
        self._job = job
        self._sources = Sources(job.tree, wheel=job.wheel, changed=job.changed)
        self._framework_files = {
            _MAIN: Path(__file__).with_name("main.cc").read_bytes(),
            **framework.sources,
        }
        toolchain = job.settings.toolchain
        self._compile_flags = [
            *framework.compile_flags,
            *toolchain.flags(job.wheel, optimised=False),
            *linking.COMPILE_FLAGS,
            "-w",  # upstream's tests have many warnings, which would bury an error
        ]
        self._linker = linking.Linker(
            toolchain=toolchain,
            flags=[*addon_linking.flags(job.wheel, job.settings, job.say), *framework.link_flags],
            run_library=job.run_library,
            wheel_libraries=job.wheel.libraries,
        )

    def build(self, paths: Sequence[str]) -> dict[str, BuiltTest]:
        tests = []
        first_round = []
        for path in paths:
            test = _Test(path=path, place=self._job.place / cache.key(path), sources=self._sources)
            test.place.mkdir(parents=True, exist_ok=True)
            tests.append(test)
            # Starting with the support code of the last run saves a link for each round.
            support = self._last_support(test)
            first_round.append((test, [path, *support, *self._framework_files]))
        self._compile(first_round)
        return {test.path: self._finish(test) for test in tests}

    def _finish(self, test: _Test) -> BuiltTest:
        """Add support code to a compiled test until it links."""
        if not test.compiled[test.path].object:
            return self._judge_compile_error(test, test.path)
        for name in self._framework_files:
            if not test.compiled[name].object:
                messages = logs.first_errors(test.compiled[name].messages)
                return BuiltTest(cause="googletest does not compile here", messages=messages)

        needed = [name for name, compiled in test.compiled.items() if compiled.object]
        while True:
            try:
                linked = self._linker.link(_objects(test, needed), test.place)
            except addon_linking.LinkFailure as failure:
                return BuiltTest(cause="it does not link", messages=str(failure))
            if not linked.undefined:
                break
            definers = self._compile_definers(test, linked.undefined, needed)
            if not definers:
                return self._judge_undefined(test, linked.undefined)
            # The order is that of the next run's first link, which then has nothing to do.
            support = [*self._support_among(test, needed), *definers]
            needed = [test.path, *support, *self._framework_files]

        record = self._record_of_support(test)
        record.save(self._support_among(test, needed), record.begin())
        return BuiltTest(library=linked.library)

    def _compile_definers(
        self, test: _Test, symbols: Sequence[str], needed: Sequence[str]
    ) -> list[str]:
        """Compile the sources that seem to define these symbols, and list those that do."""
        users = [test.path, *self._support_among(test, needed)]
        candidates = test.sources.that_may_define(linking.demangled(symbols), used_by=users)
        self._compile([(test, candidates)])

        definers = []
        for name in candidates:
            object_file = test.compiled[name].object
            if object_file and not linking.defined_in(object_file).isdisjoint(symbols):
                definers.append(name)
        return definers

    def _support_among(self, test: _Test, names: Sequence[str]) -> list[str]:
        return [name for name in names if name != test.path and name not in self._framework_files]

    def _last_support(self, test: _Test) -> list[str]:
        remembered = self._record_of_support(test).load()
        if not remembered:
            return []
        return [name for name in remembered.value if test.sources.read(name) is not None]

    def _record_of_support(self, test: _Test) -> Record:
        # With other changes, the run's library may define what a support source did.
        key = (sorted(self._job.changed), sorted(test.sources.to_stage([test.path])))
        return Record(test.place / "support.json", key=(key, self._compile_flags))

    def _judge_undefined(self, test: _Test, symbols: Sequence[str]) -> BuiltTest:
        """Explain a test that needs symbols for which no more support code was found."""
        for name, compiled in test.compiled.items():
            if not compiled.object:
                return self._judge_compile_error(test, name)

        names = linking.demangled(symbols)
        functions = list(dict.fromkeys(name.partition("(")[0] for name in names))
        listed = ", ".join(functions[:_SYMBOLS_SHOWN])
        if len(functions) > _SYMBOLS_SHOWN:
            listed += f" and {len(functions) - _SYMBOLS_SHOWN} more"
        cause = f"it needs {listed}, which the wheel does not export"
        return BuiltTest(cause=cause, messages="\n".join(names))

    def _judge_compile_error(self, test: _Test, name: str) -> BuiltTest:
        """Decide whether the change is to blame for a test's source that does not compile."""
        subject = "it" if name == test.path else f"its support code {name}"
        messages = logs.first_errors(test.compiled[name].messages)
        absent_header = _absent_header(messages)
        if absent_header:
            cause = f"{subject} needs {absent_header}, which the wheel lacks"
            return BuiltTest(cause=cause, messages=messages)

        old_sources = Sources(self._job.tree_before, wheel=self._job.wheel, changed=())
        is_new = old_sources.read(name) is None
        if not is_new and not self._compiles_with(old_sources, test, name):
            cause = f"{subject} does not compile against this wheel, even without the change"
            return BuiltTest(cause=cause, messages=messages)

        all_changed = {*self._job.changed, *test.sources.newer_than_wheel(name)}
        trees_sources = Sources(self._job.tree, wheel=self._job.wheel, changed=all_changed)
        if self._compiles_with(trees_sources, test, name):
            cause = f"{subject} needs newer code than the wheel has"
            return BuiltTest(cause=cause, messages=messages)
        return BuiltTest(cause=f"{subject} did not compile", is_failure=True, messages=messages)

    def _compiles_with(self, sources: Sources, test: _Test, name: str) -> bool:
        """Whether a source of a test, which did not compile, does so from these other sources."""
        if sources.to_stage([name]) == test.sources.to_stage([name]):
            return False
        control = _Test(path=test.path, place=test.place / "control", sources=sources)
        self._compile([(control, [name])])
        return control.compiled[name].object is not None

    def _compile(self, batch: Sequence[tuple[_Test, Sequence[str]]]) -> None:
        """Compile more sources for each of these tests, on all cores."""
        children = machine.Children()
        jobs = {}
        for test, names in batch:
            compiler = self._stage(test, [*test.compiled, *names], children)
            for name in names:
                flags = list(compiler.flags)
                for folder in test.sources.outside_folders(name):
                    flags += ["-idirafter", folder]
                jobs[f"{test.path} {name}"] = partial(
                    replace(compiler, flags=flags).compile,
                    name,
                    precompile=name == test.path and self._is_being_edited(name),
                )

        outcomes = library.in_parallel(jobs, children)
        for test, names in batch:
            for name in names:
                test.compiled[name] = outcomes[f"{test.path} {name}"]

    def _is_being_edited(self, path: str) -> bool:
        is_changed = self._job.tree.read(path) != self._job.tree_before.read(path)
        return is_changed and bool(self._job.settings.precompile)

    def _stage(self, test: _Test, names: Sequence[str], children: machine.Children) -> Compiler:
        """Stage these sources of a test with their headers, and return a compiler for them."""
        files = {}
        for name, data in (test.sources.to_stage(names) | self._framework_files).items():
            files[name] = library.as_staged(data, name=name)
        stage = test.place / library.STAGE
        stage.mkdir(parents=True, exist_ok=True)
        cache.mirror(stage, files)
        return Compiler(
            toolchain=self._job.settings.toolchain,
            flags=self._compile_flags,
            stage=stage,
            files=files,
            say=self._job.say,
            children=children,
        )


def _objects(test: _Test, names: Sequence[str]) -> list[Path]:
    objects = [test.compiled[name].object for name in names]
    return [object_file for object_file in objects if object_file]


def _absent_header(messages: str) -> str | None:
    match = _ABSENT_HEADER.search(messages)
    if not match:
        return None
    return match[1] or match[2]
