"""Linking the sets' objects into one shared library that TensorFlow can load."""

import os
from collections.abc import Sequence
from pathlib import Path

from tfpatch.effects.addon import toolchain
from tfpatch.effects.addon.settings import BUNDLED_FOLDER, Settings
from tfpatch.effects.addon.toolchain import ADDON_CODE
from tfpatch.effects.results.logs import TAIL_LINES
from tfpatch.effects.wheel.probe import Wheel
from tfpatch.ground.system import machine, progress
from tfpatch.ground.system.records import Record
from tfpatch.ground.system.say import Say

_LIBRARY = "tfpatch_ops.so"


class LinkFailure(Exception):
    """The sets' objects do not link. Its text is the problem to report."""


def flags(wheel: Wheel, settings: Settings, say: Say) -> list[str]:
    """Return the flags that link a library against this wheel."""
    link_flags = [
        *settings.toolchain.linker_flags,
        # The stand-ins below define nothing, so the linker would drop them as unused.
        "-Wl,--no-as-needed",
        # Without a name of its own, gold may record the path that it writes to.
        f"-Wl,-soname,{_LIBRARY}",
    ]
    for library in wheel.libraries:
        stand_in = _empty_library(os.path.basename(library), settings, say)
        link_flags.append(str(stand_in))

    if settings.optimised:
        search_path = package_search_path(wheel)
    else:
        search_path = _as_search_path([os.path.dirname(path) for path in wheel.libraries])
    # Unlike -Wl, -Xlinker does not split a path at its commas.
    return [*link_flags, "-Xlinker", f"-rpath={search_path}", *machine.flags("LDFLAGS")]


def link(
    objects: Sequence[Path],
    link_flags: Sequence[str],
    *,
    linkopts: Sequence[str],
    settings: Settings,
    place: Path,
) -> Path:
    """Link a library into `place`, unless the one there still holds. Raises LinkFailure.

    `linkopts` are the sets' own flags.
    """
    library = place / _LIBRARY
    command = [*settings.toolchain.command, "-shared", *map(str, objects), *link_flags, *linkopts]
    record = Record(place / "library.json", key=(settings.toolchain, command), code=ADDON_CODE)
    if record.load() and library.exists():
        return library

    inputs = record.begin()
    if settings.optimised:
        _run_linker([*command, "-Wl,--strip-debug"], output=stripped(library))
    _run_linker(command, output=library)
    # Which files the linker read for a user's flags is not known, so then it links each time.
    if not linkopts and not machine.flags("LDFLAGS"):
        inputs.add([settings.toolchain.program, *objects])
        record.save(None, inputs)
    return library


def stripped(library: Path) -> Path:
    """Return an optimised library's twin, which has the same addresses and no line numbers.

    The twin is shipped, and the library itself explains a crash in it.
    """
    return library.with_suffix(".stripped.so")


def package_search_path(wheel: Wheel) -> str:
    """Say where a package's library finds others. It lies beside TensorFlow, wherever that is."""
    site_packages = Path(wheel.includes[0]).parents[1]
    folders = [f"$ORIGIN/{BUNDLED_FOLDER}"]
    for library in wheel.libraries:
        folder = os.path.relpath(os.path.dirname(library), site_packages)
        folders.append(f"$ORIGIN/../{folder}")
    return _as_search_path(folders)


def _as_search_path(folders: Sequence[str]) -> str:
    return ":".join(dict.fromkeys(folders))


def _empty_library(name: str, settings: Settings, say: Say) -> Path:
    """Make an empty library to link in place of TensorFlow's. The loader finds the symbols.

    Reading the real ones takes a linker up to four seconds, and lld refuses those of 1.15.
    """
    arguments = ["-nostdlib", "-x", "c++", os.devnull, f"-Wl,-soname,{name}"]
    return settings.toolchain.small_library(name, arguments, failure="cannot link", say=say)


def _run_linker(command: Sequence[str], *, output: Path) -> None:
    # Renaming leaves the old file whole for a process that still has it loaded.
    unfinished = output.with_name("linking")
    with progress.step("linking"):
        linker = toolchain.run([*command, "-o", str(unfinished)])
    if linker.returncode:
        errors = linker.stderr.splitlines()[:TAIL_LINES]
        raise LinkFailure("\n".join(["the library did not link", *errors]))
    unfinished.rename(output)
