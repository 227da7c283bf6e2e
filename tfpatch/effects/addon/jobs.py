"""One fork of the worker: what it is asked, the files that it writes, and how it ended."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tfpatch.effects.addon import crashes
from tfpatch.effects.addon.worker import Ending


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


def read_output(file: Path) -> str:
    """Read a job's file. One that it never wrote counts as empty."""
    if not file.exists():
        return ""
    return file.read_text(encoding="utf-8", errors="replace")


def cause_of_ending(ending: Ending, *, timeout: int) -> str:
    """Name what ended a job before it had written its report."""
    if ending.status < 0:
        return crashes.cause(-ending.status, timeout=timeout)
    return "an error" if ending.status else "a call of exit()"
