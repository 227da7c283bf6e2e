"""Configures the sample. It makes the same demands as TensorFlow's script, and writes like rules.

The sample's macros let a pip wheel do the work. That is the one in SAMPLE_WHEEL_PYTHON, or else in
PYTHON_BIN_PATH.
"""

from __future__ import annotations  # it runs in the Python that the release is built for

import json
import os
import re
import shlex
import shutil
import subprocess
import sys

# The sample's writer fills these in.
_TF_MIN_BAZEL_VERSION = "0.0.0"
_TF_MAX_BAZEL_VERSION = "0.0.0"


def numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, version.split(".")))


def check_bazel() -> None:
    if not shutil.which("bazel"):
        sys.exit("Cannot find bazel.")
    # Like TensorFlow's up to 2.3, this kills a server that is running in the workspace.
    answer = subprocess.check_output(
        ["bazel", "--batch", "--bazelrc=/dev/null", "version"], text=True
    )
    version = re.findall(r"Build label: (\d+\.\d+\.\d+)", answer)[0]
    if not numbers(_TF_MIN_BAZEL_VERSION) <= numbers(version) <= numbers(_TF_MAX_BAZEL_VERSION):
        sys.exit(f"Bazel {version} will not do.")


def wheel_flags(python: str) -> list[str]:
    describe = [python, "third_party/stand_ins/tfpatch/describe.py"]
    done = subprocess.run(describe, stdout=subprocess.PIPE)
    if done.returncode:
        sys.exit("The sample needs a Python that has TensorFlow, in SAMPLE_WHEEL_PYTHON.")
    wheel = json.loads(done.stdout)
    includes = "CPLUS_INCLUDE_PATH=" + os.pathsep.join(wheel["includes"])
    flags = [f"--repo_env={includes}", f"--action_env={includes}"]
    flags += [f"--action_env=TFPATCH_PYTHON={python}", f"--test_env=TFPATCH_PYTHON={python}"]
    flags += [f"--cxxopt={flag}" for flag in wheel["compile_flags"]]
    flags += [f"--linkopt={flag}" for flag in wheel["link_flags"]]
    return flags


def main() -> None:
    check_bazel()
    python = os.environ.get("PYTHON_BIN_PATH", sys.executable)
    is_hermetic = any(name.startswith("requirements_lock") for name in os.listdir())
    if not is_hermetic and subprocess.call([python, "-c", "import numpy"]):
        sys.exit("Is numpy installed?")
    with open(".tf_configure.bazelrc", "w") as bazelrc:
        print("build --action_env", shlex.quote(f"PYTHON_BIN_PATH={python}"), file=bazelrc)
        for flag in wheel_flags(os.environ.get("SAMPLE_WHEEL_PYTHON", python)):
            print("build", shlex.quote(flag), file=bazelrc)
        print("test --flaky_test_attempts=3 --test_size_filters=small,medium", file=bazelrc)
        for kind in ("test", "build"):
            print(f"test --{kind}_tag_filters=-benchmark-test,-no_oss,-gpu", file=bazelrc)
    print("Configuration finished")


main()
