"""The folder for what tfpatch installs and builds. All of it can be deleted at any time."""

import hashlib
import math
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs

from tfpatch.checkout.access import locked

Say = Callable[[str], None]


def folder(*parts: str) -> Path:
    top = os.environ.get("TFPATCH_CACHE") or platformdirs.user_cache_dir("tfpatch")
    path = Path(top).resolve().joinpath(*parts)
    path.mkdir(parents=True, exist_ok=True)
    return path


@contextmanager
def reserved(say: Say, *parts: str) -> Iterator[Path]:
    """A folder that no other tfpatch uses meanwhile."""
    with locked(path := folder(*parts), say, patience=math.inf):
        yield path


def key(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]
