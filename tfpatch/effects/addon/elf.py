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


def portable_copy(library: Path, *, search_path: str) -> bytes:
    """Return the library with only this search path, and with no folder in the names it needs."""
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(scratch, library.name)
        shutil.copyfile(library, copy)
        for name in needed(copy):
            if "/" in name:
                _patchelf(copy, "--replace-needed", name, posixpath.basename(name))
        # Setting a path also blanks the old one, which removing it would leave in the file.
        # Unlike a RUNPATH, an RPATH serves the needs of the needed libraries too.
        _patchelf(copy, "--force-rpath", "--set-rpath", search_path)
        if not search_path:
            _patchelf(copy, "--remove-rpath")
        return copy.read_bytes()


def _patchelf(library: Path, *arguments: str) -> str:
    """Run patchelf on a library, and return what it prints."""
    patchelf = subprocess.run([_find_patchelf(), *arguments, library], capture_output=True)
    if patchelf.returncode:
        problems = os.fsdecode(patchelf.stderr).splitlines()
        raise EnvironmentFault(f"patchelf failed on {library.name}", problems=problems)
    return os.fsdecode(patchelf.stdout)


def _find_patchelf() -> str:
    """Find the program that the patchelf package installed. Under pipx it is not on PATH."""
    for file in importlib.metadata.files("patchelf") or []:
        if file.name == "patchelf":
            return str(file.locate())
    raise EnvironmentFault("the patchelf package lacks its program", hint="Install it again.")
