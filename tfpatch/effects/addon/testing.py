"""Loading a build in the worker, running its tests there, and judging them.

Each test file runs in a fork of its own, so a crash fails only that test. One more fork, the
inspection, only loads the build. It tells a fault of the ops from a fault of their tests.
"""

import json
import re
import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tfpatch.effects.addon import benchmarks, crashes, debugger, gpu_cases, toolchain
from tfpatch.effects.addon.library import STAGE, Build
from tfpatch.effects.addon.settings import Settings
from tfpatch.effects.addon.worker import Ending, Worker
from tfpatch.effects.results import junit, logs
from tfpatch.effects.results.logs import TAIL_LINES
from tfpatch.effects.results.report import Result, RunReport, TargetReport
from tfpatch.effects.wheel import extra_packages
from tfpatch.ground.system import machine
from tfpatch.ground.system.say import Say
from tfpatch.model.layout import naming, places
from tfpatch.model.ops import frameworks, roles
from tfpatch.plan.run.description import RunDescription

# A module with one of these has an effect when it is imported, even if no test imports it.
_REGISTRATION = re.compile(rb"tf_export|RegisterGradient|NotDifferentiable")
# unittest starts each failure with one of these words, below a line of equals signs.
_FAILURE_HEADINGS = ("FAIL: ", "ERROR: ")
_FAILURE_SEPARATOR = "=" * 20
_NEVER_LOADED = (
    "its cases passed without your C++, since no test called load_op_library; "
    "if your loader first looks for the file, remove that check"
)
_CASES_FAILED = 1  # an exit status of unittest and of pytest
_NO_CASE_COLLECTED = 5  # an exit status of pytest


@dataclass(frozen=True, kw_only=True)
class InstalledPackage:
    """A package that the tests import, in place of the build's own files."""

    name: str
    site: Path  # the folder that it is installed in
    library: Path
    sources: Path
    working_folder: Path  # the tests' current folder
    # The adopted sets' files, tests included, by their paths in the run. They lie below `site`.
    own_places: Mapping[str, str] = field(default_factory=dict)


def graft_document(
    description: RunDescription, *, library: str | None, locate: Callable[[str], str]
) -> dict[str, Any]:
    """Say what to load, in the form that wheel/inside/graft.py takes.

    `locate` gives the file that holds each path of the tree.
    """
    modules = {}
    public_modules = []
    for path in description.modules:
        name = naming.module_name(path)
        modules[name] = locate(path)
        if _REGISTRATION.search(description.files[path].data):
            public_modules.append(name)

    user_ops = naming.module_name(places.USER_OPS_PY)
    return {
        "library": library,
        "generated": {},  # for Bazel, which knows these modules by their C++ files
        "wrapped": description.generated_modules,
        "absent_ops": list(description.absent_ops),
        "api_defs": [locate(path) for path in description.api_defs],
        "modules": modules,
        "appended": [(user_ops, locate(path)) for path in description.user_wrappers],
        "public": public_modules,
    }


@dataclass(frozen=True, kw_only=True)
class Job:
    """One fork of the worker, and the files that it writes."""

    test: str | None  # None for the inspection
    stem: Path
    is_for_pytest: bool = False
    folder: Path | None = None  # the current folder, if the test is an adopted set's
    arguments: Sequence[str] = ()

    @property
    def log(self) -> Path:
        """Its stdout and stderr."""
        return self.stem.with_suffix(".log")

    @property
    def report(self) -> Path:
        """A test's cases as JUnit XML, or the inspection's findings as JSON."""
        return self.stem.with_suffix(".report")

    @property
    def frames(self) -> Path:
        """What the crash handler writes."""
        return self.stem.with_suffix(".frames")

    @property
    def load_mark(self) -> Path:
        """It exists if an adopted set's Python asked for the library."""
        return self.stem.with_suffix(".loaded")

    def as_document(self) -> dict[str, Any]:
        return {
            "pytest": self.is_for_pytest,
            "folder": str(self.folder) if self.folder else None,
            "test": self.test,
            "arguments": list(self.arguments),
            "log": str(self.log),
            "report": str(self.report),
            "frames": str(self.frames),
            "load_mark": str(self.load_mark),
        }


@dataclass(frozen=True, kw_only=True)
class Tester:
    """Runs the tests of a build: on its own files, or on a package that was made of them."""

    build: Build
    worker: Worker
    settings: Settings
    say: Say
    package: InstalledPackage | None = None

    def run(self, report: RunReport) -> None:
        """Run the tests that can run, and record in the report's targets how they went."""
        log_folder = self.build.place / "logs"
        # An earlier run's report must not be taken for that of a test which writes none.
        shutil.rmtree(log_folder, ignore_errors=True)
        log_folder.mkdir()

        jobs = {}
        for number, path in enumerate(self.build.description.runnable_tests):
            jobs[path] = self._job(path, stem=log_folder / str(number))
        inspection = Job(test=None, stem=log_folder / "load")
        request = self._request([*jobs.values(), inspection])
        *test_endings, inspection_ending = self.worker.run(request)

        gpus = self._judge_inspection(inspection, inspection_ending, report)
        self._report_gpus(gpus, report)
        targets = {target.label: target for target in report.tests}
        for (path, job), ending in zip(jobs.items(), test_endings, strict=True):
            target = targets[path]
            target.cases = junit.read(read_output(job.report))
            if report.problems and not target.cases:
                # The test would only repeat the inspection's error, so it stays "not run".
                target.cause = "the ops could not be loaded"
            else:
                self._judge_test(job, ending, target, lacks_gpu=gpus == [])
        self._require_loads(jobs, targets)

        if self.settings.benchmarks:
            benchmarks.run(request, build=self.build, worker=self.worker, report=report)
        if self.settings.gdb:
            debugger.stop_at_first_crash(
                request,
                [*test_endings, inspection_ending],
                build=self.build,
                wheel=self.worker.wheel,
                settings=self.settings,
                report=report,
                say=self.say,
            )

    def _job(self, path: str, *, stem: Path) -> Job:
        description = self.build.description
        adopted = description.adopted.get(description.tests[path].set_name)
        source = description.files[path].data
        is_for_pytest = frameworks.is_for_pytest(source, is_adopted=bool(adopted))
        if not adopted:
            return Job(test=self.build.locate(path), stem=stem, is_for_pytest=is_for_pytest)

        test = self.build.locate(path)
        folder = self.build.place / STAGE / adopted.folder
        if self.package:
            test = str(self.package.site / self.package.own_places[path])
            folder = self.package.working_folder / adopted.folder
        folder.mkdir(parents=True, exist_ok=True)

        arguments = []
        has_fixtures = any(frameworks.is_conftest(entry.source) for entry in adopted.files)
        if is_for_pytest and has_fixtures:
            # With no file of settings, pytest would look for none above the test's own folder.
            depth = path.removeprefix(f"{adopted.folder}/").count("/")
            arguments.append(f"--confcutdir={Path(test).parents[depth]}")
        return Job(
            test=test, stem=stem, is_for_pytest=is_for_pytest, folder=folder, arguments=arguments
        )

    def _adopted_folders(self) -> list[dict[str, Any]]:
        """Describe the adopted sets' own folders, as wheel/inside/adopted.py takes them."""
        folders = []
        for adopted in self.build.description.adopted.values():
            generated = {}
            for entry in adopted.files:
                if entry.file in self.build.description.generated:
                    generated[entry.source] = self.build.locate(entry.file)
            folder = {"path": adopted.source, "import_as": adopted.import_as}
            folders.append({**folder, "generated": generated})
        return folders

    def _python_path(self, jobs: Sequence[Job]) -> dict[str, list[str]]:
        """Install into the cache what the tests need. A stated package wins over the user's own."""
        description = self.build.description
        wheel = self.worker.wheel
        start = []
        if description.requirements:
            start.append(extra_packages.folder_with(description.requirements, wheel, self.say))

        needs_pytest = any(job.is_for_pytest for job in jobs)
        for path, file in description.files.items():
            if roles.is_python(path) and frameworks.imports_pytest(file.data):
                needs_pytest = True
        end = extra_packages.folders_for_pytest(wheel, self.say) if needs_pytest else []
        return {"path_start": start, "path_end": end}

    @property
    def _loaded_library(self) -> Path | None:
        if self.package:
            return self.package.library
        return self.build.library

    def _locate(self, path: str) -> str:
        if self.package:
            return str(self.package.sources / path)
        return self.build.locate(path)

    def _request(self, jobs: Sequence[Job]) -> dict[str, Any]:
        """Write the request that wheel/inside/serve.py takes."""
        library = str(self._loaded_library) if self._loaded_library else None
        graft = graft_document(self.build.description, library=library, locate=self._locate)
        request = {
            "description": graft,
            "package": None,
            "adopted": self._adopted_folders(),
            **self._python_path(jobs),
            "folder": str(self.build.place / STAGE),
            "timeout": self.settings.timeout,
            "parallel": machine.cores(),
            "crash_handler": str(crashes.handler_library(self.settings.toolchain, self.say)),
            "jobs": [job.as_document() for job in jobs],
        }
        if self.package:
            request["package"] = {"name": self.package.name, "site": str(self.package.site)}
            request["folder"] = str(self.package.working_folder)
        return request

    def _judge_inspection(self, job: Job, ending: Ending, report: RunReport) -> list[str] | None:
        """Record whether the ops and their Python load, and the public names that they add.

        Returns the GPUs that TensorFlow sees, or None if the inspection did not get that far.
        """
        if ending.status or not read_output(job.report):
            report.problems.append(self._why_inspection_ended(job, ending))
            return None

        findings = json.loads(read_output(job.report))
        if findings["load_error"]:
            problem = explain_load_error(findings["load_error"], self.build.description)
            report.problems.append(problem)
        report.problems += findings["problems"]
        report.public_names = shortest_names(findings["names"])
        gpus: list[str] = findings["gpus"]
        return gpus

    def _report_gpus(self, gpus: list[str] | None, report: RunReport) -> None:
        if gpus:
            report.notes.append(f"the tests could use these GPUs: {', '.join(gpus)}")
            return
        for path in self.build.gpu_sources:
            report.not_covered.append(f"{path}: compiled and linked, but TensorFlow sees no GPU")

    def _why_inspection_ended(self, job: Job, ending: Ending) -> str:
        """Explain an inspection that did not get as far as its findings."""
        if ending.status < 0:
            cause = crashes.cause(-ending.status, timeout=self.settings.timeout)
            details = self._account_of_crash(job)
        else:
            cause = "an error" if ending.status else "a call of exit()"
            details = telling_part(read_output(job.log))
        return f"loading the ops and their Python ended with {cause}\n{details}"

    def _judge_test(
        self, job: Job, ending: Ending, target: TargetReport, *, lacks_gpu: bool
    ) -> None:
        target.seconds = ending.seconds
        target.log = str(job.log)
        # pytest has a status of its own for a file that skips itself as a whole.
        has_ended_well = ending.status == 0 or (
            job.is_for_pytest and ending.status == _NO_CASE_COLLECTED
        )
        if lacks_gpu and gpu_cases.set_aside(target, self.build.description):
            has_ended_well = ending.status in (0, _CASES_FAILED)
        target.log_tail = telling_part(gpu_cases.past_their_errors(read_output(job.log), target))

        if has_ended_well and gpu_cases.are_all(target):
            target.result = Result.NOT_RUN
            target.cause = "it needs a GPU"
            target.log_tail = ""
        elif has_ended_well:
            target.judge_by_cases()
        elif ending.status > 0:
            target.fail("")  # its cases and its log say why
        else:
            cause = crashes.cause(-ending.status, timeout=self.settings.timeout)
            for case in target.cases:
                if case.is_unfinished:
                    cause += f" in {case.name}"
            target.fail(cause)
            target.log_tail = self._account_of_crash(job)

    def _require_loads(self, jobs: Mapping[str, Job], targets: Mapping[str, TargetReport]) -> None:
        """Take back the passes of an adopted set of whose tests none loaded its library.

        A loader may fall back to Python where it finds no file, and its tests then pass.
        """
        description = self.build.description
        for name in description.adopted:
            paths = [path for path in jobs if description.tests[path].set_name == name]
            if any(jobs[path].load_mark.exists() for path in paths):
                continue
            for path in paths:
                if targets[path].result is Result.PASSED:
                    targets[path].result = Result.NOT_RUN
                    targets[path].cause = _NEVER_LOADED
                    targets[path].is_required = True

    def _account_of_crash(self, job: Job) -> str:
        return crashes.account(
            log=read_output(job.log),
            recorded=read_output(job.frames),
            build=self.build,
            loaded_library=self._loaded_library,
        )


def read_output(file: Path) -> str:
    """Read a job's file. One that it never wrote counts as empty."""
    if not file.exists():
        return ""
    return file.read_text(encoding="utf-8", errors="replace")


def shortest_names(names: Sequence[str]) -> list[str]:
    """Write public names as users do, leaving out `compat.v2.x` where `x` is there too."""
    shortest = []
    for name in names:
        if name.startswith("compat.v"):
            _, _, plain_name = name.split(".", maxsplit=2)
            if plain_name in names:
                continue
        shortest.append(f"tf.{name}")
    return shortest


def telling_part(log: str) -> str:
    """Return the first failure that unittest printed, or else the end of the log."""
    failure: list[str] = []
    for line in log.splitlines():
        if failure and line.startswith(_FAILURE_SEPARATOR):
            break
        if failure or line.startswith(_FAILURE_HEADINGS):
            failure.append(line)

    if not failure:
        return logs.tail(log)
    if len(failure) > 2 * TAIL_LINES:
        failure = [*failure[:TAIL_LINES], "...", *failure[-TAIL_LINES:]]
    return "\n".join(failure)


def explain_load_error(error: str, description: RunDescription) -> str:
    """Say why the library did not load, and what to do about a symbol that it lacks."""
    undefined = re.search(r"undefined symbol: (\w+)", error)
    if not undefined:
        return f"the library did not load: {error}"

    symbol = toolchain.demangled(undefined[1])
    lines = [f"the library did not load: nothing defines {symbol}"]
    users = _files_that_name(symbol, description)
    if users:
        lines.append(f"It is named in {', '.join(users)}.")
    lines += [
        "If it is yours, define it in a .cc file of the set.",
        "A template needs an instantiation for these types.",
        "If it is TensorFlow's, the wheel does not export it, and only a full build can link it.",
        "If it is another library's, name that in the manifest's `linkopts`, or in LDFLAGS.",
    ]
    return "\n  ".join(lines)


def _files_that_name(symbol: str, description: RunDescription) -> list[str]:
    """List the sets' C++ files that use the last name in a demangled symbol."""
    without_parameters = symbol.rpartition("(")[0] or symbol
    # An operator has no name to search for, so its class's name is taken.
    qualified_name = re.sub(r"<.*>|\[abi:\w+\]|operator\W+$", "", without_parameters)
    names = re.findall(r"\w+", qualified_name)
    if not names:
        return []

    use = re.compile(rf"\b{names[-1]}\b\s*[(;{{:<]".encode())
    users = []
    for path, file in description.files.items():
        if roles.is_cpp(path) and use.search(file.data):
            users.append(description.shown(path))
    return users
