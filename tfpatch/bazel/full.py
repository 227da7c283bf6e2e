"""The ordinary build, in the tree itself."""

import os
import re
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from tfpatch.bazel import events, targets
from tfpatch.bazel.affected import Affected
from tfpatch.bazel.remote import Remote
from tfpatch.bazel.tool import Bazel
from tfpatch.cache import Say
from tfpatch.errors import EnvironmentFault
from tfpatch.layout import api, places, versions
from tfpatch.results.report import ALL_SKIPPED, BUILT, NOT_RUN, Report

CONFIGURATION = ".tf_configure.bazelrc"
_CPU_ANSWERS = {
    **dict.fromkeys(
        [f"TF_NEED_{what}" for what in ("CUDA", "ROCM", "TENSORRT", "OPENCL_SYCL", "MPI", "CLANG")]
        + ["TF_DOWNLOAD_CLANG", "TF_SET_ANDROID_WORKSPACE", "TF_CONFIGURE_IOS"],
        "0",
    ),
    "TF_ENABLE_XLA": "1",
    "USE_DEFAULT_PYTHON_LIB_PATH": "1",
    "CC_OPT_FLAGS": "-Wno-sign-compare",
}


def check_version(affected: Affected, bazel: Bazel, say: Say) -> None:
    found, wanted = bazel.version(), versions.bazel_range(affected.tree)
    if not wanted or wanted[0] <= found <= wanted[1]:
        return
    asked = " to ".join(dict.fromkeys(map(str, wanted)))
    message = f"this tree asks for Bazel {asked}, and {bazel.program} is {found}"
    if found < wanted[0] or found.major != wanted[1].major or found.major == 0:
        raise EnvironmentFault(message, hint="bazelisk picks the right one by itself. `--prebuilt` takes Bazel 6 or 7.")
    say(message)


def configure(root: Path, bazel: Bazel, python: str | None) -> None:
    """Run the tree's own script for a CPU build. Answers in the environment win over ours."""
    environment = {**_CPU_ANSWERS, "PYTHON_BIN_PATH": sys.executable, **bazel.environment}
    if python:
        environment["PYTHON_BIN_PATH"] = os.path.abspath(python) if os.sep in python else python
    environment["PATH"] = f"{bazel.program.parent}{os.pathsep}{environment.get('PATH', '')}"
    command = [environment["PYTHON_BIN_PATH"], "configure.py"]
    defaults = b"\n" * 100
    if status := subprocess.run(command, cwd=root, env=environment, input=defaults, stdout=2).returncode:
        raise EnvironmentFault(f"configure.py failed with status {status}; its message is above")


def run(
    affected: Affected, bazel: Bazel, command: str, scope: str, arguments: Sequence[str], remote: Remote, pip: bool
) -> Report:
    if affected.tree.read("configure.py") and not (affected.root / CONFIGURATION).exists():
        raise EnvironmentFault(
            f"the tree is not configured: it has no {CONFIGURATION}",
            hint="Add --configure for a CPU build with no questions, or run ./configure. "
            "`--prebuilt` needs neither, and takes a minute rather than hours.",
        )
    chosen = {target.label: target.is_test for target in targets.choose(affected, scope, bazel)}
    if pip:
        chosen[places.pip_package(affected.packages)] = False
    if not chosen:
        return Report(command, [], not_covered=["no rule holds the files that the sets change"])
    report = events.run(bazel, command, chosen, arguments, remote)
    own = tuple(str(rule.label) for rule in affected.tests())
    for outcome in report.targets:
        if outcome.cause == ALL_SKIPPED and not outcome.label.startswith(own):
            outcome.result = NOT_RUN  # many of upstream's tests are for a GPU only
    if any(o.label == str(places.ROOT_INIT_GEN) and o.result == BUILT for o in report.targets):
        _confirm_public_names(affected, bazel, arguments, report)
    return report


def _confirm_public_names(affected: Affected, bazel: Bazel, arguments: Sequence[str], report: Report) -> None:
    exports = api.added_exports(affected.base, affected.tree, affected.sources)
    flags = [argument for argument in arguments if not argument.startswith(("//", "@", "--test_"))]
    places_of_output = (bazel.capture("info", *flags, key).stdout.strip() for key in ("bazel-bin", "bazel-genfiles"))
    generated = [api for folder in places_of_output if folder for api in Path(folder).glob("tensorflow/_api/v[12]")]
    if not generated:
        report.problems += ["the generated API was not found, so no public name was confirmed"] * bool(exports)
        return
    default = max(generated, key=lambda folder: folder.stat().st_mtime)
    for export in exports:
        *namespace, name = export.name.split(".")
        if default.name != f"v{export.api_version}":
            namespace = ["compat", f"v{export.api_version}", *namespace]
        file = default.joinpath(*namespace, "__init__.py" if namespace else f"{default.name}.py")
        public = ".".join(["tf", *namespace, name])
        if file.is_file() and re.search(rf"\b(import|as) {name}\b(?! as)", file.read_text("utf-8")):
            report.public_names.append(public)
        else:
            report.problems.append(f"{public} is not in the generated API ({file})")
