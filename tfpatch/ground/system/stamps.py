"""TRANSITION: use records.Record."""

import contextlib
import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from tfpatch.ground.system.version import __version__


def _stamp(path: str) -> int:
    """The time of the last change, which unlike the modification time cannot be set back."""
    try:
        return os.stat(path).st_ctime_ns
    except (OSError, ValueError):
        return 0


def save(record: Path, value: Any, paths: Iterable[str], unless_after: int | None = None) -> None:
    """What changed after the work began may not have been seen, so then nothing is saved."""
    stamps = {path: _stamp(path) for path in paths}
    if unless_after is None or max(stamps.values()) < unless_after:
        with contextlib.suppress(OSError):  # it only saves time
            record.write_text(json.dumps([__version__, value, stamps]))


def load(record: Path) -> Any:
    """None unless it still holds."""
    try:
        version, value, stamps = json.loads(record.read_bytes())
        return (
            value
            if version == __version__ and list(map(_stamp, stamps)) == list(stamps.values())
            else None
        )
    except (OSError, ValueError, TypeError, AttributeError):
        return None
