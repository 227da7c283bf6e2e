"""How far a tree is from the wheel that stands in for its build."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from packaging.version import Version

from tfpatch.effects.wheel.probe import Wheel
from tfpatch.ground.system import git
from tfpatch.ground.text import plain_text
from tfpatch.model.layout import places, versions
from tfpatch.model.ops import roles
from tfpatch.model.tree.revision import RevisionTree
from tfpatch.model.tree.view import Tree


@dataclass(frozen=True, kw_only=True)
class Origin:
    """The commit that a tree rests on."""

    repository: Path
    commit: str
    # The release that a pin names this commit as. The cache's repository has no tags to say so.
    pinned_version: Version | None = None


@dataclass(frozen=True, kw_only=True)
class CommitsApart:
    """How the histories of a tree and of the wheel's tag differ."""

    only_in_tree: int
    only_in_tag: int


@dataclass(frozen=True, kw_only=True)
class Distance:
    """How a tree, before the change that is tried, compares with a wheel."""

    tree_release: Version
    wheel_version: Version
    tag: str  # the name that the wheel's source has in upstream's repository
    commits: CommitsApart | None  # None where git does not know
    shared_headers: int  # those of core that both have
    differing_headers: int
    # The changed files were, before the change, those that the wheel was built from.
    is_stock: bool
    has_tag: bool = False  # the files were compared with the tag, and not just with the wheel

    @property
    def is_zero(self) -> bool:
        """Whether all evidence says that the tree is the wheel's own source."""
        is_at_tag = self.commits == CommitsApart(only_in_tree=0, only_in_tag=0)
        return is_at_tag and not self.differing_headers


def measure(base: Tree, wheel: Wheel, *, origin: Origin | None, paths: Iterable[str]) -> Distance:
    """Compare a tree with a wheel. `paths` are the files that the change touches."""
    tree_release = versions.release(base)
    wheel_version = Version(wheel.version)
    tag = _tag_of(wheel_version)
    tag_commit = _commit_of_wheel(origin, wheel_version)
    shared_headers, differing_headers = _compare_headers(base, wheel)

    # The wheel holds no test, so what a test was before the change does not matter.
    code_paths = [path for path in paths if roles.is_code(path) and not roles.is_program(path)]
    commits = None
    if origin and tag_commit:
        commits = _count_commits(origin, tag_commit)
        with RevisionTree(origin.repository, tag_commit) as tagged:
            is_stock = all(_text(base, path) == _text(tagged, path) for path in code_paths)
    else:
        is_stock = tree_release == wheel_version and shared_headers > 0 and not differing_headers

    # A wheel that was built from a patched tree has the version of the release all the same.
    if any(_wheel_has_other_text(wheel, base, path) for path in code_paths):
        is_stock = False

    return Distance(
        tree_release=tree_release,
        wheel_version=wheel_version,
        tag=tag,
        commits=commits,
        shared_headers=shared_headers,
        differing_headers=differing_headers,
        is_stock=is_stock,
        has_tag=bool(tag_commit),
    )


def _tag_of(version: Version) -> str:
    """Name a release's tag. That of 2.16.0rc0 is v2.16.0-rc0."""
    return "v" + re.sub(r"(?<=\d)(?=rc)", "-", str(version))


def _commit_of_wheel(origin: Origin | None, wheel_version: Version) -> str | None:
    """Find the commit that the wheel was built from, if the tree's repository has it."""
    if not origin:
        return None
    if origin.pinned_version == wheel_version:
        return origin.commit
    return git.resolve_commit(origin.repository, f"refs/tags/{_tag_of(wheel_version)}")


def _count_commits(origin: Origin, tag_commit: str) -> CommitsApart | None:
    if origin.commit == tag_commit:
        return CommitsApart(only_in_tree=0, only_in_tag=0)
    # A shallow clone would give a number, and a wrong one.
    if git.line(origin.repository, "rev-parse", "--is-shallow-repository") == "true":
        return None
    both_sides = f"{origin.commit}...{tag_commit}"
    counts = git.line(origin.repository, "rev-list", "--left-right", "--count", both_sides)
    only_in_tree, only_in_tag = counts.split()
    return CommitsApart(only_in_tree=int(only_in_tree), only_in_tag=int(only_in_tag))


def _compare_headers(base: Tree, wheel: Wheel) -> tuple[int, int]:
    """Count the core headers that the wheel shares with the tree, and those that differ.

    The wheel's other headers are mostly generated, and no tree has those.
    """
    include_folder = Path(wheel.includes[0])
    shared = 0
    differing = 0
    for path in _core_headers(include_folder):
        text = _text(base, path)
        if text is None:
            continue
        shared += 1
        if text != (include_folder / path).read_bytes():
            differing += 1
    return shared, differing


def _core_headers(include_folder: Path) -> Iterator[str]:
    for parent, _, names in os.walk(include_folder / places.CORE):
        folder = os.path.relpath(parent, include_folder)
        for name in names:
            if roles.is_standard_header(name):
                yield f"{folder}/{name}"


def _wheel_has_other_text(wheel: Wheel, base: Tree, path: str) -> bool:
    """Whether the wheel has its own copy of a header or a module, and that is not the tree's."""
    include_folder = Path(wheel.includes[0])
    if roles.is_python(path):
        copy = include_folder.parent / path.removeprefix(f"{places.TOP}/")
    else:
        copy = include_folder / path
    return copy.is_file() and copy.read_bytes() != _text(base, path)


def _text(tree: Tree, path: str) -> bytes | None:
    """Read a file with the line ends that upstream has, whatever git has checked out."""
    file = tree.read(path)
    if not file:
        return None
    return plain_text.with_lf(file.data)
