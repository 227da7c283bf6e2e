"""Which tree a user asks `try` to plan on, and where that is."""

import contextlib
from dataclasses import dataclass
from pathlib import Path

from tfpatch.actions.boundary import WrongUsage
from tfpatch.actions.matrix import revisions
from tfpatch.actions.reporter import Reporter
from tfpatch.effects.releases import partial_clones, pins
from tfpatch.effects.releases.pins import Pin
from tfpatch.effects.wheel.distance import Origin
from tfpatch.ground.system import git
from tfpatch.ground.system.errors import BadInput
from tfpatch.model.layout.root import find_root


@dataclass(frozen=True, kw_only=True)
class TreeChoice:
    """The tree that a user asks for. Nothing is read until `locate` is called."""

    tree: Path | None = None
    is_tree_typed: bool = False  # `tree` was given with this command, and not by the environment
    rev: str | None = None
    release: str | None = None
    pins_file: Path | None = None
    repository: str | None = None

    @property
    def is_explicit(self) -> bool:
        """Whether the command itself names a tree."""
        return self.is_tree_typed or self.rev is not None or self.release is not None

    def has_checkout_at_hand(self) -> bool:
        """Tell whether the environment names a checkout, or the current folder is in one."""
        if self.tree:
            return True
        with contextlib.suppress(BadInput):
            find_root(None)
            return True
        return False


@dataclass(frozen=True, kw_only=True)
class TreePlace:
    """Where a tree is: the files of a checkout, or a revision in a repository."""

    folder: Path
    rev: str | None = None
    pin: Pin | None = None  # if `rev` is a pinned release's commit

    def origin(self) -> Origin:
        """Find the commit that `rev` names now. A branch may move during a watch."""
        assert self.rev is not None
        commit = git.resolve_commit(self.folder, self.rev)
        if not commit:
            raise BadInput(f"the repository at {self.folder} has no revision {self.rev!r}")
        pinned_version = self.pin.version if self.pin else None
        return Origin(repository=self.folder, commit=commit, pinned_version=pinned_version)


def locate(choice: TreeChoice, reporter: Reporter) -> TreePlace:
    """Find the chosen tree. A pinned release is fetched on first use, and is not checked out."""
    if choice.release is not None:
        return _locate_release(choice, choice.release, reporter)

    root = find_root(choice.tree, or_repository=choice.rev is not None)
    place = TreePlace(folder=root, rev=choice.rev)
    if choice.rev is not None:
        if not git.ask(root, "rev-parse", "--git-dir"):
            raise BadInput(f"{root} is not a git repository")
        partial_clones.fill(root, place.origin().commit)
    return place


def _locate_release(choice: TreeChoice, release: str, reporter: Reporter) -> TreePlace:
    if choice.is_tree_typed:
        raise WrongUsage("--tree and --release do not go together.")
    if choice.rev is not None:
        raise WrongUsage("--rev and --release do not go together.")

    all_pins = pins.load(choice.pins_file, choice.repository)
    pin = all_pins.find(release)
    location = revisions.locate(pin, all_pins.repository, reporter)
    return TreePlace(folder=location.repository, rev=location.commit, pin=pin)
