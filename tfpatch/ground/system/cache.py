"""The folder for what tfpatch installs and builds. All of it comes back on demand.

The folder has one subfolder for each of `PARTS`, and those hold the entries. Clearing a part
deletes only entries that tfpatch made. `records` decides whether a result in an entry still holds.
"""

import hashlib
import math
import os
import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import platformdirs

from tfpatch.ground.system.locks import locked
from tfpatch.ground.system.say import Say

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
    "checks": "findings of the check before Bazel",
    "matrix": "trees that the matrix builds in",
    "demo": "the sample tree",
    "releases": "checkouts of pinned releases",
}

_MARK = ".made-by-tfpatch"
# A folder or a record that is named by `key`, or a record that was being written.
_NAMED_BY_KEY = re.compile(r"[0-9a-f]{16}(\.json(\.\w+\.tmp)?)?")
# The first release left no mark. Its entries hold a file named "complete" and one of these.
_FIRST_RELEASES_CONTENTS = ("venv", "prefix", "tensorflow", "repository.git")


def folder(*parts: str) -> Path:
    """Make and return a folder of the cache: the top, one of its parts, or an entry of a part."""
    top = os.environ.get("TFPATCH_CACHE") or platformdirs.user_cache_dir("tfpatch")
    path = Path(top).resolve().joinpath(*parts)
    is_new_entry = len(parts) == 2 and not path.exists()
    path.mkdir(parents=True, exist_ok=True)
    if is_new_entry and not _NAMED_BY_KEY.fullmatch(path.name):
        (path / _MARK).touch()
    return path


@contextmanager
def reserved(say: Say, *parts: str) -> Iterator[Path]:
    """Yield a folder of the cache that no other tfpatch uses while the block runs."""
    path = folder(*parts)
    with locked(path, say, patience=math.inf):
        yield path


def key(*parts: object) -> str:
    """Return a name for an entry, which differs whenever the `repr` of the parts does."""
    digest = hashlib.sha256(repr(parts).encode())
    return digest.hexdigest()[:16]


def mirror(folder: Path, wanted: Mapping[str, bytes | Path]) -> None:
    """Make a folder hold exactly these files and links, touching only what differs.

    Each key is a relative path. Its value is a file's contents, or a link's target.
    """
    _remove_unwanted(folder, wanted)
    for name, contents in wanted.items():
        path = folder / name
        if os.path.lexists(path):
            continue
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(contents, Path):
            path.symlink_to(contents)
        else:
            path.write_bytes(contents)


def _remove_unwanted(folder: Path, wanted: Mapping[str, bytes | Path]) -> None:
    for parent, subfolders, names in os.walk(folder):
        for name in [*names, *subfolders]:
            path = Path(parent, name)
            contents = wanted.get(path.relative_to(folder).as_posix())
            if path.is_symlink():
                if path.readlink() != contents:
                    path.unlink()
            elif path.is_file():
                if path.read_bytes() != contents:
                    path.unlink()
            elif contents is not None:  # a folder stands where a file or a link should
                shutil.rmtree(path)


def size(part: str) -> int:
    """Add up the bytes of what tfpatch keeps in a part, counting hard links once."""
    sizes_by_inode = {}
    for entry in _entries(part):
        if not _is_ours(entry):
            continue
        for path in _files_in(entry):
            status = os.lstat(path)
            sizes_by_inode[status.st_ino] = status.st_size
    return sum(sizes_by_inode.values())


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


def _entries(part: str) -> list[Path]:
    part_folder = folder() / part
    if not part_folder.is_dir():
        return []
    return sorted(part_folder.iterdir())


def _files_in(entry: Path) -> Iterator[str]:
    if not entry.is_dir():
        yield str(entry)
    for parent, _, names in os.walk(entry):
        for name in names:
            yield os.path.join(parent, name)


def _is_ours(entry: Path) -> bool:
    """Return whether tfpatch made this entry. TFPATCH_CACHE can name a folder with other things."""
    if entry.is_symlink():
        return False
    if _NAMED_BY_KEY.fullmatch(entry.name) or (entry / _MARK).exists():
        return True
    if not entry.is_dir():
        return False
    names = set(os.listdir(entry))
    return any(names == {"complete", name} for name in _FIRST_RELEASES_CONTENTS)
