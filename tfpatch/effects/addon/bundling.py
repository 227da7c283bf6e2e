"""Making a library fit to leave this machine, with the libraries that it links."""

import os
import posixpath
import re
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tfpatch.effects.addon import elf, linking
from tfpatch.effects.wheel.probe import Wheel
from tfpatch.ground.system import machine

# The C and C++ runtime. Whatever can import TensorFlow has these.
_RUNTIME = re.compile(r"(lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+)|ld-linux[-\w]*)\.so(\.\d+)*")
_SYSTEM_FOLDERS = ("/lib/", "/lib64/", "/usr/lib/", "/usr/lib64/")
# `NAME => PATH (ADDRESS)`, or only `PATH (ADDRESS)` for a library that is named by its path.
_LDD_LINE = re.compile(r"^\t(?:(?P<name>.+?) => )?(?P<path>.+) \(0x[0-9a-f]+\)$", re.MULTILINE)
_SHARED_LIBRARY = re.compile(r"\.so(\.\d+)*$")


@dataclass(kw_only=True)
class Bundle:
    """The ops' library as it is shipped, and what becomes of each library that it links."""

    library: bytes
    # Those that are shipped too, by the names that the loader asks for.
    bundled: dict[str, bytes] = field(default_factory=dict)
    # Where each of those was copied from.
    originals: dict[str, str] = field(default_factory=dict)
    # Those of the system, which the package's users must install.
    needs: list[str] = field(default_factory=list)
    # Those that the loader cannot find.
    missing: list[str] = field(default_factory=list)


def gather(library: Path, wheel: Wheel, *, linkopts: Sequence[str]) -> Bundle:
    """Gather the libraries that this one links, at any depth, and take build folders out of all."""
    queue = elf.needed(library)
    search_path = linking.package_search_path(wheel)
    bundle = Bundle(library=elf.portable_copy(library, search_path=search_path))
    locations = _ask_loader(library, linkopts)
    # TensorFlow's own libraries are taken for granted.
    settled = {os.path.basename(path) for path in wheel.libraries}

    for needed in queue:  # which grows
        name = posixpath.basename(needed)
        if name in settled or _RUNTIME.fullmatch(name):
            continue
        settled.add(name)
        location = locations.get(needed)
        if location is None:
            bundle.missing.append(name)
        elif os.path.realpath(location).startswith(_SYSTEM_FOLDERS):
            bundle.needs.append(name)
        else:
            queue += elf.needed(Path(location))
            # It needs no search path of its own: that of the ops' library serves it too.
            bundle.bundled[name] = elf.portable_copy(Path(location), search_path="")
            bundle.originals[name] = location
    return bundle


def _ask_loader(library: Path, linkopts: Sequence[str]) -> dict[str, str]:
    """Ask the loader where each linked library is. It also gets the folders that the linker had."""
    folders = os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep)
    folders += _linker_folders(linkopts)
    environment = machine.environment()
    # An empty entry would stand for the current folder.
    environment["LD_LIBRARY_PATH"] = os.pathsep.join(filter(None, folders))
    ldd = subprocess.run(["ldd", str(library)], capture_output=True, env=environment)

    locations = {}
    for line in _LDD_LINE.finditer(os.fsdecode(ldd.stdout)):
        name = line["name"] or line["path"]
        locations[name] = line["path"]
    return locations


def _linker_folders(linkopts: Sequence[str]) -> list[str]:
    """List the folders in which the user's settings had the linker look for libraries."""
    folders = []
    flags = iter([*machine.flags("LDFLAGS"), *linkopts])
    for flag in flags:
        if flag == "-L":
            folders.append(next(flags, ""))
        elif flag.startswith("-L"):
            folders.append(flag.removeprefix("-L"))
        elif _SHARED_LIBRARY.search(flag) and os.path.isfile(flag):
            folders.append(os.path.dirname(os.path.abspath(flag)))
    return folders + os.environ.get("LIBRARY_PATH", "").split(os.pathsep)
