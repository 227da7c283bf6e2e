"""A release's wheel, installed once into the cache with the Python and the pins that it needs."""

import platform
import shutil
import subprocess
import sys
from pathlib import Path

import uv
from packaging.version import Version

from tfpatch import cache
from tfpatch.errors import BadInput, EnvironmentFault
from tfpatch.wheel import conda

# From each release on: a Python that it has wheels for, and what it needs in order to import today.
_NEEDS = (
    ((2, 12), "3.11", ()),
    ((2, 5), "3.9", ("numpy<1.24", "protobuf<3.21")),
    ((2, 2), "3.8", ("numpy<1.24", "protobuf<3.21")),
    ((0, 0), "3.7", ("protobuf<3.21",)),
)


def parse_release(text: str) -> Version:
    try:
        return Version(text)
    except ValueError:
        raise BadInput(f"{text!r} is not a TensorFlow version such as 2.16.1") from None


def python_with(release: Version, say: cache.Say, python_version: str | None = None) -> Path:
    """An interpreter that has this release. `2.16` means the latest 2.16.x."""
    usual, pins = next(needs[1:] for needs in _NEEDS if (release.major, release.minor) >= needs[0])
    name = str(release) if python_version in (None, usual) else f"{release}-python{python_version}"
    with cache.reserved(say, "wheels", name) as place:
        python = place / "venv/bin/python"
        if not ((place / "complete").exists() and python.exists()):
            base = interpreter(python_version or usual, say)
            requirement = _requirement(release)
            say(f"installing {requirement} into {place} (once; about 1.5 GB)")
            (place / "complete").unlink(missing_ok=True)
            shutil.rmtree(place / "venv", ignore_errors=True)
            _uv(requirement, "venv", "--python", base, str(place / "venv"))
            # Without bytecode, every import of TensorFlow takes three times as long.
            _uv(requirement, "pip", "install", "--compile-bytecode", "--python", str(python), requirement, *pins)
            (place / "complete").touch()
        return python


def _requirement(release: Version) -> str:
    has_cpu_wheel = sys.platform == "linux" and platform.machine() == "x86_64" and release >= Version("2.1")
    return f"tensorflow{'-cpu' * has_cpu_wheel}=={release}{'.*' * (len(release.release) < 3)}"


def interpreter(version: str, say: cache.Say) -> str:
    search = [uv.find_uv_bin(), "python", "find", "--system", "--no-project", "--no-python-downloads", version]
    found = subprocess.run(search, capture_output=True, text=True)
    return found.stdout.strip() if found.returncode == 0 else str(conda.program("python", version, say))


def _uv(requirement: str, *arguments: str) -> None:
    done = subprocess.run([uv.find_uv_bin(), *arguments], capture_output=True, text=True, cwd=cache.folder())
    if done.returncode:
        raise EnvironmentFault(
            f"cannot install {requirement}",
            problems=done.stderr.strip().splitlines()[-6:],
            hint="Name another release with --wheel, or a Python that has TensorFlow with --python.",
        )
