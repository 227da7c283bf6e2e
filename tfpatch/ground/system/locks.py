"""Keeping two tfpatch processes from using one folder at the same time."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tfpatch.ground.system import progress
from tfpatch.ground.system.errors import EnvironmentFault
from tfpatch.ground.system.say import Say

_PATIENCE_SECONDS = 10
_SECONDS_BETWEEN_TRIES = 0.05


@contextmanager
def locked(folder: Path, say: Say, patience: float = _PATIENCE_SECONDS) -> Iterator[None]:
    """Hold a folder's lock while the block runs. Wait up to `patience` seconds to get it.

    The lock is on the folder itself: no file is left behind, and a dead process holds nothing.
    """
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        if not _try_lock(descriptor):
            say(f"waiting for another tfpatch that is using {folder}")
            _wait_for_lock(descriptor, folder, patience)
        yield
    finally:
        # Closing is not enough: a process that was forked meanwhile has a copy of the descriptor.
        fcntl.flock(descriptor, fcntl.LOCK_UN)
        os.close(descriptor)


def _wait_for_lock(descriptor: int, folder: Path, patience: float) -> None:
    deadline = time.monotonic() + patience
    with progress.step("waiting for another tfpatch"):
        while not _try_lock(descriptor):
            if time.monotonic() > deadline:
                raise EnvironmentFault(
                    f"another tfpatch is using {folder}", hint="Run this again when it ends."
                )
            time.sleep(_SECONDS_BETWEEN_TRIES)


def _try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
