"""Running a tree's own configure.py, with no questions and with a Python that suits the tree.

If the script fails, the tree keeps the configuration that it had.
"""

import os
import shlex
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tfpatch.effects.bazel import build_python
from tfpatch.effects.bazel.build_python import BuildPython
from tfpatch.effects.bazel.tool import Bazel
from tfpatch.effects.results import logs
from tfpatch.ground.system import progress
from tfpatch.ground.system.errors import EnvironmentFault
from tfpatch.ground.system.say import Say
from tfpatch.model.layout.places import CONFIGURE_SCRIPT
from tfpatch.model.tree.view import Tree

_CONFIGURATION = ".tf_configure.bazelrc"
# The script skips a question whose variable is set. No one release asks all of these.
_ANSWERS_FOR_A_CPU = {
    "TF_NEED_CUDA": "0",
    "TF_NEED_ROCM": "0",
    "TF_NEED_TENSORRT": "0",
    "TF_NEED_OPENCL_SYCL": "0",
    "TF_NEED_MPI": "0",
    "TF_NEED_CLANG": "0",
    "TF_DOWNLOAD_CLANG": "0",
    "TF_SET_ANDROID_WORKSPACE": "0",
    "TF_CONFIGURE_IOS": "0",
    "TF_ENABLE_XLA": "1",
    "USE_DEFAULT_PYTHON_LIB_PATH": "1",
    "CC_OPT_FLAGS": "-Wno-sign-compare",
}
# An empty line accepts a question's default.
_DEFAULTS_FOR_OTHER_QUESTIONS = b"\n" * 100

# Old scripts ask for Bazel's version with `--batch`. That kills the workspace's server unless it
# gets an output base of its own. PATH is put back so that a wrapper does not find the launcher.
_LAUNCHER = """\
#!/bin/sh
PATH={path}
[ "$1" = --batch ] && exec {program} {output_base} "$@"
exec {program} "$@"
"""


def require_configured(root: Path) -> None:
    """Refuse a tree that has a configure.py which has not been run."""
    if (root / CONFIGURE_SCRIPT).exists() and not (root / _CONFIGURATION).exists():
        raise EnvironmentFault(
            f"the tree is not configured: it has no {_CONFIGURATION}",
            hint="Add --configure for a CPU build with no questions, or run ./configure. "
            "`--prebuilt` needs neither, and takes a minute rather than hours.",
        )


def run(
    tree: Tree, bazel: Bazel, *, python: str | None, python_version: str | None, say: Say
) -> None:
    """Configure the tree for a CPU build. Answers in the environment win over ours."""
    chosen_python = build_python.choose(tree, given=python, version=python_version, say=say)
    say(f"configuring for Python {chosen_python.version} ({chosen_python.program})")

    configuration = bazel.workspace / _CONFIGURATION
    with _restored_on_failure(configuration):
        _run_script(bazel, chosen_python)
        # The script does not record the hermetic Python, and later builds must get the same one.
        with configuration.open("a") as stream:
            for name, value in chosen_python.variables.items():
                stream.write(f"common --repo_env={name}={value}\n")


def _run_script(bazel: Bazel, python: BuildPython) -> None:
    """Run configure.py with this Bazel and this Python."""
    environment = {**_ANSWERS_FOR_A_CPU, **bazel.environment, **python.variables}
    environment["PYTHON_BIN_PATH"] = python.program

    with tempfile.TemporaryDirectory() as scratch, progress.step(f"running {CONFIGURE_SCRIPT}"):
        _write_launcher(Path(scratch), bazel)
        environment["PATH"] = scratch + os.pathsep + environment.get("PATH", os.defpath)
        process = subprocess.run(
            [python.program, CONFIGURE_SCRIPT],
            cwd=bazel.workspace,
            env=environment,
            input=_DEFAULTS_FOR_OTHER_QUESTIONS,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
    if process.returncode != 0:
        output = process.stdout.decode(errors="replace").strip()
        raise EnvironmentFault(
            f"{CONFIGURE_SCRIPT} failed with status {process.returncode}",
            problems=output.splitlines()[-logs.TAIL_LINES :],
        )


@contextmanager
def _restored_on_failure(configuration: Path) -> Iterator[None]:
    """Put the file back if the block fails, as half a configuration would pass for a whole one."""
    earlier = None
    if configuration.exists():
        earlier = configuration.read_bytes()
    try:
        yield
    except BaseException:
        configuration.unlink(missing_ok=True)
        if earlier is not None:
            configuration.write_bytes(earlier)
        raise


def _write_launcher(folder: Path, bazel: Bazel) -> None:
    """Give our Bazel the name `bazel`, which is the only one that the script knows up to 2.8."""
    script = _LAUNCHER.format(
        path=shlex.quote(bazel.environment.get("PATH", os.defpath)),
        program=shlex.quote(str(bazel.program)),
        output_base=shlex.quote(f"--output_base={folder / 'output'}"),
    )
    launcher = folder / "bazel"
    launcher.write_text(script)
    launcher.chmod(0o755)
