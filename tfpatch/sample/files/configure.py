"""Points the sample at the TensorFlow wheel of the Python in PYTHON_BIN_PATH, or of this one."""

import json
import os
import shlex
import subprocess
import sys

python = os.environ.get("PYTHON_BIN_PATH", sys.executable)
wheel = json.loads(subprocess.check_output([python, "third_party/stand_ins/tfpatch/describe.py"]))
includes = "CPLUS_INCLUDE_PATH=" + os.pathsep.join(wheel["includes"])
flags = [f"--repo_env={includes}", f"--action_env={includes}"]
flags += [f"--{kind}_env=TFPATCH_PYTHON={python}" for kind in ("action", "test")]
flags += [f"--cxxopt={flag}" for flag in wheel["compile_flags"]]
flags += [f"--linkopt={flag}" for flag in wheel["link_flags"]]
with open(".tf_configure.bazelrc", "w") as rc:
    rc.writelines(f"build {shlex.quote(flag)}\n" for flag in flags)
print(f"Configured for TensorFlow {wheel['version']}.")
