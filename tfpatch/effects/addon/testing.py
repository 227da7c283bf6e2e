"""Loading a build in the worker, running its tests there, and judging them.

Each test file runs in a fork of its own, so a crash fails only that test. One more fork, the
inspection, only loads the build. It tells a fault of the ops from a fault of their tests.
"""

import json
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tfpatch.effects.addon import benchmarks, crashes, debugger, gpu_cases, loading
from tfpatch.effects.addon.jobs import Job, cause_of_ending, read_output
from tfpatch.effects.addon.library import STAGE, Build
from tfpatch.effects.addon.settings import Settings
from tfpatch.effects.addon.worker import Ending, Worker
from tfpatch.effects.results import junit, logs
from tfpatch.effects.results.report import Result, RunReport, TargetReport
from tfpatch.effects.wheel import extra_packages
from tfpatch.ground.system import machine
from tfpatch.ground.system.say import Say
from tfpatch.model.ops import frameworks, roles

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
        graft = loading.graft_document(self.build.description, library=library, locate=self._locate)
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
            problem = loading.explain_error(findings["load_error"], self.build.description)
            report.problems.append(problem)
        report.problems += findings["problems"]
        report.public_names = loading.shortest_names(findings["names"])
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
        cause = cause_of_ending(ending, timeout=self.settings.timeout)
        if ending.status < 0:
            details = self._account_of_crash(job)
        else:
            details = logs.telling_part(read_output(job.log))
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
        log = gpu_cases.past_their_errors(read_output(job.log), target)
        target.log_tail = logs.telling_part(log)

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
