"""Virtual environments in the cache: one with a release's wheel, or with what its build needs.

Each is made on first use. One whose installation was interrupted is made again.
"""

import platform
import shutil
import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import uv
from packaging.version import Version

from tfpatch.effects.wheel import interpreters
from tfpatch.ground.system import cache, machine, progress
from tfpatch.ground.system.errors import BadInput, EnvironmentFault
from tfpatch.ground.system.say import Say


@dataclass(frozen=True, kw_only=True)
class _Needs:
    """What a run of releases needs in order to be installed today."""

    since: Version
    python: str  # a version that these releases have wheels for
    pins: tuple[str, ...] = ()  # later versions of these meet the wheels' bounds, and break them


# The newest come first.
_NEEDS = (
    _Needs(since=Version("2.23.dev0"), python="3.11"),
    _Needs(since=Version("2.18.dev0"), python="3.11", pins=("numpy<2.6",)),
    _Needs(since=Version("2.12.dev0"), python="3.11", pins=("numpy<2",)),
    _Needs(since=Version("2.5.dev0"), python="3.9", pins=("numpy<1.24", "protobuf<3.21")),
    _Needs(since=Version("2.2.dev0"), python="3.8", pins=("numpy<1.24", "protobuf<3.21")),
    _Needs(since=Version("0"), python="3.7", pins=("protobuf<3.21",)),
)
# What a build and its tests import, beyond the wheel's own requirements.
_BUILD_TOOLS = ("mock", "packaging", "portpicker", "requests", "scipy", "setuptools", "wheel")
# numpy 1.19 changed the type of a ufunc, and earlier releases do not compile against it.
_FIRST_FOR_NUMPY_1_19 = Version("2.4.dev0")
# From here on the `tensorflow` package has GPU code, and `tensorflow-cpu` is far smaller.
_FIRST_WITH_CPU_PACKAGE = Version("2.1")
_PYTHON_IN_VENV = "bin/python"
_COMPLETE = "complete"
NIGHTLY = "nightly"  # a user's word for the newest build of master
_ANY_NIGHTLY = Version("999.dev0")  # it stands for the newest while that is not known


def parse_release(text: str) -> Version:
    """Read a release as a user wrote it, such as `2.16` or `2.16.1`."""
    try:
        return Version(text)
    except ValueError:
        raise BadInput(f"{text!r} is not a TensorFlow version such as 2.16.1") from None


def find_release(text: str) -> Version:
    """Do as `parse_release` does. For `nightly`, ask the registry which build is the newest."""
    if text != NIGHTLY:
        return parse_release(text)

    package = _package_name(_ANY_NIGHTLY)
    lookup = _look_up(package, python_version=usual_python(_ANY_NIGHTLY))
    if lookup.returncode != 0:
        raise EnvironmentFault(
            f"cannot find the newest {package}",
            problems=lookup.stderr.strip().splitlines()[-6:],
            hint="Name a build that is installed, as in --wheel 2.22.0.dev20260905.",
        )
    return Version(lookup.stdout.partition("==")[2].strip())


def first_available(releases: Sequence[Version]) -> Version:
    """Return the first of these releases whose wheel is installed, or is in the registry.

    If there is none, return the very first, so that the attempt to install it says what is wrong.
    """
    for release in releases:
        if (cache.folder("wheels") / str(release) / _COMPLETE).exists():
            return release
        if _look_up(_requirement(release), python_version=usual_python(release)).returncode == 0:
            return release
    return releases[0]


def _look_up(requirement: str, *, python_version: str) -> "subprocess.CompletedProcess[str]":
    """Ask the registry for the newest version that meets a requirement. The output is its pin."""
    arguments = ["pip", "compile", "--quiet", "--no-deps", "--no-header", "--no-annotate"]
    # uv needs some interpreter, and must not download one for the version that it is asked about.
    arguments += [f"--python={sys.executable}", f"--python-version={python_version}", "-"]
    with progress.step(f"looking for {requirement}"):
        return _run_uv(arguments, stdin=requirement)


def usual_python(release: Version) -> str:
    """Name the version of Python that a release gets unless another is asked for."""
    return _needs_of(release).python


def python_with(release: Version, say: Say, python_version: str | None = None) -> Path:
    """Return an interpreter that has this release's wheel. `2.16` means the latest 2.16.x."""
    machine.require_linux("compiling against TensorFlow's wheel")
    needs = _needs_of(release)
    python_version = python_version or needs.python
    requirement = _requirement(release)

    def create(venv: Path) -> None:
        base_python = interpreters.find_or_install(python_version, say)
        say(f"installing {requirement} into {venv.parent} (once; about 1.5 GB)")
        run_uv(["venv", "--python", base_python, str(venv)], installing=requirement)
        # Without bytecode, every import of TensorFlow takes three times as long.
        install = ["pip", "install", "--compile-bytecode", f"--python={venv / _PYTHON_IN_VENV}"]
        run_uv([*install, requirement, *needs.pins], installing=requirement)

    name = str(release)
    if python_version != needs.python:
        name += f"-python{python_version}"
    return _cached_python(part="wheels", name=name, create=create, say=say)


def python_to_build(release: Version, python_version: str, say: Say) -> Path:
    """Return an interpreter with all that this release needs in order to build and run its tests.

    It lacks TensorFlow itself, or a test might import that in place of what was built.
    """
    minor_release = Version(f"{release.major}.{release.minor}")
    requirements = [_requirement(minor_release), *_needs_of(release).pins, *_BUILD_TOOLS]
    if release < _FIRST_FOR_NUMPY_1_19:
        requirements.append("numpy<1.19")
    subject = f"the packages that TensorFlow {minor_release} needs"

    def create(venv: Path) -> None:
        base_python = interpreters.find_or_install(python_version, say, with_headers=True)
        say(f"installing {subject} into {venv.parent} (once)")
        run_uv(["venv", "--python", base_python, str(venv)], installing=subject)

        # The wheel's dependencies are resolved with it, and then installed without it.
        target = f"--python={venv / _PYTHON_IN_VENV}"
        without_wheel = f"--no-emit-package={_package_name(minor_release)}"
        resolve = ["pip", "compile", target, without_wheel, "-"]
        resolved = run_uv(resolve, stdin="\n".join(requirements), installing=subject)
        install = ["pip", "install", target, "--no-deps", "--requirement=-"]
        run_uv(install, stdin=resolved, installing=subject)

    name = f"{minor_release}-python{python_version}"
    return _cached_python(part="pythons", name=name, create=create, say=say)


def _cached_python(*, part: str, name: str, create: Callable[[Path], None], say: Say) -> Path:
    """Return the Python of a virtual environment in the cache, which `create` makes if needed."""
    with cache.reserved(say, part, name) as folder:
        venv = folder / "venv"
        python = venv / _PYTHON_IN_VENV
        mark = folder / _COMPLETE
        # `python` is a link, which dangles if the base interpreter has since been removed.
        if mark.exists() and python.exists():
            return python

        mark.unlink(missing_ok=True)
        shutil.rmtree(venv, ignore_errors=True)
        create(venv)
        mark.touch()
        return python


def _needs_of(release: Version) -> _Needs:
    return next(needs for needs in _NEEDS if release >= needs.since)


def _package_name(release: Version) -> str:
    """Name the smallest package on PyPI that has this release for this machine."""
    is_linux_on_x86 = sys.platform == "linux" and platform.machine() == "x86_64"
    if release.is_devrelease:
        return "tf-nightly-cpu" if is_linux_on_x86 else "tf-nightly"
    if is_linux_on_x86 and release >= _FIRST_WITH_CPU_PACKAGE:
        return "tensorflow-cpu"
    return "tensorflow"


def _requirement(release: Version) -> str:
    """Return pip's requirement for a release. One with no patch number takes the latest."""
    requirement = f"{_package_name(release)}=={release}"
    if len(release.release) < 3:
        requirement += ".*"
    return requirement


def run_uv(arguments: list[str], *, installing: str, stdin: str = "") -> str:
    """Run uv as a step of `installing` something, and return what it printed."""
    with progress.step(f"installing {installing}"):
        process = _run_uv(arguments, stdin=stdin)
    if process.returncode != 0:
        raise EnvironmentFault(
            f"cannot install {installing}",
            problems=process.stderr.strip().splitlines()[-6:],
            hint="Name a Python that is ready with --python, or another release with --wheel.",
        )
    return process.stdout


def _run_uv(arguments: list[str], *, stdin: str) -> "subprocess.CompletedProcess[str]":
    return subprocess.run(
        [uv.find_uv_bin(), *arguments],
        input=stdin,
        capture_output=True,
        text=True,
        env=machine.environment(),
        cwd=cache.folder(),  # or uv would read the settings of the user's current project
    )
