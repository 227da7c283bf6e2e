"""Choosing the Python that a full build is for.

Up to 2.13, TensorFlow builds with an interpreter on this machine, which must have numpy. From
2.14 on, Bazel downloads a "hermetic" one with its packages, and needs to be told only its version.
"""

import json
import os
import shutil
import subprocess
from dataclasses import dataclass, field

from tfpatch.effects.wheel import install
from tfpatch.ground.system.cache import Say
from tfpatch.ground.system.errors import BadInput, EnvironmentFault
from tfpatch.model.layout import versions
from tfpatch.model.tree.view import Tree

# Releases from 2.17 on read both, and prefer the first.
_VERSION_VARIABLES = ("HERMETIC_PYTHON_VERSION", "TF_PYTHON_VERSION")
_DESCRIBE = """
import json, sys
try:
    import numpy
except ImportError:
    numpy = None
print(json.dumps(["%d.%d" % sys.version_info[:2], numpy is not None]))
"""


@dataclass(frozen=True, kw_only=True)
class BuildPython:
    program: str
    version: str  # such as 3.11
    variables: dict[str, str] = field(default_factory=dict)  # for Bazel's repository rules


def choose(tree: Tree, *, given: str | None, version: str | None, say: Say) -> BuildPython:
    """Check the given program, or else find or install one: of `version`, if there is one."""
    given = given or os.environ.get("PYTHON_BIN_PATH")
    if hermetic_versions := versions.hermetic_pythons(tree):
        return _hermetic(tree, hermetic_versions, given=given, version=version, say=say)

    release = versions.release(tree)
    supported = versions.supported_pythons(tree)
    if not given:
        wanted = version or _default_version(tree, supported)
        given = str(install.python_to_build(release, wanted, say))
    program, version, has_numpy = _describe(given)
    if not has_numpy:
        raise EnvironmentFault(
            f"{program} has no numpy, which TensorFlow {release} needs in order to build",
            hint="Install it there, or name no Python and let tfpatch install one.",
        )
    if supported and version not in supported:
        # A packager's patches often add a Python before the release says so.
        say(f"TensorFlow {release} supports Python {', '.join(supported)}, and not {version}")
    return BuildPython(program=program, version=version)


def _hermetic(
    tree: Tree, supported: list[str], *, given: str | None, version: str | None, say: Say
) -> BuildPython:
    program = None
    if given:
        program, version, _ = _describe(given)
    for name in _VERSION_VARIABLES:
        version = version or os.environ.get(name)
    version = version or _default_version(tree, supported)
    version = ".".join(version.split(".")[:2])
    if version not in supported:
        # TensorFlow's own rule would go on with another version.
        raise BadInput(
            f"TensorFlow {versions.release(tree)} builds for Python {', '.join(supported)}, and not for {version}"
        )
    return BuildPython(
        program=program or install.interpreter(version, say),
        version=version,
        variables=dict.fromkeys(_VERSION_VARIABLES, version),
    )


def _default_version(tree: Tree, supported: list[str]) -> str:
    usual = install.usual_python(versions.release(tree))
    return usual if usual in supported or not supported else supported[-1]


def _describe(name: str) -> tuple[str, str, bool]:
    """Ask a Python for its path, its version, and whether it has numpy."""
    path = shutil.which(name)
    if not path:
        raise BadInput(f"{name} is not a Python that can be run")
    program = os.path.abspath(path)  # not resolved: a virtual environment's Python is a symlink
    done = subprocess.run([program, "-c", _DESCRIBE], capture_output=True, text=True)
    try:
        version, has_numpy = json.loads(done.stdout)
    except (TypeError, ValueError):
        problems = done.stderr.splitlines()[-3:]
        raise BadInput(f"{name} is not a working Python", problems=problems) from None
    return program, version, has_numpy
