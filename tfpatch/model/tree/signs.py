"""The files by which the root of a source tree is known."""

# Every release of TensorFlow has it.
MARKER = "tensorflow/tensorflow.bzl"

BAZEL_WORKSPACE_FILES = ("WORKSPACE", "WORKSPACE.bazel", "MODULE.bazel")
# A folder that has one of these may be the root of another project.
PROJECT_FILES = (
    *BAZEL_WORKSPACE_FILES,
    "CMakeLists.txt",
    "Makefile",
    "configure",
    "pyproject.toml",
    "setup.py",
)
