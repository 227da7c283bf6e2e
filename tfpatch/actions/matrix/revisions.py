"""Finding the revisions of a matrix: in a clone on this machine, or fetched into the cache."""

from dataclasses import dataclass
from pathlib import Path

from tfpatch.actions.reporter import Reporter
from tfpatch.effects.releases import partial_clones, store
from tfpatch.effects.releases.pins import Pin
from tfpatch.ground.system import git
from tfpatch.ground.system.errors import EnvironmentFault
from tfpatch.model.layout.root import MARKER, find_root

# A pinned release, or else any name that git knows.
Revision = Pin | str


@dataclass(frozen=True, kw_only=True)
class Location:
    """A commit, and a repository on this machine that has all its files."""

    repository: Path
    commit: str


def name_of(revision: Revision) -> str:
    if isinstance(revision, Pin):
        return revision.tag
    return revision


def local_clone(tree: Path | None) -> Path | None:
    """Find the given repository, or else the clone of TensorFlow around the current folder."""
    if tree:
        return find_root(tree, or_repository=True)
    for folder in (Path.cwd(), *Path.cwd().parents):
        if (folder / MARKER).is_file() and git.find_repository(folder):
            return folder
    return None


def locate(revision: Revision, source: str, reporter: Reporter) -> Location:
    """Find a revision's commit. A `source` that is a folder is read in place, and not fetched."""
    if Path(source).is_dir():
        return _locate_in_folder(revision, source)

    if isinstance(revision, Pin):
        commit = store.pinned_commit(revision, source, reporter.say)
    else:
        commit = store.latest_commit(revision, source, reporter.say)
    return Location(repository=store.folder(), commit=commit)


def _locate_in_folder(revision: Revision, source: str) -> Location:
    repository = Path(source)
    if isinstance(revision, Pin):
        # The full name, so that a branch cannot stand in for the tag.
        commit = git.resolve_commit(repository, f"refs/tags/{revision.tag}")
        if not commit:
            raise EnvironmentFault(f"{source} has no tag {revision.tag}")
        pinned_commit = revision.commit or store.remembered(revision, source)
        store.require_pinned(revision, pinned_commit, commit, source)
    else:
        commit = git.resolve_commit(repository, revision)
        if not commit:
            raise EnvironmentFault(f"{source} has no revision {revision}")

    partial_clones.fill(repository, commit)
    return Location(repository=repository, commit=commit)
