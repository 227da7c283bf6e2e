"""Choosing the revisions on which to try a set that `capture` or `rebase` changes."""

import re
from collections.abc import Iterable
from pathlib import Path

from packaging.version import Version

from tfpatch.effects.authoring import ranges
from tfpatch.ground.system import git
from tfpatch.model.layout import versions

_RELEASE_TAG = re.compile(r"v\d+\.\d+\.\d+(-rc\d+)?")
_MOST_TAGS = 24


def release_tags(root: Path, near: Iterable[Version]) -> list[str]:
    """Lists one tag for each version, oldest first.

    Where those are many, a minor version gives only its last, unless it has one of `near`.
    """
    listing = git.line(root, "for-each-ref", "--format=%(refname:strip=2)", "refs/tags")
    tags = sorted(filter(_RELEASE_TAG.fullmatch, listing.split()), key=Version)
    by_version = {versions.plain(Version(tag)): tag for tag in tags}
    if len(by_version) <= _MOST_TAGS:
        return list(by_version.values())
    near_minors = {ranges.minor(version) for version in near}
    chosen = {}
    for version, tag in by_version.items():
        minor = ranges.minor(version)
        chosen[str(version) if minor in near_minors else minor] = tag
    return list(chosen.values())


def distinct(root: Path, names: Iterable[str], other_than: str) -> list[str]:
    """Keeps the first name of each commit that the repository has, but for one commit."""
    left_out = git.resolve(root, f"{other_than}^{{commit}}")
    by_commit: dict[str, str] = {}
    for name in dict.fromkeys(names):
        commit = git.resolve(root, f"{name}^{{commit}}")
        if commit and commit != left_out:
            by_commit.setdefault(commit, git.stable_name(root, commit) if name == commit else name)
    return list(by_commit.values())
