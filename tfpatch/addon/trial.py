"""One run of `try`: build the library, load it, and run the sets' own tests."""

import json
import re
import shutil
import signal
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tfpatch import cache, machine
from tfpatch.addon import library, model, toolchain
from tfpatch.addon.library import Settings
from tfpatch.addon.model import Addon
from tfpatch.addon.worker import Worker
from tfpatch.layout import places
from tfpatch.results import junit
from tfpatch.results.report import FAILED, TAIL_LINES, Outcome, Report, cases_in_log, why_untested
from tfpatch.sets.model import PatchSet

_NEVER_COVERED = "BUILD rules and other wiring, real API generation, and TensorFlow's own tests"


@dataclass(frozen=True)
class Trial:
    report: Report
    addon: Addon | None = None
    library: Path | None = None


def description(addon: Addon, library: str | None, locate: Callable[[str], str]) -> dict[str, Any]:
    """As inside/graft.py takes it."""
    modules = {places.module_name(path): path for path in addon.modules}
    registers = (b"tf_export", b"RegisterGradient", b"NotDifferentiable")
    return {
        "library": library,
        "generated": {},
        "wrapped": addon.wrapped,
        "absent_ops": addon.absent_ops,
        "api_defs": list(map(locate, addon.api_defs)),
        "modules": {name: locate(path) for name, path in modules.items()},
        "appended": [(places.module_name(places.USER_OPS_PY), locate(path)) for path in addon.user_wrappers],
        "public": [name for name, path in modules.items() if any(w in addon.files[path].data for w in registers)],
    }


def run(sets: Sequence[PatchSet], named: Collection[str], worker: Worker, settings: Settings, say: cache.Say) -> Report:
    """`named` are the sets that were asked for, rather than required."""
    with tried(sets, worker, settings, say) as trial:
        report, files = trial.report, trial.addon.files if trial.addon else {}
    for name in named:
        own = [t for t in report.targets if t.is_test and t.label in files and files[t.label].set_name == name]
        report.sets[name] = why_untested(own) if trial.addon else report.not_covered[0]
    return report


@contextmanager
def tried(sets: Sequence[PatchSet], worker: Worker, settings: Settings, say: cache.Say) -> Iterator[Trial]:
    """The library stays as it is within the block."""
    wheel = worker.wheel
    report = Report("test", [], wheel=wheel.version)
    if misfits := [found for found in sets if model.release_of(wheel) not in found.tensorflow]:
        report.not_covered = [f"{found.name}: it is for TensorFlow {found.tensorflow}" for found in misfits]
        yield Trial(report)
        return
    addon = model.assemble(sets, wheel)
    report.not_covered = list(addon.not_covered)
    key = cache.key([found.source for found in sets], wheel.python, settings.optimised)
    with cache.reserved(say, "addons", key) as place:
        built = library.build(addon, wheel, settings, place, report, say)
        tests = [Outcome(path, True, cause="the library was not built") for path in addon.tests]
        if report.result != FAILED:
            _test(addon, built, tests, worker, place, settings.timeout, report)
        report.targets += tests + [Outcome(path, True, cause=cause) for path, cause in addon.left_out.items()]
        report.not_covered.append(_NEVER_COVERED)
        yield Trial(report, addon, built)


def _test(
    addon: Addon, built: Path | None, tests: list[Outcome], worker: Worker, place: Path, timeout: int, report: Report
) -> None:
    def locate(path: str) -> str:
        return addon.files[path].own_path or str(place / "stage" / path)

    logs = place / "logs"
    shutil.rmtree(logs, ignore_errors=True)
    logs.mkdir()
    paths = [*(locate(test.label) for test in tests), None]
    jobs = [{"test": path, "log": f"{logs}/{at}.log", "report": f"{logs}/{at}.report"} for at, path in enumerate(paths)]
    request = {"folder": str(place / "stage"), "timeout": timeout, "parallel": machine.cores(), "jobs": jobs}
    *ends, (status, _) = worker.run(
        {**request, "description": description(addon, str(built) if built else None, locate)}
    )
    if status or not _read(jobs[-1]["report"]):
        cause = _cause(status, timeout) or ("an error" if status else "a call of exit()")
        report.problems.append(f"loading the ops and their Python ended with {cause}\n{_tail(_read(jobs[-1]['log']))}")
    else:
        found = json.loads(_read(jobs[-1]["report"]))
        report.problems += [_explained(found["load_error"], addon)] if found["load_error"] else found["problems"]
        report.public_names = [f"tf.{name}" for name in found["names"] if not _is_said_shorter(name, found["names"])]
    for test, job, (status, seconds) in zip(tests, jobs, ends, strict=False):
        log = _read(job["log"])
        test.cases = junit.read(_read(job["report"]))
        if report.problems and not test.cases:
            test.cause = "the ops could not be loaded"
            continue
        test.seconds, test.log, test.log_tail = seconds, job["log"], _tail(log)
        if status:
            test.result, test.cause = FAILED, _cause(status, timeout)
        else:
            test.cases = test.cases or cases_in_log(test.label, log)
            test.judge_by_cases()


def _is_said_shorter(name: str, names: Sequence[str]) -> bool:
    return name.startswith("compat.v") and name.split(".", 2)[2] in names


def _read(path: str | None) -> str:
    return Path(path).read_text("utf-8", "replace") if path and Path(path).exists() else ""


def _tail(log: str) -> str:
    """After a crash, the lines before it and the innermost frames; else the first failure, or the end."""
    lines = [line for line in log.splitlines() if not line.startswith("Extension modules:")]
    if crash := [at for at, line in enumerate(lines) if line.startswith("Fatal Python error")]:
        return "\n".join(lines[max(crash[0] - 6, 0) :][:TAIL_LINES])
    failure = next((at for at, line in enumerate(lines) if line.startswith(("FAIL: ", "ERROR: "))), None)
    if failure is None:
        return "\n".join(lines[-TAIL_LINES:])
    end = next((at for at in range(failure, len(lines)) if lines[at].startswith("=" * 20)), len(lines))
    block = lines[failure:end]
    return "\n".join(block if len(block) <= 2 * TAIL_LINES else [*block[:TAIL_LINES], "...", *block[-TAIL_LINES:]])


def _cause(status: int, timeout: int) -> str:
    if status == -signal.SIGALRM:
        return f"a timeout after {timeout} s"
    return f"a crash ({signal.strsignal(-status)})" if status < 0 else ""


def _explained(error: str, addon: Addon) -> str:
    match = re.search(r"undefined symbol: (\w+)", error)
    if not match:
        return f"the library did not load: {error}"
    symbol = toolchain.demangled(match[1])
    names = re.findall(r"\w+", re.sub(r"<.*>|\[abi:\w+\]|operator\W+$", "", symbol.rpartition("(")[0] or symbol))
    word = re.compile(rf"\b{names[-1]}\b\s*[(;{{:<]".encode()) if names else None
    users = [
        addon.shown(p)
        for p, source in addon.files.items()
        if word and p.endswith((".cc", ".h")) and word.search(source.data)
    ]
    return (
        f"the library did not load: nothing defines {symbol}\n"
        + f"  It is named in {', '.join(users)}.\n" * bool(users)
        + "  If it is yours, define it in a .cc file of the set; a template needs an instantiation for these types.\n"
        "  If it is TensorFlow's, the wheel does not export it, and only a full build can link it.\n"
        "  If it is another library's, name that in LDFLAGS."
    )
