"""Running commands and timing them."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

TFPATCH = str(Path(sys.executable).with_name("tfpatch"))
# With no bytecode, every start would compile tfpatch anew.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


@dataclass(frozen=True)
class Row:
    work: str
    seconds: float
    peer: str
    peer_seconds: float
    target: float | None  # the highest ratio that is wanted
    remark: str = ""

    def __str__(self) -> str:
        ratio = self.seconds / self.peer_seconds
        goal = f"{self.target:.2f}{', missed' * (ratio > self.target)}" if self.target else ""
        times = f"{self.seconds:.3g} s{self.remark} | {self.peer} | {self.peer_seconds:.3g} s"
        return f"| {self.work} | {times} | {ratio:.2f} | {goal} |"


def run(*command: object, cwd: Path | None = None, allowed: int = 0) -> str:
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)
    if done.returncode not in (0, allowed):
        sys.exit(
            f"{' '.join(map(str, command))} failed:\n{done.stdout[-2000:]}{done.stderr[-2000:]}"
        )
    return done.stdout


def peak_megabytes(*command: object) -> float:
    child = subprocess.Popen(
        list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = status
    if status:
        sys.exit(f"{' '.join(map(str, command))} failed")
    return usage.ru_maxrss / 1024


def median(
    work: Callable[[], object], runs: int, before: Callable[[], object] = lambda: None
) -> float:
    times = []
    for _ in range(runs):
        before()
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return statistics.median(times)
