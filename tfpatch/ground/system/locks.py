"""One tfpatch at a time in a folder."""

import fcntl
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from tfpatch.ground.system import progress
from tfpatch.ground.system.errors import EnvironmentFault

_PATIENCE_SECONDS = 10


@contextmanager
def locked(
    folder: Path, say: Callable[[str], None], patience: float = _PATIENCE_SECONDS
) -> Iterator[None]:
    """Locks the folder itself: there is no file to leave behind, and a dead process holds nothing."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        deadline = time.monotonic() + patience
        if not _try_lock(descriptor):
            say(f"waiting for another tfpatch that is using {folder}")
            with progress.step("waiting for another tfpatch"):
                while not _try_lock(descriptor):
                    if time.monotonic() > deadline:
                        hint = "Run this again when it ends."
                        raise EnvironmentFault(f"another tfpatch is using {folder}", hint=hint)
                    time.sleep(0.05)
        yield
    finally:
        os.close(descriptor)


def _try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
