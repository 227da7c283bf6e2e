"""Installing programs from conda-forge into the cache, on a machine that has no conda."""

import shutil
import subprocess
import sys
from pathlib import Path

from tfpatch.ground.system import cache, progress
from tfpatch.ground.system.errors import EnvironmentFault
from tfpatch.ground.system.say import Say

# This runs in a child, because the solver's threads can crash an interpreter that is shutting down.
_INSTALL_SCRIPT = """
import asyncio, os, sys, rattler

async def main(prefix, *specs):
    machine = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], specs, virtual_packages=machine)
    await rattler.install(records, prefix, show_progress=False)

asyncio.run(main(*sys.argv[1:]))
os._exit(0)
"""


def program(name: str, version: str, say: Say) -> Path:
    """Return the program that has the same name as its package, and install it on first use."""
    with cache.reserved(say, "programs", f"{name}-{version}") as folder:
        prefix = folder / "prefix"
        mark = folder / "complete"  # without it, an installation was interrupted
        if not mark.exists():
            say(f"installing {name} {version} from conda-forge into {prefix}")
            shutil.rmtree(prefix, ignore_errors=True)
            _install(name, version, prefix)
            mark.touch()
        return prefix / "bin" / name


def _install(name: str, version: str, prefix: Path) -> None:
    """Make a conda environment at `prefix`, with one package and its dependencies."""
    with progress.step(f"installing {name} {version}"):
        process = subprocess.run(
            [sys.executable, "-c", _INSTALL_SCRIPT, str(prefix), f"{name}={version}"],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
        )
    if process.returncode != 0:
        problems = process.stderr.splitlines()[-3:]
        raise EnvironmentFault(f"cannot install {name} {version}", problems=problems)
