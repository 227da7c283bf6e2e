"""Building C++ tests, unmodified, each with the support code that the wheel lacks.

There is no list of that code. A test is linked, the loader says which symbols are undefined, and
the sources that define them are compiled from the tree. That is repeated until none is left.
"""

import codecs
import json
import re
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, field
from pathlib import Path

from tfpatch.effects.addon import linking as addon_linking
from tfpatch.effects.addon.objects import Compiled, Compiler
from tfpatch.effects.addon.settings import Settings
from tfpatch.effects.results import logs
from tfpatch.effects.swap.cpp_tests import googletest, linking
from tfpatch.effects.swap.cpp_tests.googletest import Googletest
from tfpatch.effects.swap.cpp_tests.sources import Sources
from tfpatch.effects.wheel.probe import Wheel
from tfpatch.ground.system import cache, machine, progress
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
    rb"\b(TensorFlowSrcRoot|GetDataDependencyFilepath)\(": "it reads data files that Bazel lays out",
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
    changed: Collection[str]  # the paths at which the two differ
    is_at_release: bool  # whether the tree is of the wheel's own release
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
        self._sources = Sources(job.tree, includes=job.wheel.includes, changed=job.changed)
        self._framework_files = {
            _MAIN: Path(__file__).with_name("main.cc").read_bytes(),
            **framework.sources,
        }
        toolchain = job.settings.toolchain
        self._compile_flags = [
            *framework.compile_flags,
            *toolchain.flags(job.wheel, optimised=False),
            *linking.COMPILE_FLAGS,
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
            remembered = self._record_of_support(test).load()
            support = remembered.value if remembered else []
            first_round.append((test, [path, *support, *self._framework_files]))
        self._compile(first_round)
        return {test.path: self._finish(test) for test in tests}

    def _finish(self, test: _Test) -> BuiltTest:
        """Add support code to a compiled test until it links."""
        if not test.compiled[test.path].object:
            return self._judge_compile_error(test)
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
                return _why_undefined(test, linked.undefined)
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

    def _record_of_support(self, test: _Test) -> Record:
        # With other changes, the run's library may define what a support source did.
        key = (sorted(self._job.changed), sorted(test.sources.to_stage([test.path])))
        return Record(test.place / "support.json", key=(key, self._compile_flags))

    def _judge_compile_error(self, test: _Test) -> BuiltTest:
        """Decide whether the change is to blame for a test that does not compile."""
        messages = logs.first_errors(test.compiled[test.path].messages)
        absent_header = _absent_header(messages)
        if absent_header:
            cause = f"it needs {absent_header}, which neither the wheel nor the tree has"
            return BuiltTest(cause=cause, messages=messages)

        if not self._job.tree_before.read(test.path):
            if self._job.is_at_release:
                return BuiltTest(cause="it did not compile", is_failure=True, messages=messages)
            cause = "it does not compile, and may need newer code than the wheel has"
            return BuiltTest(cause=cause, messages=messages)

        sources = Sources(self._job.tree_before, includes=self._job.wheel.includes, changed=())
        old_test = _Test(path=test.path, place=test.place / "before", sources=sources)
        if sources.to_stage([test.path]) != test.sources.to_stage([test.path]):
            self._compile([(old_test, [test.path])])
            if old_test.compiled[test.path].object:
                return BuiltTest(cause="it did not compile", is_failure=True, messages=messages)
        cause = "it does not compile against this wheel, even without the change"
        return BuiltTest(cause=cause, messages=messages)

    def _compile(self, batch: Sequence[tuple[_Test, Sequence[str]]]) -> None:
        """Compile more sources for each of these tests, on all cores."""
        children = machine.Children()
        pool = ThreadPoolExecutor(machine.cores())
        try:
            futures = []
            for test, names in batch:
                compiler = self._compiler_for(test, [*test.compiled, *names], children)
                for name in names:
                    # Only a test that is being edited is compiled again and again.
                    is_edited = name == test.path and name in self._job.changed
                    precompile = is_edited and bool(self._job.settings.precompile)
                    future = pool.submit(compiler.compile, name, precompile=precompile)
                    futures.append((test, name, future))
            with progress.step("compiling C++ tests", total=len(futures)) as step:
                for _ in as_completed(future for _, _, future in futures):
                    step.advance()
            for test, name, future in futures:
                test.compiled[name] = future.result()
        finally:
            children.stop()  # after an interrupt, some are still running
            pool.shutdown(cancel_futures=True)

    def _compiler_for(
        self, test: _Test, names: Sequence[str], children: machine.Children
    ) -> Compiler:
        """Stage these sources of a test with their headers, and return a compiler for them."""
        files = _with_line_directives(test.sources.to_stage(names) | self._framework_files)
        stage = test.place / "stage"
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


def _with_line_directives(files: Mapping[str, bytes]) -> dict[str, bytes]:
    """Make messages name each file as the tree does, and not by its place in the stage."""
    staged = {}
    for name, data in files.items():
        directive = f"#line 1 {json.dumps(name, ensure_ascii=False)}\n"
        staged[name] = directive.encode() + data.removeprefix(codecs.BOM_UTF8)
    return staged


def _objects(test: _Test, names: Sequence[str]) -> list[Path]:
    objects = [test.compiled[name].object for name in names]
    return [object_file for object_file in objects if object_file]


def _absent_header(messages: str) -> str | None:
    match = _ABSENT_HEADER.search(messages)
    if not match:
        return None
    return match[1] or match[2]


def _why_undefined(test: _Test, symbols: Sequence[str]) -> BuiltTest:
    """Explain a test that needs symbols for which no more support code was found."""
    for name, compiled in test.compiled.items():
        if not compiled.object:
            cause = f"it needs {name}, which does not compile against this wheel"
            return BuiltTest(cause=cause, messages=logs.first_errors(compiled.messages))

    names = linking.demangled(symbols)
    functions = dict.fromkeys(name.partition("(")[0] for name in names)
    listed = ", ".join(list(functions)[:_SYMBOLS_SHOWN])
    if len(functions) > _SYMBOLS_SHOWN:
        listed += f" and {len(functions) - _SYMBOLS_SHOWN} more"
    cause = f"it needs {listed}, which the wheel does not export"
    return BuiltTest(cause=cause, messages="\n".join(names[: logs.TAIL_LINES]))
