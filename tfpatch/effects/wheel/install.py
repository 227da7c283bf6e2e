"""Pythons in the cache: one with a release's wheel, or one with what its full build needs."""

import platform
import shutil
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import uv
from packaging.version import Version

from tfpatch.effects.wheel import conda
from tfpatch.ground.system import cache, machine, progress
from tfpatch.ground.system.errors import BadInput, EnvironmentFault


@dataclass(frozen=True)
class _Needs:
    since: Version
    python: str  # one that these releases have wheels for
    pins: tuple[str, ...]  # what they need in order to import today


_NEEDS = (
    _Needs(Version("2.12.dev0"), "3.11", ()),
    _Needs(Version("2.5.dev0"), "3.9", ("numpy<1.24", "protobuf<3.21")),
    _Needs(Version("2.2.dev0"), "3.8", ("numpy<1.24", "protobuf<3.21")),
    _Needs(Version("0"), "3.7", ("protobuf<3.21",)),
)
# What a build and its tests import, beyond the wheel's own requirements.
_BUILD_TOOLS = ("mock", "packaging", "portpicker", "requests", "scipy", "setuptools", "wheel")
# numpy 1.19 changed the type of a ufunc, and earlier releases do not compile against it.
_FIRST_FOR_NUMPY_1_19 = Version("2.4.dev0")
_HAS_HEADERS = """
import os, sys, sysconfig
sys.exit(not os.path.exists(os.path.join(sysconfig.get_paths()["include"], "Python.h")))
"""


def parse_release(text: str) -> Version:
    try:
        return Version(text)
    except ValueError:
        raise BadInput(f"{text!r} is not a TensorFlow version such as 2.16.1") from None


def _needs(release: Version) -> _Needs:
    return next(needs for needs in _NEEDS if release >= needs.since)


def usual_python(release: Version) -> str:
    """Name the version of Python that a release gets unless another is asked for."""
    return _needs(release).python


def python_with(release: Version, say: cache.Say, python_version: str | None = None) -> Path:
    """Get an interpreter that has this release. `2.16` means the latest 2.16.x."""
    machine.require_linux("compiling against TensorFlow's wheel")
    needs = _needs(release)
    python_version = python_version or needs.python
    name = str(release) if python_version == needs.python else f"{release}-python{python_version}"
    requirement = _requirement(release)

    def fill(python: Path) -> None:
        base = interpreter(python_version, say)
        say(f"installing {requirement} into {python.parents[2]} (once; about 1.5 GB)")
        _uv(requirement, "venv", "--python", base, str(python.parents[1]))
        # Without bytecode, every import of TensorFlow takes three times as long.
        install = ["pip", "install", "--compile-bytecode", "--python", str(python)]
        _uv(requirement, *install, requirement, *needs.pins)

    return _environment("wheels", name, fill, say)


def python_to_build(release: Version, python_version: str, say: cache.Say) -> Path:
    """Get an interpreter with all that this release needs in order to build and run its tests.

    It lacks TensorFlow itself, or a test might import that in place of what was built.
    """
    minor = Version(f"{release.major}.{release.minor}")
    requirement = _requirement(minor)
    wanted = [requirement, *_needs(release).pins, *_BUILD_TOOLS]
    if release < _FIRST_FOR_NUMPY_1_19:
        wanted.append("numpy<1.19")
    what = f"the packages that TensorFlow {minor} needs"

    def fill(python: Path) -> None:
        base = interpreter(python_version, say)
        if subprocess.run([base, "-c", _HAS_HEADERS], capture_output=True).returncode:
            base = str(conda.program("python", python_version, say))
        say(f"installing {what} into {python.parents[2]} (once)")
        _uv(what, "venv", "--python", base, str(python.parents[1]))
        target = ["--python", str(python)]
        without_itself = f"--no-emit-package={requirement.partition('=')[0]}"
        resolved = _uv(
            what, "pip", "compile", *target, without_itself, "-", stdin="\n".join(wanted)
        )
        _uv(what, "pip", "install", *target, "--no-deps", "--requirement=-", stdin=resolved)

    return _environment("pythons", f"{minor}-python{python_version}", fill, say)


def _environment(part: str, name: str, fill: Callable[[Path], None], say: cache.Say) -> Path:
    """Return the Python of a virtual environment in the cache, which `fill` makes on first use."""
    with cache.reserved(say, part, name) as place:
        python = place / "venv/bin/python"
        if not ((place / "complete").exists() and python.exists()):
            (place / "complete").unlink(missing_ok=True)
            shutil.rmtree(place / "venv", ignore_errors=True)
            fill(python)
            (place / "complete").touch()
        return python


def _requirement(release: Version) -> str:
    is_linux_on_x86 = sys.platform == "linux" and platform.machine() == "x86_64"
    package = "tensorflow-cpu" if is_linux_on_x86 and release >= Version("2.1") else "tensorflow"
    if len(release.release) < 3:
        return f"{package}=={release}.*"
    return f"{package}=={release}"


def interpreter(version: str, say: cache.Say) -> str:
    """Find a bare Python of this version on the machine, or else install conda-forge's."""
    search = ["python", "find", "--system", "--no-project", "--no-python-downloads", version]
    done = subprocess.run([uv.find_uv_bin(), *search], capture_output=True, text=True)
    if done.returncode:
        return str(conda.program("python", version, say))
    return done.stdout.strip()


def _uv(what: str, *arguments: str, stdin: str = "") -> str:
    with progress.step(f"installing {what}"):
        done = subprocess.run(
            [uv.find_uv_bin(), *arguments],
            input=stdin,
            capture_output=True,
            text=True,
            cwd=cache.folder(),
        )
    if done.returncode:
        raise EnvironmentFault(
            f"cannot install {what}",
            problems=done.stderr.strip().splitlines()[-6:],
            hint="Name a Python that is ready with --python, or another release with --wheel.",
        )
    return done.stdout
