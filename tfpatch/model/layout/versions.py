"""The release that a tree calls itself, and the Bazel and the Pythons that it asks for."""

import re

from packaging.version import Version

from tfpatch.ground.system.errors import BadInput
from tfpatch.ground.text import plain_text
from tfpatch.model.layout import places
from tfpatch.model.tree.signs import MARKER
from tfpatch.model.tree.view import Tree, contents

# It stands for the release of any tree that is not TensorFlow's. No set with a range gets that far.
OTHER_PROJECT = Version("0")
OLDEST_KNOWN = Version("1.14")  # ops were wired in other ways before

# The files that have held the release's number, newest first. Each pattern gives its three parts.
_RELEASE_PATTERNS = {
    places.VERSION_BZL: r"""^TF_VERSION\s*=\s*["'](\d+)\.(\d+)\.(\d+)""",
    places.VERSION_HEADER: (
        r"^#define TF_MAJOR_VERSION\s+(\d+).*?"
        r"^#define TF_MINOR_VERSION\s+(\d+).*?"
        r"^#define TF_PATCH_VERSION\s+(\d+)"
    ),
    places.TENSORFLOW_BZL: r"""^VERSION\s*=\s*["'](\d+)\.(\d+)\.(\d+)""",
}

_QUOTED_VERSION = r"'(\d+\.\d+\.\d+)'"
# Before there was a .bazelversion, the configure script gave a range in one of these ways.
_BAZEL_RANGE_PATTERNS = (
    rf"_TF_MIN_BAZEL_VERSION = {_QUOTED_VERSION}\s+_TF_MAX_BAZEL_VERSION = {_QUOTED_VERSION}",
    rf"check_bazel_version\({_QUOTED_VERSION},\s*{_QUOTED_VERSION}\)",
)


def _text(tree: Tree, path: str) -> str:
    return plain_text.decode(contents(tree, path))


def release(tree: Tree) -> Version:
    """Return a tree's release, without its suffix: 2.16.0rc1 and 2.16.0-dev count as 2.16.0."""
    for path, pattern in _RELEASE_PATTERNS.items():
        match = re.search(pattern, _text(tree, path), re.MULTILINE | re.DOTALL)
        if match:
            return Version(".".join(match.groups()))
    raise BadInput(f"this is not a TensorFlow tree: no version in {', '.join(_RELEASE_PATTERNS)}")


def release_or_other(tree: Tree) -> Version:
    """Return a tree's release, or OTHER_PROJECT if the tree is not TensorFlow's."""
    if tree.read(MARKER):
        return release(tree)
    try:
        return release(tree)  # a partial copy may still say which release it is
    except BadInput:
        return OTHER_PROJECT


def as_text(release: Version) -> str:
    """Write a release's number. Another project has none."""
    if release == OTHER_PROJECT:
        return ""
    return str(release)


def title(release: Version) -> str:
    """Name a release for a message."""
    if release == OTHER_PROJECT:
        return "this tree, which is not TensorFlow's"
    return f"TensorFlow {release}"


def plain(version: Version) -> Version:
    """Return a version without its suffix, so that it compares with what `release` gives."""
    return Version(version.base_version)


def bazel_range(tree: Tree) -> tuple[Version, Version] | None:
    """Return the lowest and the highest Bazel that a tree asks for, if it says."""
    pinned = re.search(r"^\s*(\d+\.\d+\.\d+)", _text(tree, ".bazelversion"), re.MULTILINE)
    if pinned:
        return Version(pinned[1]), Version(pinned[1])

    script = _text(tree, places.CONFIGURE_SCRIPT)
    for pattern in _BAZEL_RANGE_PATTERNS:
        match = re.search(pattern, script)
        if match:
            return Version(match[1]), Version(match[2])
    return None


def supported_pythons(tree: Tree) -> list[str]:
    """List the versions of Python 3 that the tree's pip package declares, oldest first."""
    declared = re.findall(r"Language :: Python :: (3\.\d+)", _text(tree, places.SETUP_PY))
    return sorted(set(declared), key=Version)


def hermetic_pythons(tree: Tree) -> list[str]:
    """List the versions of Python that Bazel can download for the tree. Before 2.14, none."""
    pythons = []
    for name in tree.entries(""):
        lock_file = re.fullmatch(r"requirements_lock_3_(\d+)\.txt", name)
        if lock_file:
            pythons.append(f"3.{lock_file[1]}")
    return sorted(pythons, key=Version)
