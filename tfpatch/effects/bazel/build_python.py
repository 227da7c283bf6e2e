"""Choosing the Python that a full build is for.

Up to 2.13, TensorFlow builds with an interpreter on this machine, which must have numpy. From
2.14 on, Bazel downloads a "hermetic" one with its packages, and needs to be told only its version.
"""

import json
import os
import subprocess
from dataclasses import dataclass, field

from tfpatch.effects.wheel import install, interpreters
from tfpatch.ground.system.errors import BadInput, EnvironmentFault
from tfpatch.ground.system.say import Say
from tfpatch.model.layout import versions
from tfpatch.model.tree.view import Tree

# Releases from 2.17 on read both, and prefer the first.
_VERSION_VARIABLES = ("HERMETIC_PYTHON_VERSION", "TF_PYTHON_VERSION")
_DESCRIBE_SCRIPT = """
import json, sys
try:
    import numpy
except ImportError:
    numpy = None
print(json.dumps(["%d.%d" % sys.version_info[:2], numpy is not None]))
"""


@dataclass(frozen=True, kw_only=True)
class BuildPython:
    """The Python to configure a tree for."""

    program: str  # it also runs configure.py
    version: str  # such as 3.11
    variables: dict[str, str] = field(default_factory=dict)  # for Bazel's repository rules


@dataclass(frozen=True, kw_only=True)
class _Interpreter:
    """What a Python on this machine says of itself."""

    program: str
    version: str
    has_numpy: bool


def choose(tree: Tree, *, given: str | None, version: str | None, say: Say) -> BuildPython:
    """Check the `given` program, or else find or install a Python: of `version`, if that is set."""
    given = given or os.environ.get("PYTHON_BIN_PATH")
    if versions.hermetic_pythons(tree):
        return _choose_hermetic(tree, given=given, version=version, say=say)
    return _choose_local(tree, given=given, version=version, say=say)


def _choose_local(tree: Tree, *, given: str | None, version: str | None, say: Say) -> BuildPython:
    """Choose for a release that builds with an interpreter on this machine."""
    release = versions.release(tree)
    supported = versions.supported_pythons(tree)
    if not given:
        version = version or _default_version(tree, supported)
        given = str(install.python_to_build(release, version, say))

    python = _describe(given)
    if not python.has_numpy:
        raise EnvironmentFault(
            f"{python.program} has no numpy, which TensorFlow {release} needs in order to build",
            hint="Install it there, or name no Python and let tfpatch install one.",
        )
    if supported and python.version not in supported:
        # This is no refusal: a packager's patches often add a Python before the release says so.
        choices = ", ".join(supported)
        say(f"TensorFlow {release} supports Python {choices}, and not {python.version}")
    return BuildPython(program=python.program, version=python.version)


def _choose_hermetic(
    tree: Tree, *, given: str | None, version: str | None, say: Say
) -> BuildPython:
    """Choose for a release that downloads its Python. A given program lends only its version."""
    supported = versions.hermetic_pythons(tree)
    program = None
    if given:
        python = _describe(given)
        program = python.program
        version = python.version
    version = version or _version_in_environment() or _default_version(tree, supported)

    minor_version = ".".join(version.split(".")[:2])
    if minor_version not in supported:
        # TensorFlow's own rule would go on with another version.
        raise BadInput(
            f"TensorFlow {versions.release(tree)} builds for Python {', '.join(supported)}, "
            f"and not for {minor_version}"
        )
    return BuildPython(
        program=program or interpreters.find_or_install(minor_version, say),
        version=minor_version,
        variables=dict.fromkeys(_VERSION_VARIABLES, minor_version),
    )


def _version_in_environment() -> str | None:
    for name in _VERSION_VARIABLES:
        if os.environ.get(name):
            return os.environ[name]
    return None


def _default_version(tree: Tree, supported: list[str]) -> str:
    """Return the release's usual Python if the tree supports it, or else the tree's latest."""
    usual = install.usual_python(versions.release(tree))
    if supported and usual not in supported:
        return supported[-1]
    return usual


def _describe(name: str) -> _Interpreter:
    """Ask a Python for its version, and whether it has numpy."""
    program = interpreters.locate(name)
    process = subprocess.run([program, "-c", _DESCRIBE_SCRIPT], capture_output=True, text=True)
    try:
        version, has_numpy = json.loads(process.stdout)
    except (TypeError, ValueError):
        problems = process.stderr.splitlines()[-3:]
        raise BadInput(f"{name} is not a working Python", problems=problems) from None
    return _Interpreter(program=program, version=version, has_numpy=has_numpy)
