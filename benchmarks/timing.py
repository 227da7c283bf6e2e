"""Running commands, timing them, and the rows of the table of results."""

import os
import shlex
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

TFPATCH = str(Path(sys.executable).with_name("tfpatch"))
TABLE_HEAD = "| Work | tfpatch | Peer | Its time | Ratio | Target |\n|---|---|---|---|---|---|"
_CHARACTERS_OF_A_FAILURE = 2000


@dataclass(frozen=True, kw_only=True)
class Peer:
    """What a piece of tfpatch's work is compared with."""

    name: str
    seconds: float


@dataclass(frozen=True, kw_only=True)
class Row:
    """One measurement. `str(row)` is its line of the Markdown table."""

    work: str
    seconds: float
    megabytes: float | None = None
    peer: Peer | None = None
    target_ratio: float | None = None  # the highest that is wanted, to the peer's time
    target_seconds: float | None = None  # for work that has no peer

    def __str__(self) -> str:
        cost = f"{self.seconds:.3g} s"
        if self.megabytes:
            cost += f", {self.megabytes:.0f} MB"
        comparison = ["", "", ""]
        if self.peer:
            ratio = self.seconds / self.peer.seconds
            comparison = [self.peer.name, f"{self.peer.seconds:.3g} s", f"{ratio:.2f}"]
        cells = [self.work, cost, *comparison, self._target()]
        return f"| {' | '.join(cells)} |"

    def _target(self) -> str:
        if self.target_ratio and self.peer:
            target = f"{self.target_ratio:.2f}"
            most_seconds = self.target_ratio * self.peer.seconds
        elif self.target_seconds:
            target = f"{self.target_seconds:.3g} s"
            most_seconds = self.target_seconds
        else:
            return ""
        if self.seconds > most_seconds:
            return f"{target}, missed"
        return target


def environment() -> dict[str, str]:
    """Return the environment for a command that is measured."""
    variables = dict(os.environ)
    # With no bytecode, every start would compile tfpatch anew.
    variables.pop("PYTHONDONTWRITEBYTECODE", None)
    return variables


def run(
    *command: str | Path,
    cwd: Path | None = None,
    allowed_status: int = 0,
    variables: Mapping[str, str] | None = None,
) -> str:
    """Run a command and return its output. End the benchmark if the command fails."""
    done = subprocess.run(
        command, cwd=cwd, env=environment() | dict(variables or {}), capture_output=True, text=True
    )
    if done.returncode not in (0, allowed_status):
        output = done.stdout[-_CHARACTERS_OF_A_FAILURE:] + done.stderr[-_CHARACTERS_OF_A_FAILURE:]
        sys.exit(f"{shlex.join(map(str, command))} failed:\n{output}")
    return done.stdout


def peak_megabytes(*command: str | Path) -> float:
    """Run a command, and return the most memory that it held."""
    child = subprocess.Popen(
        command, env=environment(), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = status  # or Popen would warn that the child is still running
    if status:
        sys.exit(f"{shlex.join(map(str, command))} failed")
    return usage.ru_maxrss / 1024  # Linux counts it in kilobytes


def median_seconds(
    work: Callable[[], object], *, runs: int, before_each: Callable[[], object] | None = None
) -> float:
    """Return the median time of the work by the clock. `before_each` is not timed."""
    times = []
    for _ in range(runs):
        if before_each:
            before_each()
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return statistics.median(times)
