"""Choosing the revisions on which to try a set that `capture` or `rebase` has changed."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from packaging.version import Version

from tfpatch.effects.authoring import ranges
from tfpatch.ground.system import git
from tfpatch.model.layout import versions

_RELEASE_TAG = re.compile(r"v\d+\.\d+\.\d+(-rc\d+)?")
# Each tag costs two plans, and upstream has about 200 tags.
_MOST_TAGS = 24


def release_tags(root: Path, *, near: Sequence[Version]) -> list[str]:
    """List one tag for each released version, oldest first.

    If those are too many, each minor version gives only its last tag. The minor versions of `near`
    always give all of theirs. Another project has no tag that names a release of TensorFlow.
    """
    if versions.OTHER_PROJECT in near:
        return []
    tags = [tag for tag in git.tags(root) if _RELEASE_TAG.fullmatch(tag)]
    tags.sort(key=Version)

    # A later tag replaces an earlier one here, so a release wins over its candidates.
    tag_by_version = {}
    for tag in tags:
        tag_by_version[versions.plain(Version(tag))] = tag
    if len(tag_by_version) <= _MOST_TAGS:
        return list(tag_by_version.values())

    near_minors = {ranges.minor(version) for version in near}
    last_tag_of_group = {}
    for version, tag in tag_by_version.items():
        group = ranges.minor(version)
        if group in near_minors:
            group = str(version)
        last_tag_of_group[group] = tag
    return list(last_tag_of_group.values())


def distinct(root: Path, names: Iterable[str], *, other_than: str) -> list[str]:
    """Keep the first name of each commit, leaving out `other_than` and what the clone lacks."""
    left_out = git.resolve_commit(root, other_than)
    name_by_commit: dict[str, str] = {}
    for name in dict.fromkeys(names):
        commit = git.resolve_commit(root, name)
        if not commit or commit == left_out or commit in name_by_commit:
            continue
        if name == commit:  # a tag says more to the user than an id
            name = git.stable_name(root, commit)
        name_by_commit[commit] = name
    return list(name_by_commit.values())
