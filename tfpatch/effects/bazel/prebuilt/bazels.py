"""Choosing a Bazel that suits the generated workspace, and running it there."""

import os
from pathlib import Path

from packaging.version import Version

from tfpatch.effects.bazel import tool
from tfpatch.effects.bazel.tool import Bazel
from tfpatch.ground.system import cache
from tfpatch.ground.system.errors import EnvironmentFault
from tfpatch.model.layout import versions
from tfpatch.model.tree.folder import FolderTree

# The major versions that the generated workspace is written for, each with the release that
# bazelisk is told to run.
BAZELS = {6: "6.6.0", 7: "7.7.1"}
_IDLE_SECONDS = 900


def find_bazel(given: str | None, root: Path) -> Bazel:
    """Find Bazel, and have bazelisk run a release that suits the generated workspace.

    Left to itself, bazelisk would run the tree's own, which may be too old, or else the latest.
    """
    users_choice = os.environ.get(tool.BAZELISK_VERSION, "")
    for major in BAZELS:
        if users_choice.startswith(f"{major}."):
            return tool.find(given, root)

    major = max(BAZELS)
    trees_range = versions.bazel_range(FolderTree(root))
    if trees_range and trees_range[0].major in BAZELS:
        major = trees_range[0].major
    return tool.find(given, root, version=BAZELS[major])


def usable_version(bazel: Bazel) -> Version:
    """Ask for Bazel's version, and refuse one that the workspace is not written for."""
    version = bazel.version(may_start_server=False)
    if version.major not in BAZELS:
        raise EnvironmentFault(
            f"--prebuilt needs Bazel 6 or 7, and {bazel.program} is {version}",
            hint=tool.HOW_TO_GET,
        )
    return version


def bazel_in(place: Path, bazel: Bazel) -> Bazel:
    """Return this Bazel as it runs in the workspace below `place`, a folder of the cache."""
    return bazel.within(
        place / "workspace",
        f"--output_user_root={cache.folder('prebuilt', 'bazel')}",
        f"--output_base={place / 'output'}",
        f"--max_idle_secs={_IDLE_SECONDS}",
        # The user's own options are meant for a full build.
        "--nohome_rc",
        "--nosystem_rc",
    )
