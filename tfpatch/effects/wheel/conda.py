"""Programs from conda-forge, with no conda installed."""

import shutil
import subprocess
import sys
from pathlib import Path

from tfpatch.ground.system import cache, progress
from tfpatch.ground.system.errors import EnvironmentFault

# In a child, because the solver's threads can crash an interpreter that is shutting down.
_INSTALL = """
import asyncio, os, sys, rattler

async def main(prefix, *specs):
    records = await rattler.solve(["conda-forge"], specs, virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, prefix, show_progress=False)

asyncio.run(main(*sys.argv[1:]))
os._exit(0)
"""


def program(name: str, version: str, say: cache.Say) -> Path:
    """The program of this package, installed on first use."""
    with cache.reserved(say, "programs", f"{name}-{version}") as place:
        prefix = place / "prefix"
        if not (place / "complete").exists():
            say(f"installing {name} {version} from conda-forge into {prefix}")
            shutil.rmtree(prefix, ignore_errors=True)
            command = [sys.executable, "-c", _INSTALL, str(prefix), f"{name}={version}"]
            with progress.step(f"installing {name} {version}"):
                done = subprocess.run(
                    command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
                )
            if done.returncode:
                raise EnvironmentFault(
                    f"cannot install {name} {version}", problems=done.stderr.splitlines()[-3:]
                )
            (place / "complete").touch()
        return prefix / "bin" / name
