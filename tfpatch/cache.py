"""The folder for what tfpatch installs and builds. All of it comes back on demand."""

import hashlib
import math
import os
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import platformdirs

from tfpatch.locks import locked

Say = Callable[[str], None]
PARTS = {
    "wheels": "TensorFlow's pip packages",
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
    files = (os.lstat(f"{parent}/{name}") for parent, _, names in os.walk(folder() / part) for name in names)
    return sum({file.st_ino: file.st_size for file in files}.values())


def clear(part: str, say: Say) -> None:
    """Waits for whoever is using an entry."""
    for entry in folder(part).iterdir():
        if entry.is_symlink() or not entry.is_dir():
            entry.unlink()
            continue
        with locked(entry, say, patience=math.inf):
            for parent, _, _ in os.walk(entry):
                os.chmod(parent, 0o700)  # Bazel's outputs are read-only
            shutil.rmtree(entry)
