"""The Bazel for a full build: one of the versions that the tree accepts."""

from pathlib import Path

from packaging.version import Version

from tfpatch.effects.bazel import tool
from tfpatch.effects.bazel.tool import Bazel
from tfpatch.ground.system.errors import EnvironmentFault
from tfpatch.ground.system.say import Say
from tfpatch.model.layout import versions
from tfpatch.model.tree.view import Tree


def find(tree: Tree, root: Path, *, program: str | None, version: str | None = None) -> Bazel:
    """Find Bazel, and tell bazelisk which one to run where nothing else does.

    Before 2.1 there is no .bazelversion, and bazelisk would run the latest Bazel.
    """
    bazel = tool.find(program, root, version)
    accepted = versions.bazel_range(tree)
    if not accepted or _is_told_a_version(bazel):
        return bazel
    _, highest = accepted
    return tool.find(program, root, str(highest))


def _is_told_a_version(bazel: Bazel) -> bool:
    """Return whether bazelisk would find a version in any of the places where it looks."""
    if bazel.environment.get(tool.BAZELISK_VERSION):
        return True
    if (bazel.workspace / ".bazelversion").exists():
        return True
    settings = bazel.workspace / ".bazeliskrc"
    return settings.is_file() and tool.BAZELISK_VERSION.encode() in settings.read_bytes()


def require_accepted_version(tree: Tree, bazel: Bazel, say: Say) -> Version:
    """Refuse a Bazel that the tree would refuse, and return the version of any other."""
    version = bazel.version()
    accepted = versions.bazel_range(tree)
    if not accepted:
        return version
    lowest, highest = accepted
    if lowest <= version <= highest:
        return version

    wanted = str(lowest)
    if highest != lowest:
        wanted += f" to {highest}"
    message = f"this tree asks for Bazel {wanted}, and {bazel.program} is {version}"

    # From 1.0 on, Bazel's minor releases are compatible with those before them.
    is_compatible = version > highest and version.major == highest.major and version.major > 0
    if not is_compatible:
        hint = "bazelisk picks the right one by itself. `--prebuilt` takes Bazel 6 or 7."
        raise EnvironmentFault(message, hint=hint)
    say(message)
    return version
