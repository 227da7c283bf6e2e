"""The release that a tree calls itself, and the Bazel and the Pythons that it asks for."""

import re

from packaging.version import Version

from tfpatch.ground.system.errors import BadInput
from tfpatch.ground.text import plain_text
from tfpatch.model.tree.view import Tree, contents

_RELEASE_PATTERNS = {
    "tensorflow/tf_version.bzl": r"""^TF_VERSION\s*=\s*["'](\d+)\.(\d+)\.(\d+)""",
    "tensorflow/core/public/version.h": r".*?".join(
        rf"^#define TF_{part}_VERSION\s+(\d+)" for part in ("MAJOR", "MINOR", "PATCH")
    ),
    "tensorflow/tensorflow.bzl": r"""^VERSION\s*=\s*["'](\d+)\.(\d+)\.(\d+)""",
}


def release(tree: Tree) -> Version:
    """Without its suffix: 2.16.0rc1 and 2.16.0-dev count as 2.16.0."""
    for path, pattern in _RELEASE_PATTERNS.items():
        if match := re.search(
            pattern, plain_text.decode(contents(tree, path)), re.MULTILINE | re.DOTALL
        ):
            return Version(".".join(match.groups()))
    raise BadInput(f"this is not a TensorFlow tree: no version in {', '.join(_RELEASE_PATTERNS)}")


def plain(version: Version) -> Version:
    """As `release` gives it."""
    return Version(version.base_version)


def bazel_range(tree: Tree) -> tuple[Version, Version] | None:
    """The lowest and highest Bazel that the tree asks for."""
    if match := re.search(
        r"^\s*(\d+\.\d+\.\d+)", plain_text.decode(contents(tree, ".bazelversion")), re.MULTILINE
    ):
        return Version(match[1]), Version(match[1])
    script = plain_text.decode(contents(tree, "configure.py"))
    number = r"'(\d+\.\d+\.\d+)'"
    match = re.search(
        rf"_TF_MIN_BAZEL_VERSION = {number}\s+_TF_MAX_BAZEL_VERSION = {number}", script
    )
    match = match or re.search(rf"check_bazel_version\({number},\s*{number}\)", script)
    return (Version(match[1]), Version(match[2])) if match else None


def supported_pythons(tree: Tree) -> list[str]:
    """List the versions of Python 3 that the tree's pip package declares, oldest first."""
    setup = plain_text.decode(contents(tree, "tensorflow/tools/pip_package/setup.py"))
    return sorted(set(re.findall(r"Language :: Python :: (3\.\d+)", setup)), key=Version)


def hermetic_pythons(tree: Tree) -> list[str]:
    """List the versions of Python that Bazel can download for the tree. Before 2.14, none."""
    matches = (re.fullmatch(r"requirements_lock_3_(\d+)\.txt", name) for name in tree.entries(""))
    return sorted((f"3.{match[1]}" for match in matches if match), key=Version)
