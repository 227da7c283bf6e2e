"""Finding Python interpreters on this machine, whatever packages they have."""

import os
import shutil
import subprocess

import uv

from tfpatch.effects.wheel import conda
from tfpatch.ground.system.errors import BadInput
from tfpatch.ground.system.say import Say

_HAS_HEADERS_SCRIPT = """
import os, sys, sysconfig
sys.exit(not os.path.exists(os.path.join(sysconfig.get_paths()["include"], "Python.h")))
"""


def locate(name: str) -> str:
    """Return the absolute path of the Python that a user named, by its path or as a command."""
    path = shutil.which(name)
    if not path:
        raise BadInput(f"{name} is not a Python that can be run")
    return os.path.abspath(path)  # not resolved: a virtual environment's Python is a symlink


def find_or_install(version: str, say: Say, *, with_headers: bool = False) -> str:
    """Find a Python of this version on the machine, or else install conda-forge's.

    `with_headers` asks for one that has Python.h, which distributions ship apart.
    """
    # uv's own downloads come from GitHub, which a machine behind a package mirror cannot reach.
    search = ["python", "find", "--system", "--no-project", "--no-python-downloads", version]
    process = subprocess.run([uv.find_uv_bin(), *search], capture_output=True, text=True)
    if process.returncode == 0:
        python = process.stdout.strip()
        if not with_headers or passes(python, _HAS_HEADERS_SCRIPT):
            return python
    return str(conda.program("python", version, say))


def passes(python: str, script: str) -> bool:
    """Return whether a script exits with 0 in this Python."""
    process = subprocess.run([python, "-c", script], capture_output=True)
    return process.returncode == 0
