"""Reading and changing what a shared library asks of the loader, with patchelf."""

import importlib.metadata
import os
import posixpath
import shutil
import subprocess
import tempfile
from pathlib import Path

from tfpatch.ground.system.errors import EnvironmentFault


def needed(library: Path) -> list[str]:
    """List the libraries that this one links. One that has no soname is named by its path."""
    return _patchelf(library, "--print-needed").splitlines()


def portable_copy(library: Path, search_path: str) -> bytes:
    """Return the library with only this search path, and with no folder in the names it needs."""
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(shutil.copyfile(library, Path(scratch, library.name)))
        for path in needed(copy):
            if "/" in path:
                _patchelf(copy, "--replace-needed", path, posixpath.basename(path))
        # Setting a path also blanks the old one. Unlike a RUNPATH, an RPATH serves the needs of
        # the needed libraries too.
        _patchelf(copy, "--force-rpath", "--set-rpath", search_path)
        if not search_path:
            _patchelf(copy, "--remove-rpath")
        return copy.read_bytes()


def _patchelf(library: Path, *arguments: str) -> str:
    # The package's program need not be on PATH, as under pipx.
    files = importlib.metadata.files("patchelf") or []
    program = next(file.locate() for file in files if file.name == "patchelf")
    done = subprocess.run([str(program), *arguments, library], capture_output=True)
    if done.returncode:
        problems = os.fsdecode(done.stderr).splitlines()
        raise EnvironmentFault(f"patchelf failed on {library.name}", problems=problems)
    return os.fsdecode(done.stdout)
