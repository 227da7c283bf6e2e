"""Making a library fit to leave this machine, with the libraries that it links."""

import os
import posixpath
import re
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

from tfpatch.effects.addon import elf, library
from tfpatch.effects.wheel.probe import Wheel
from tfpatch.ground.system import machine

# Whatever can import TensorFlow has these.
_RUNTIME = re.compile(r"(lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+)|ld-linux[-\w]*)\.so(\.\d+)*")
_SYSTEM_FOLDERS = ("/lib/", "/lib64/", "/usr/lib/", "/usr/lib64/")
_LDD_LINE = re.compile(r"^\t(?:(?P<name>.+?) => )?(?P<path>.+) \(0x[0-9a-f]+\)$", re.MULTILINE)


@dataclass
class Bundle:
    library: bytes
    bundled: dict[str, bytes] = field(default_factory=dict)  # by the names that are asked for
    originals: dict[str, str] = field(default_factory=dict)  # the path of each of those
    needs: list[str] = field(default_factory=list)  # the system's, which users must install
    missing: list[str] = field(default_factory=list)  # linked, but the loader cannot find them


def bundle(linked: Path, wheel: Wheel) -> Bundle:
    """Gather the libraries that this one links, at any depth, and take build folders out of all."""
    wanted = elf.needed(linked)
    result = Bundle(library=elf.portable_copy(linked, library.package_search_path(wheel)))
    locations = _locations(linked)
    seen = {os.path.basename(path) for path in wheel.libraries}
    for needed in wanted:  # which grows
        name = posixpath.basename(needed)
        if name in seen or _RUNTIME.fullmatch(name):
            continue
        seen.add(name)
        path = locations.get(needed)
        if path is None:
            result.missing.append(name)
        elif os.path.realpath(path).startswith(_SYSTEM_FOLDERS):
            result.needs.append(name)
        else:
            wanted += elf.needed(Path(path))
            result.bundled[name] = elf.portable_copy(Path(path), search_path="")
            result.originals[name] = path
    return result


def _locations(linked: Path) -> dict[str, str]:
    """Ask the loader where each library is. It also gets the folders that the linker had."""
    folders = [*os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep), *_linker_folders()]
    search = os.pathsep.join(filter(None, folders))
    environment = {**machine.environment(), "LD_LIBRARY_PATH": search}
    done = subprocess.run(["ldd", str(linked)], capture_output=True, env=environment)
    matches = _LDD_LINE.finditer(os.fsdecode(done.stdout))
    return {match["name"] or match["path"]: match["path"] for match in matches}


def _linker_folders() -> list[str]:
    folders = []
    words = iter(machine.flags("LDFLAGS"))
    for word in words:
        if word.startswith("-L"):
            folders.append(word.removeprefix("-L") or next(words, ""))
        elif re.search(r"\.so(\.\d+)*$", word) and os.path.isfile(word):
            folders.append(os.path.dirname(os.path.abspath(word)))
    return folders + os.environ.get("LIBRARY_PATH", "").split(os.pathsep)
