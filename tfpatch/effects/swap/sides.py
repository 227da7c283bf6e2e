"""One side of a comparison: the wheel with the change swapped in, or without it.

A side is staged when it is made. Then it is compiled and loaded, and can run any number of tests.
"""

import itertools
import json
import shutil
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from tfpatch.effects.addon import crashes, debugger, linking, loading
from tfpatch.effects.addon.jobs import Job, read_output
from tfpatch.effects.addon.library import Build
from tfpatch.effects.addon.worker import Ending
from tfpatch.effects.results import junit, logs
from tfpatch.effects.results.report import Case, CaseVerdict, RunReport
from tfpatch.effects.swap import borrowing, constants, gcov
from tfpatch.effects.swap.building import Builder
from tfpatch.effects.swap.cpp_tests.building import BuiltTest
from tfpatch.effects.swap.cpp_tests.of_side import CppTests
from tfpatch.effects.swap.workers import Pool
from tfpatch.effects.wheel import extra_packages
from tfpatch.ground.system import cache, machine
from tfpatch.ground.system.errors import EnvironmentFault
from tfpatch.model.layout import naming, places, protos
from tfpatch.model.ops import frameworks, roles
from tfpatch.model.tree.view import Tree, contents
from tfpatch.plan.swap import support_files
from tfpatch.plan.swap.choices import ChosenTest
from tfpatch.plan.swap.expressions import Expression
from tfpatch.plan.swap.proof import Observed


@dataclass(frozen=True, kw_only=True)
class Attempt:
    """One process that ran cases of one test file."""

    cases: list[Case]
    status: int  # negative for a signal
    seconds: float
    log: str  # its path
    log_tail: str  # the part of the log that explains a failure
    crash: str = ""  # such as "a crash (SIGABRT: Aborted)"
    obstacle: str = ""  # what it lacked in order to start, which is no fault of the change
    build_error: str = ""  # why a C++ test could not start, where the change is at fault


@dataclass(kw_only=True)
class Loading:
    """What came of loading a side."""

    error: str = ""  # why it did not link, load or import
    lacks_symbol: bool = False  # the error is that nothing exports some function
    problems: list[str] = field(default_factory=list)  # mistakes in the new api_defs
    public_names: list[str] = field(default_factory=list)
    # The sources that define a function to which the wheel's callers now jump.
    redirected: set[str] = field(default_factory=set)


@dataclass(frozen=True, kw_only=True)
class Crash:
    """A job that crashed, in the form in which it can be run again."""

    request: dict[str, Any]  # with only that job
    ending: Ending


class Side:
    """A build, the worker that loads it, and what its tests have shown so far."""

    def __init__(self, builder: Builder, *, tests_tree: Tree, base: Tree, pool: Pool) -> None:
        self.builder = builder
        self._description = builder.description
        self._tests_tree = tests_tree
        self._cpp_tests = CppTests(builder, tree=tests_tree, base=base)
        self._pool = pool
        self._library: Path | None = None
        self._functions: dict[str, list[str]] = {}  # by source
        self._support_modules: set[str] = set()
        self._package_folders: set[str] = set()
        self._numbers = itertools.count()
        self._python_lines: dict[str, set[int]] = {}
        self._python_lines_run: dict[str, set[int]] = {}
        self._used_ops: set[str] = set()
        self.first_crash: Crash | None = None

        # An earlier run's reports and counts must not be taken for this one's.
        self._logs = builder.place / "logs"
        shutil.rmtree(self._logs, ignore_errors=True)
        self._logs.mkdir()
        self._counts = self._logs / "counts"
        self._runfiles = self._logs / "runfiles"
        cache.mirror(self._runfiles, {places.WORKSPACE_NAME: builder.stage.folder})
        self._stage_additions()

        # The import runs beside the compiler.
        swap = self._description.swap
        replaces_modules = swap.modules or swap.test_modules
        self._worker_modules = self._staged_modules() if replaces_modules else None
        self._worker = pool.worker_with(self._worker_modules)

    # Loading.

    def load(self) -> Loading:
        """Link the compiled objects, and load all of the side in a fork that runs no test."""
        outcome = self._link_and_load()
        if outcome.lacks_symbol and constants.define_missing(self.builder):
            outcome = self._link_and_load()
        while outcome.lacks_symbol and self._borrow_sources():
            outcome = self._link_and_load()
        return outcome

    def _borrow_sources(self) -> bool:
        """Add the stock sources that define what the library lacks. Say if there was one."""
        if not self._library:
            return False
        return borrowing.add_definers(self.builder, library=self._library, tree=self._tests_tree)

    def _link_and_load(self) -> Loading:
        try:
            self._library = self.builder.link()
        except linking.LinkFailure as failure:
            return Loading(error=str(failure))
        self._find_functions()

        try:
            self._worker.wait_for_import()
        except EnvironmentFault as fault:
            self._pool.discard(self._worker)
            if not self._description.swap.modules and not self._description.swap.test_modules:
                raise
            lines = [problem.text for problem in fault.problems]
            return Loading(error="\n".join(["TensorFlow could not be imported", *lines]))

        job = Job(test=None, stem=self._logs / "load")
        [ending] = self._run([job.as_document()])
        if ending.status or not read_output(job.report):
            details = self._explain(job, ending)
            return Loading(error=f"loading the changed code ended the process\n{details}")
        return self._loading_of(json.loads(read_output(job.report)))

    def _find_functions(self) -> None:
        if not self._description.swap.sources or self._description.swap.only_registers:
            return
        for path in self._description.swap.sources:
            source_object = self.builder.objects[path]
            self._functions[path] = self._reader.functions(source_object, self.builder.measured)

    @property
    def _reader(self) -> gcov.Reader:
        return gcov.find_reader(self.builder.settings.toolchain, self.builder.say)

    def _loading_of(self, findings: Mapping[str, Any]) -> Loading:
        error = findings["load_error"]
        if error:
            explanation = loading.explain_error(error, self._description)
            return Loading(error=explanation, lacks_symbol="undefined symbol" in error)

        for path, lines in findings["executable"].items():
            self._python_lines[path] = set(lines)
        redirected_names = set(findings["redirected"])
        redirected = set()
        for path, names in self._functions.items():
            if redirected_names.intersection(names):
                redirected.add(path)
        return Loading(
            problems=findings["problems"],
            public_names=loading.shortest_names(findings["names"]),
            redirected=redirected,
        )

    # What the worker is told.

    def _locate(self, path: str) -> str:
        return str(self.builder.stage.folder / path)

    def _stage_additions(self) -> None:
        """Stage what wiring adds to the wheel's modules, which must run after the new ops load."""
        additions = self._description.changed_modules
        self.builder.stage.add({f"{path}.added": code for path, code in additions.items()})

    def _staged_modules(self) -> dict[str, Any]:
        swap = self._description.swap
        paths = {*swap.modules, *swap.test_modules, *self._description.modules}
        modules = []
        for path in sorted(paths | self._support_modules):
            module = {"name": naming.module_name(path), "path": path, "file": self._locate(path)}
            modules.append({**module, "is_measured": path in self._description.edited})
        return {"modules": modules, "generated": list(self._description.generated_modules)}

    def _request(self, jobs: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
        """Write the request that inside/serve.py and inside/swap.py take."""
        library = str(self._library) if self._library else None
        graft = loading.graft_document(self._description, library=library, locate=self._locate)
        graft["modules"] = {}  # they are among the staged ones
        for path in self._description.changed_modules:
            graft["appended"].append((naming.module_name(path), self._locate(f"{path}.added")))

        settings = self.builder.settings
        return {
            "description": graft,
            "swap": {
                "library": library,
                "stock_libraries": self.builder.wheel.libraries,
                "redirects": sorted(set(itertools.chain(*self._functions.values()))),
                "api_defs": [self._locate(path) for path in self._description.swap.api_defs],
                **self._staged_modules(),
            },
            "path_start": self._stated_packages(),
            "folder": str(self.builder.stage.folder),
            "timeout": settings.timeout,
            "parallel": machine.cores(),
            "crash_handler": str(crashes.handler_library(settings.toolchain, self.builder.say)),
            "jobs": jobs,
        }

    def _stated_packages(self) -> list[str]:
        requirements = self._description.requirements
        if not requirements:
            return []
        return [extra_packages.folder_with(requirements, self.builder.wheel, self.builder.say)]

    def _run(self, jobs: Sequence[Mapping[str, Any]]) -> list[Ending]:
        request = self._request(jobs)
        endings = self._worker.run(request)
        for job, ending in zip(jobs, endings, strict=True):
            if debugger.has_crashed(ending) and not self.first_crash:
                self.first_crash = Crash(request={**request, "jobs": [job]}, ending=ending)
        return endings

    def debug(self, crash: Crash, report: RunReport) -> None:
        """Run a job that crashed again under gdb, which gets the terminal."""
        arguments = []
        if self._worker_modules:
            modules_file = self._logs / "modules.json"
            modules_file.write_text(json.dumps(self._worker_modules))
            arguments.append(str(modules_file))
        debugger.stop_at_first_crash(
            crash.request,
            [crash.ending],
            build=self._build,
            wheel=self.builder.wheel,
            settings=self.builder.settings,
            report=report,
            say=self.builder.say,
            worker_arguments=arguments,
            worker_variables=self._pool.variables,
        )

    @property
    def _build(self) -> Build:
        return Build(description=self._description, place=self.builder.place, library=self._library)

    # Tests.

    def attempt(
        self,
        tests: Sequence[ChosenTest],
        *,
        expression: Expression | None,
        done: Mapping[str, Set[str]],
    ) -> list[Attempt]:
        """Run each test in a process of its own. `done` names, by file, the cases to leave out."""
        built = self._cpp_tests.build([test.path for test in tests], run_library=self._library)
        attempts = {}
        jobs = {}
        documents = []
        for test in tests:
            job = Job(test=self._locate(test.path), stem=self._logs / str(next(self._numbers)))
            cpp_test = built.get(test.path)
            if not cpp_test:
                self._stage_test(test.path)
            elif not cpp_test.library:
                attempts[test.path] = _attempt_at_unbuilt(cpp_test, job)
                continue
            cases = None
            if test.cases is not None:
                cases = [(case.group, case.name) for case in sorted(test.cases)]
            choice = {"cases": cases, "expression": expression, "done": sorted(done[test.path])}
            jobs[test.path] = job
            document = {**self._job_document(job, test.path), "choice": choice}
            if cpp_test:
                document["cpp_library"] = str(cpp_test.library)
                document["binds_deeply"] = self._cpp_tests.binds_deeply
            else:
                document["pytest"] = self._is_for_pytest(test.path)
            documents.append(document)

        endings = self._run(documents)
        for (path, job), ending in zip(jobs.items(), endings, strict=True):
            attempts[path] = self._attempt_of(job, ending)
        return [attempts[test.path] for test in tests]

    def _stage_test(self, path: str) -> None:
        """Stage a Python test, with the helpers and the data that the wheel lacks."""
        needed = support_files.files_for(
            self._tests_tree, path, wheel_has=self.builder.wheel.has_file
        )
        files = {path: contents(self._tests_tree, path)}
        for support in needed:
            if support not in self._description.files:
                files[support] = contents(self._tests_tree, support)
            if roles.is_python(support) and support not in self._description.edited:
                self._support_modules.add(support)
        self.builder.stage.add(files)

        sources = [data for name, data in files.items() if roles.is_python(name)]
        folders = extra_packages.folders_for(sources, self.builder.wheel, self.builder.say)
        if self._is_for_pytest(path) or any(map(frameworks.imports_pytest, sources)):
            folders += extra_packages.folders_for_pytest(self.builder.wheel, self.builder.say)
        self._package_folders.update(folders)

    def _is_for_pytest(self, path: str) -> bool:
        # In a tree, an adopted test has been given a call of pytest.
        return frameworks.is_for_pytest(contents(self._tests_tree, path), is_adopted=False)

    def _job_document(self, job: Job, path: str) -> dict[str, Any]:
        as_bazel_runs_it = support_files.arguments_for(self._tests_tree, path)
        environment = {
            **as_bazel_runs_it.environment,
            "TEST_SRCDIR": str(self._runfiles),
            "TEST_WORKSPACE": places.WORKSPACE_NAME,
            # A process that exits writes all its counts, those of failed cases too. They go here.
            "GCOV_PREFIX": str(self._logs / "unused_counts"),
            "GCOV_PREFIX_STRIP": "0",
        }
        return {
            **job.as_document(),
            "arguments": as_bazel_runs_it.arguments,
            "environment": environment,
            "package_folders": sorted(self._package_folders),
            "counts": str(self._counts),
            "evidence": str(_evidence_of(job)),
        }

    def _attempt_of(self, job: Job, ending: Ending) -> Attempt:
        obstacle = ""
        for line in read_output(_evidence_of(job)).splitlines():
            evidence = json.loads(line)
            for path, lines in evidence.get("ran", {}).items():
                self._python_lines_run.setdefault(path, set()).update(lines)
            self._used_ops.update(evidence.get("used_ops", ()))
            if evidence.get("missing_module"):
                obstacle = self._want_of(evidence["missing_module"])
            if evidence.get("needs_launcher"):
                obstacle = "it starts more processes through Bazel's launcher"

        crash = ""
        if ending.status < 0:
            crash = crashes.cause(-ending.status, timeout=self.builder.settings.timeout)
        return Attempt(
            cases=junit.read(read_output(job.report)),
            status=ending.status,
            seconds=ending.seconds,
            log=str(job.log),
            log_tail=self._explain(job, ending),
            crash=crash,
            obstacle=obstacle,
        )

    def _want_of(self, module: str) -> str:
        """Say why a missing module is no fault of the test. It is, if the tree should have it."""
        if not module.startswith(f"{places.TOP}."):
            return f"it needs the module {module}, which {self.builder.wheel.python} lacks"
        _, _, last_name = module.rpartition(".")
        if naming.is_generated_module(last_name) or protos.source_of_module(module):
            return f"it needs {module}, which only a full build generates"
        return ""

    def _explain(self, job: Job, ending: Ending) -> str:
        if ending.status >= 0:
            if job.test and roles.is_cpp(job.test):
                # googletest's log ends with a summary, and not with what went wrong.
                for case in junit.read(read_output(job.report)):
                    if case.result is CaseVerdict.FAILED:
                        return logs.first_lines(f"{case.name}\n{case.message}")
            return logs.telling_part(read_output(job.log))
        return crashes.account(
            log=read_output(job.log),
            recorded=read_output(job.frames),
            build=self._build,
            loaded_library=self._library,
        )

    def observed(self) -> Observed:
        """Return what has run, in all the cases that passed so far."""
        executable: dict[str, Set[int]] = dict(self._python_lines)
        ran: dict[str, Set[int]] = dict(self._python_lines_run)
        if self._library:
            objects = [self.builder.objects[path] for path in self.builder.sources]
            cpp_lines = self._reader.lines(objects, self._counts, self.builder.measured)
            executable.update(cpp_lines.executable)
            ran.update(cpp_lines.ran)
        return Observed(executable=executable, ran=ran, used_ops=frozenset(self._used_ops))


def _attempt_at_unbuilt(test: BuiltTest, job: Job) -> Attempt:
    job.log.write_text(f"{test.cause}\n{test.messages}\n", encoding="utf-8", errors="replace")
    attempt = Attempt(cases=[], status=1, seconds=0, log=str(job.log), log_tail=test.messages)
    if test.is_failure:
        return replace(attempt, build_error=test.cause)
    return replace(attempt, obstacle=test.cause)


def _evidence_of(job: Job) -> Path:
    return job.stem.with_suffix(".evidence")
