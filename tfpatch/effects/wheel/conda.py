"""Installing programs and libraries from conda-forge into the cache, with no need of conda."""

import shutil
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

from tfpatch.ground.system import cache, progress
from tfpatch.ground.system.errors import EnvironmentFault
from tfpatch.ground.system.say import Say

# This runs in a child, because the solver's threads can crash an interpreter that is shutting down.
_INSTALL_SCRIPT = """
import asyncio, os, sys, rattler

async def main(prefix, extent, *specs):
    machine = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], specs, virtual_packages=machine)
    if extent == "alone":
        names = [spec.partition("=")[0] for spec in specs]
        records = [record for record in records if record.name.normalized in names]
    await rattler.install(records, prefix, show_progress=False)

asyncio.run(main(*sys.argv[1:]))
os._exit(0)
"""


def program(name: str, version: str, say: Say, *, package: str = "") -> Path:
    """Return a program, and install it on first use. By default its package has its name."""
    return _prefix_with({package or name: version}, say, with_dependencies=True) / "bin" / name


def libraries(versions: Mapping[str, str], say: Say) -> Path:
    """Return the prefix that holds these packages, and install them on first use.

    Their dependencies are left out, so they use the machine's C++ runtime, as TensorFlow does.
    """
    return _prefix_with(versions, say, with_dependencies=False)


def _prefix_with(versions: Mapping[str, str], say: Say, *, with_dependencies: bool) -> Path:
    entry = "-".join(f"{name}-{version}" for name, version in versions.items())
    with cache.reserved(say, "programs", entry) as folder:
        prefix = folder / "prefix"
        mark = folder / "complete"  # without it, an installation was interrupted
        if not mark.exists():
            say(f"installing {_in_words(versions)} from conda-forge into {prefix}")
            shutil.rmtree(prefix, ignore_errors=True)
            _install(versions, prefix, with_dependencies=with_dependencies)
            mark.touch()
        return prefix


def _install(versions: Mapping[str, str], prefix: Path, *, with_dependencies: bool) -> None:
    """Make a conda environment at `prefix`, with these packages."""
    extent = "whole" if with_dependencies else "alone"
    specs = [f"{name}={version}" for name, version in versions.items()]
    with progress.step(f"installing {_in_words(versions)}"):
        process = subprocess.run(
            [sys.executable, "-c", _INSTALL_SCRIPT, str(prefix), extent, *specs],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
        )
    if process.returncode != 0:
        problems = process.stderr.splitlines()[-3:]
        raise EnvironmentFault(f"cannot install {_in_words(versions)}", problems=problems)


def _in_words(versions: Mapping[str, str]) -> str:
    return " and ".join(f"{name} {version}" for name, version in versions.items())
