"""Running a tree's own configure.py, with no questions and with a Python that suits the tree."""

import os
import shlex
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tfpatch.effects.bazel import build_python
from tfpatch.effects.bazel.tool import Bazel
from tfpatch.effects.results.report import TAIL_LINES
from tfpatch.ground.system import progress
from tfpatch.ground.system.cache import Say
from tfpatch.ground.system.errors import EnvironmentFault
from tfpatch.model.tree.view import Tree

_SCRIPT = "configure.py"
_CONFIGURATION = ".tf_configure.bazelrc"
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
_DEFAULTS_FOR_OTHER_QUESTIONS = b"\n" * 100


def require_configured(root: Path) -> None:
    if (root / _SCRIPT).exists() and not (root / _CONFIGURATION).exists():
        raise EnvironmentFault(
            f"the tree is not configured: it has no {_CONFIGURATION}",
            hint="Add --configure for a CPU build with no questions, or run ./configure. "
            "`--prebuilt` needs neither, and takes a minute rather than hours.",
        )


def run(
    tree: Tree, bazel: Bazel, *, python: str | None, python_version: str | None, say: Say
) -> None:
    """Configure the tree for a CPU build. Answers in the environment win over ours."""
    chosen = build_python.choose(tree, given=python, version=python_version, say=say)
    say(f"configuring for Python {chosen.version} ({chosen.program})")
    environment = {**_ANSWERS_FOR_A_CPU, **bazel.environment, **chosen.variables}
    environment["PYTHON_BIN_PATH"] = chosen.program

    configuration = bazel.workspace / _CONFIGURATION
    with _all_or_nothing(configuration), tempfile.TemporaryDirectory() as scratch:
        _write_launcher(Path(scratch), bazel)
        environment["PATH"] = os.pathsep.join([scratch, environment.get("PATH", os.defpath)])
        with progress.step(f"running {_SCRIPT}"):
            done = subprocess.run(
                [chosen.program, _SCRIPT],
                cwd=bazel.workspace,
                env=environment,
                input=_DEFAULTS_FOR_OTHER_QUESTIONS,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
            )
        if done.returncode:
            last_lines = done.stdout.decode(errors="replace").strip().splitlines()[-TAIL_LINES:]
            raise EnvironmentFault(
                f"{_SCRIPT} failed with status {done.returncode}", problems=last_lines
            )
        # The script does not record the hermetic Python, and later builds must get the same one.
        with configuration.open("a") as stream:
            for name, value in chosen.variables.items():
                stream.write(f"common --repo_env={name}={value}\n")


@contextmanager
def _all_or_nothing(configuration: Path) -> Iterator[None]:
    """Put the file back if the block fails, as half a configuration would pass for a whole one."""
    earlier = configuration.read_bytes() if configuration.exists() else None
    try:
        yield
    except BaseException:
        configuration.unlink(missing_ok=True)
        if earlier is not None:
            configuration.write_bytes(earlier)
        raise


def _write_launcher(folder: Path, bazel: Bazel) -> None:
    """Give our Bazel the name `bazel`, which is the only one that the script knows up to 2.8.

    Old scripts ask for the version with `--batch`. That kills the workspace's server unless it
    gets an output base of its own.
    """
    program = shlex.quote(str(bazel.program))
    path = shlex.quote(bazel.environment.get("PATH", os.defpath))
    output_base = shlex.quote(f"--output_base={folder / 'output'}")
    launcher = folder / "bazel"
    launcher.write_text(
        f'#!/bin/sh\nPATH={path}\n[ "$1" = --batch ] && exec {program} {output_base} "$@"\nexec {program} "$@"\n'
    )
    launcher.chmod(0o755)
