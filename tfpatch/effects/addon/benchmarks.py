"""Running the sets' Python benchmarks. wheel/inside/run_benchmarks.py is the other end."""

import json
import re
from pathlib import Path
from typing import Any

from tfpatch.effects.addon.jobs import Job, cause_of_ending, read_output
from tfpatch.effects.addon.library import Build
from tfpatch.effects.addon.worker import Worker
from tfpatch.effects.results import logs
from tfpatch.effects.results.report import Measurement, Result, RunReport, TargetReport
from tfpatch.model.ops import roles

_BENCHMARK_CLASS = re.compile(rb"^class\s+\w+\([^)]*Benchmark", re.MULTILINE)


def run(request: dict[str, Any], *, build: Build, worker: Worker, report: RunReport) -> None:
    """Run each file's benchmarks, and record their figures. `request` is that of the tests."""
    if report.result is Result.FAILED:
        report.notes.append("the benchmarks were not run, since something failed")
        return

    for number, path in enumerate(_files_with_benchmarks(build)):
        job = Job(test=build.locate(path), stem=build.place / "logs" / f"benchmark{number}")
        # One at a time, or they would slow each other down.
        (ending,) = worker.run({**request, "jobs": [{**job.as_document(), "benchmarks": True}]})
        if ending.status == 0 and job.report.exists():
            report.benchmarks += _measurements(path, job.report)
            continue
        cause = cause_of_ending(ending, timeout=request["timeout"])
        tail = logs.tail(read_output(job.log))
        report.problems.append(f"the benchmarks of {path} ended with {cause}\n{tail}")

    if not report.benchmarks and not report.problems:
        cause = "no tf.test.Benchmark of the sets reported a figure"
        target = TargetReport(label="benchmarks", is_test=False, cause=cause, is_required=True)
        report.targets.append(target)


def _files_with_benchmarks(build: Build) -> list[str]:
    description = build.description
    paths = []
    for path, file in sorted(description.files.items()):
        is_usable = roles.is_python(path) and path not in description.tests_not_run
        if is_usable and _BENCHMARK_CLASS.search(file.data):
            paths.append(path)
    return paths


def _measurements(path: str, figures: Path) -> list[Measurement]:
    return [Measurement(file=path, **figure) for figure in json.loads(figures.read_text())]
