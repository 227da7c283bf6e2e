"""Loading an add-on in the worker, running its tests there, and judging them."""

import json
import re
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tfpatch.effects.addon import crashes, toolchain
from tfpatch.effects.addon.library import Settings
from tfpatch.effects.addon.model import Addon
from tfpatch.effects.addon.worker import Ending, Worker
from tfpatch.effects.results import junit
from tfpatch.effects.results.report import FAILED, TAIL_LINES, Outcome, Report
from tfpatch.ground.system import cache, machine
from tfpatch.model.layout import places


@dataclass(frozen=True)
class Build:
    """An add-on, and what came of compiling it."""

    addon: Addon
    place: Path  # in the cache; holds the staged files and the logs
    library: Path | None

    def locate(self, path: str) -> str:
        """Return the user's own file for a path of the tree, or else the staged one."""
        return self.addon.files[path].own_path or str(self.place / "stage" / path)


@dataclass(frozen=True, kw_only=True)
class Installed:
    """A package that the tests import, in place of the build's own files."""

    name: str
    site: Path
    library: Path
    sources: Path
    working_folder: Path


def description(addon: Addon, library: str | None, locate: Callable[[str], str]) -> dict[str, Any]:
    """Describe the add-on as inside/graft.py takes it."""
    modules = {places.module_name(path): path for path in addon.modules}
    registers = re.compile(rb"tf_export|RegisterGradient|NotDifferentiable")
    user_ops = places.module_name(places.USER_OPS_PY)
    return {
        "library": library,
        "generated": {},
        "wrapped": addon.wrapped,
        "absent_ops": addon.absent_ops,
        "api_defs": [locate(path) for path in addon.api_defs],
        "modules": {name: locate(path) for name, path in modules.items()},
        "appended": [(user_ops, locate(path)) for path in addon.user_wrappers],
        "public": [n for n, path in modules.items() if registers.search(addon.files[path].data)],
    }


@dataclass(frozen=True)
class _Job:
    """One fork of the worker: a test, or the inspection of the ops."""

    test: str | None
    stem: Path  # of the files that it writes

    def file(self, kind: str) -> Path:
        return self.stem.with_suffix(f".{kind}")

    def read(self, kind: str) -> str:
        file = self.file(kind)
        return file.read_text("utf-8", "replace") if file.exists() else ""

    def as_document(self) -> dict[str, str | None]:
        files = {kind: str(self.file(kind)) for kind in ("log", "report", "frames")}
        return {"test": self.test, **files}


@dataclass(frozen=True, kw_only=True)
class Tester:
    build: Build
    worker: Worker
    settings: Settings
    say: cache.Say
    installed: Installed | None = None

    def run(self, report: Report) -> None:
        """Run the add-on's tests, and record in the report's outcomes how they went."""
        paths = self.build.addon.tests
        outcomes = {outcome.label: outcome for outcome in report.targets if outcome.is_test}
        logs = self.build.place / "logs"
        shutil.rmtree(logs, ignore_errors=True)
        logs.mkdir()
        inspection = _Job(None, logs / "load")
        tests = [_Job(self.build.locate(path), logs / str(at)) for at, path in enumerate(paths)]
        *endings, inspected = self.worker.run(self._request([*tests, inspection]))
        self._judge_loading(inspection, inspected, report)
        for path, job, ending in zip(paths, tests, endings, strict=True):
            outcome = outcomes[path]
            outcome.cases = junit.read(job.read("report"))
            if report.problems and not outcome.cases:
                outcome.cause = "the ops could not be loaded"
            else:
                self._judge_test(job, ending, outcome)

    @property
    def _loaded_library(self) -> Path | None:
        return self.installed.library if self.installed else self.build.library

    def _locate(self, path: str) -> str:
        return str(self.installed.sources / path) if self.installed else self.build.locate(path)

    def _request(self, jobs: Sequence[_Job]) -> dict[str, Any]:
        library = str(self._loaded_library) if self._loaded_library else None
        request = {
            "description": description(self.build.addon, library, self._locate),
            "package": None,
            "folder": str(self.build.place / "stage"),
            "timeout": self.settings.timeout,
            "parallel": machine.cores(),
            "crash_handler": str(crashes.handler(self.settings.toolchain, self.say)),
            "jobs": [job.as_document() for job in jobs],
        }
        if self.installed:
            request["package"] = {"name": self.installed.name, "site": str(self.installed.site)}
            request["folder"] = str(self.installed.working_folder)
        return request

    def _judge_loading(self, job: _Job, ending: Ending, report: Report) -> None:
        if ending.status or not job.read("report"):
            if ending.status < 0:
                cause, details = self._crash(job, ending)
            else:
                cause = "an error" if ending.status else "a call of exit()"
                details = _tail(job.read("log"))
            report.problems.append(
                f"loading the ops and their Python ended with {cause}\n{details}",
            )
            return
        findings = json.loads(job.read("report"))
        if findings["load_error"]:
            report.problems.append(_explained(findings["load_error"], self.build.addon))
        report.problems += findings["problems"]
        names = findings["names"]
        report.public_names = [f"tf.{name}" for name in names if not _is_said_shorter(name, names)]

    def _judge_test(self, job: _Job, ending: Ending, outcome: Outcome) -> None:
        outcome.seconds = ending.seconds
        outcome.log = str(job.file("log"))
        outcome.log_tail = _tail(job.read("log"))
        if ending.status == 0:
            outcome.judge_by_cases()
            return
        outcome.result, outcome.cause = FAILED, ""
        if ending.status < 0:
            outcome.cause, outcome.log_tail = self._crash(job, ending)
            for case in outcome.cases:
                if case.is_unfinished:
                    outcome.cause += f" in {case.name}"

    def _crash(self, job: _Job, ending: Ending) -> tuple[str, str]:
        """Return the cause and the details of a job's end by a signal."""
        details = crashes.account(
            log=job.read("log"),
            recorded=job.read("frames"),
            addon=self.build.addon,
            loaded=self._loaded_library,
            built=self.build.library,
        )
        return crashes.cause(-ending.status, self.settings.timeout), details


def _is_said_shorter(name: str, names: Sequence[str]) -> bool:
    return name.startswith("compat.v") and name.split(".", 2)[2] in names


def _tail(log: str) -> str:
    """Return the first failure that unittest printed, or else the end of the log."""
    lines = log.splitlines()
    failures = [at for at, line in enumerate(lines) if line.startswith(("FAIL: ", "ERROR: "))]
    if not failures:
        return "\n".join(lines[-TAIL_LINES:])
    block = []
    for line in lines[failures[0] :]:
        if line.startswith("=" * 20):
            break
        block.append(line)
    if len(block) > 2 * TAIL_LINES:
        block = [*block[:TAIL_LINES], "...", *block[-TAIL_LINES:]]
    return "\n".join(block)


def _explained(error: str, addon: Addon) -> str:
    """Say why the library did not load, and what to do about a symbol that it lacks."""
    match = re.search(r"undefined symbol: (\w+)", error)
    if not match:
        return f"the library did not load: {error}"
    symbol = toolchain.demangled(match[1])
    lines = [f"the library did not load: nothing defines {symbol}"]
    if users := _files_that_name(symbol, addon):
        lines.append(f"It is named in {', '.join(users)}.")
    lines += [
        "If it is yours, define it in a .cc file of the set.",
        "A template needs an instantiation for these types.",
        "If it is TensorFlow's, the wheel does not export it, and only a full build can link it.",
        "If it is another library's, name that in LDFLAGS.",
    ]
    return "\n  ".join(lines)


def _files_that_name(symbol: str, addon: Addon) -> list[str]:
    without_parameters = symbol.rpartition("(")[0] or symbol
    names = re.findall(r"\w+", re.sub(r"<.*>|\[abi:\w+\]|operator\W+$", "", without_parameters))
    if not names:
        return []
    use = re.compile(rf"\b{names[-1]}\b\s*[(;{{:<]".encode())
    native = [path for path in addon.files if path.endswith((".cc", ".h"))]
    return [addon.shown(path) for path in native if use.search(addon.files[path].data)]
