"""Telling the user what a slow step is doing, so that no wait is silent.

    with progress.step("compiling", total=len(files)) as compiling:
        for file in files:
            ...
            compiling.advance()

Nothing is printed outside `with progress.shown()`, which only the command line uses. There, a step
that ends soon prints nothing either. A longer one gets a live spinner or bar where stderr is a
terminal, and plain lines elsewhere. Steps may nest, and any thread may start one.
"""

import contextlib
import os
import sys
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.live import Live
    from rich.table import Table

_QUIET_SECONDS = 1.5  # the longest that the user goes without news
_SHORTEST_STEP_SECONDS = 0.2
_SECONDS_BETWEEN_LINES = 20
_SECONDS_BETWEEN_FRAMES = 0.1


@dataclass(eq=False, kw_only=True)
class Step:
    """One piece of work that is under way."""

    description: str
    total: int | None = None
    completed: int = 0
    detail: str = ""  # the latest news, such as a child's last line of progress
    started: float = field(default_factory=time.monotonic)
    is_shown: bool = False
    next_line_after: float = 0.0  # in seconds from its start

    @property
    def seconds(self) -> float:
        return time.monotonic() - self.started

    def advance(self) -> None:
        """Count one more of the total as done."""
        with _display.lock:
            self.completed += 1

    def status(self) -> str:
        """Say how far the step has come, as in `(3 of 8, 12 s)`."""
        facts = [f"{self.seconds:.0f} s"]
        if self.total is not None:
            facts.insert(0, f"{self.completed} of {self.total}")
        return f"({', '.join(facts)}) {self.detail}".rstrip()


class _Display:
    """Shows the current steps from a thread of its own, which lives while there are any."""

    def __init__(self, *, is_on: bool, may_animate: bool) -> None:
        self.is_on = is_on
        self.lock = threading.RLock()
        self.steps: list[Step] = []
        self.last_output = time.monotonic()
        self._may_animate = may_animate
        self._is_running = False
        self._live: Live | None = None

    def add(self, step: Step) -> None:
        """Take on a step that has begun, and start the thread if it is not running."""
        with self.lock:
            self.steps.append(step)
            if self.is_on and not self._is_running:
                self._is_running = True
                threading.Thread(target=self._keep_showing, daemon=True).start()

    def remove(self, step: Step) -> None:
        """Drop a step that has ended."""
        with self.lock:
            self.steps.remove(step)
            if not self.steps:
                self.erase()

    def erase(self) -> None:
        """Take the spinners and bars off the terminal."""
        if self._live:
            self._live.stop()
            self._live = None

    def _keep_showing(self) -> None:
        while True:
            time.sleep(_SECONDS_BETWEEN_FRAMES)
            with self.lock:
                if not (self.is_on and self.steps):
                    self._is_running = False
                    return
                # The work matters more than the news of it, so a closed stderr does not end it.
                with contextlib.suppress(OSError, ValueError):
                    self._show()

    def _show(self) -> None:
        slow_steps = self._slow_steps()
        if not slow_steps:
            self.erase()
            return
        self.last_output = time.monotonic()
        if self._may_animate and sys.stderr.isatty() and os.environ.get("TERM") != "dumb":
            self._draw(slow_steps)
        else:
            _print_lines(slow_steps)

    def _slow_steps(self) -> list[Step]:
        """Return the steps to show. One that has been shown stays so until it ends."""
        # Several short steps in a row are a silent wait too.
        has_been_quiet = time.monotonic() - self.last_output >= _QUIET_SECONDS
        threshold = _SHORTEST_STEP_SECONDS if has_been_quiet else _QUIET_SECONDS
        slow_steps = []
        for step in self.steps:
            if step.seconds >= threshold:
                step.is_shown = True
            if step.is_shown:
                slow_steps.append(step)
        return slow_steps

    def _draw(self, steps: list[Step]) -> None:
        # Most commands end before anything is drawn, and so never pay for this import.
        from rich.console import Console
        from rich.live import Live

        if not self._live:
            self._live = Live(
                console=Console(stderr=True),
                auto_refresh=False,
                transient=True,
                redirect_stdout=False,
                redirect_stderr=False,
            )
            self._live.start()
        self._live.update(_frame(steps), refresh=True)


def _print_lines(steps: list[Step]) -> None:
    """Print a plain line for each step that has had none for a while, as suits a CI log."""
    for step in steps:
        if step.seconds >= step.next_line_after:
            step.next_line_after = step.seconds + _SECONDS_BETWEEN_LINES
            print(f"{step.description} {step.status()}", file=sys.stderr, flush=True)


def _frame(steps: list[Step]) -> "Table":
    """Lay out one row for each step: a bar if it has a total, and otherwise a spinner."""
    from rich.progress_bar import ProgressBar
    from rich.spinner import Spinner
    from rich.table import Table
    from rich.text import Text

    table = Table.grid(padding=(0, 1))
    for step in steps:
        text = Text(f"{step.description} {step.status()}", no_wrap=True, overflow="ellipsis")
        if step.total is None:
            spinner = Spinner("dots")
            spinner.start_time = step.started
            table.add_row(spinner.render(time.monotonic()), text)
        else:
            table.add_row(ProgressBar(total=step.total, completed=step.completed, width=20), text)
    return table


_display = _Display(is_on=False, may_animate=True)


def _start_afresh() -> None:
    """Give a forked child its own display. It has no thread, and must not draw over its parent."""
    global _display
    _display = _Display(is_on=_display.is_on, may_animate=False)


os.register_at_fork(after_in_child=_start_afresh)


@contextlib.contextmanager
def shown() -> Iterator[None]:
    """Show slow steps on stderr while the block runs."""
    was_on = _display.is_on
    _display.is_on = True
    _display.last_output = time.monotonic()
    try:
        yield
    finally:
        _display.is_on = was_on


def is_shown() -> bool:
    """Return whether tfpatch may write on stderr, which as a library it may not."""
    return _display.is_on


@contextlib.contextmanager
def step(description: str, total: int | None = None) -> Iterator[Step]:
    """Show `description` while the block runs, if it runs for long."""
    current = Step(description=description, total=total)
    display = _display
    display.add(current)
    try:
        yield current
    finally:
        display.remove(current)


@contextlib.contextmanager
def paused() -> Iterator[None]:
    """Take the display off the terminal while the block writes there."""
    with _display.lock:
        _display.erase()
        yield
        _display.last_output = time.monotonic()
