"""The folder for what tfpatch installs and builds. All of it comes back on demand."""

import hashlib
import math
import os
import re
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import platformdirs

from tfpatch.ground.system.locks import locked

Say = Callable[[str], None]
PARTS = {
    "wheels": "TensorFlow's pip packages",
    "pythons": "Pythons with what a full build needs",
    "probes": "what each one needs from a compiler",
    "programs": "Pythons and Bazels from conda-forge",
    "precompiled": "precompiled headers",
    "objects": "compiled files",
    "addons": "libraries and logs of try and package",
    "cuda": "links to CUDA's headers",
    "prebuilt": "Bazel's workspaces and outputs for --prebuilt",
    "matrix": "trees that the matrix builds in",
    "demo": "the sample tree",
    "releases": "checkouts of pinned releases",
}


_MARK = ".made-by-tfpatch"
_KEY = re.compile(r"[0-9a-f]{16}(\.json)?")


def folder(*parts: str) -> Path:
    """Make a folder in the cache: the top, one of its parts, or an entry of a part."""
    top = os.environ.get("TFPATCH_CACHE") or platformdirs.user_cache_dir("tfpatch")
    path = Path(top).resolve().joinpath(*parts)
    is_new = not path.exists()
    path.mkdir(parents=True, exist_ok=True)
    if is_new and len(parts) == 2 and not _KEY.fullmatch(path.name):
        (path / _MARK).touch()
    return path


def _is_ours(entry: Path) -> bool:
    """Whether tfpatch made this entry. TFPATCH_CACHE can name a folder that holds other things."""
    if entry.is_symlink():
        return False
    if _KEY.fullmatch(entry.name) or (entry / _MARK).exists():
        return True
    # The first release left no mark, but what it installed has this shape.
    names = {child.name for child in entry.iterdir()} if entry.is_dir() else set()
    return any(
        names == {"complete", name} for name in ("venv", "prefix", "tensorflow", "repository.git")
    )


def _entries(part: str) -> list[Path]:
    place = folder() / part
    return sorted(place.iterdir()) if place.is_dir() else []


@contextmanager
def reserved(say: Say, *parts: str) -> Iterator[Path]:
    """A folder that no other tfpatch uses meanwhile."""
    with locked(path := folder(*parts), say, patience=math.inf):
        yield path


def key(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def mirror(folder: Path, wanted: Mapping[str, bytes | Path]) -> None:
    """Make a folder hold exactly these files and links, touching only what differs."""
    for parent, folders, names in os.walk(folder):
        for path in (Path(parent, name) for name in [*names, *folders]):
            entry = wanted.get(path.relative_to(folder).as_posix())
            if path.is_symlink():
                if path.readlink() != entry:
                    path.unlink()
            elif path.is_file():
                if path.read_bytes() != entry:
                    path.unlink()
            elif entry is not None:
                shutil.rmtree(path)
    for name, entry in wanted.items():
        path = folder / name
        if not os.path.lexists(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.symlink_to(entry) if isinstance(entry, Path) else path.write_bytes(entry)


def size(part: str) -> int:
    """Add up the bytes of what tfpatch keeps in a part, counting hard links once."""
    sizes = {}
    for entry in filter(_is_ours, _entries(part)):
        paths = [f"{parent}/{name}" for parent, _, names in os.walk(entry) for name in names]
        for path in paths if entry.is_dir() else [str(entry)]:
            status = os.lstat(path)
            sizes[status.st_ino] = status.st_size
    return sum(sizes.values())


def clear(part: str, say: Say) -> None:
    """Delete what tfpatch keeps in a part, waiting for whoever is using an entry."""
    for entry in _entries(part):
        if not _is_ours(entry):
            say(f"keeping {entry}, which has no mark of tfpatch's")
        elif not entry.is_dir():
            entry.unlink()
        else:
            with locked(entry, say, patience=math.inf):
                for parent, _, _ in os.walk(entry):
                    os.chmod(parent, 0o700)  # Bazel's outputs are read-only
                shutil.rmtree(entry)
