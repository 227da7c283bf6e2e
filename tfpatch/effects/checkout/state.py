"""The values that describe a checkout: its applied sets, and what the files hold of each.

`state_file` stores and loads them.
"""

from collections.abc import Mapping
from dataclasses import field
from enum import StrEnum
from pathlib import Path

from tfpatch.effects.checkout.head import Head
from tfpatch.effects.checkout.reflog import Position
from tfpatch.ground.system.files import Change, File
from tfpatch.ground.system.frozen import frozen
from tfpatch.model.tree.folder import FolderTree
from tfpatch.plan.set_plan import SetPlan

# Files by path. None stands for a file that does not exist.
Files = Mapping[str, File | None]


@frozen
class PlanInputs:
    """What a set's plan was made on. The files and folders are those of the tree without sets."""

    commit: str | None
    release: str
    below: tuple[str, ...]  # the names of the sets that were applied under it
    files: Mapping[str, str | None]  # a digest of each file that it read; None for a missing one
    folders: Mapping[str, str]  # a digest of each listing that it read
    code: str | None = None  # a digest of the tfpatch that made the plan; older states have none


@frozen
class AppliedSet:
    """The record of one set in a checkout. It has all that is needed to revert the set."""

    plan: SetPlan
    source: str  # where the set came from: a path, or `bundled:NAME`
    contents: Mapping[str, File]  # a copy of the set's own files, since its folder may go
    inputs: PlanInputs | None = None  # None for a plan from format 1
    # Edits that have left the plan since HEAD moved: HEAD has them, or has no place for them.
    # They are kept because HEAD may move back.
    dormant: tuple[Change, ...] = ()
    commits: tuple[str, ...] = ()  # fingerprints of the commits made here while it was applied
    patch_commits: tuple[str, ...] = ()  # those of them that `apply --commit-each` made
    names: Mapping[str, str] = field(default_factory=dict)  # the values that selected its entries

    @property
    def name(self) -> str:
        return self.plan.name

    @property
    def all_changes(self) -> tuple[Change, ...]:
        """The plan's changes, then the dormant ones."""
        return self.plan.changes + self.dormant


@frozen
class StopSnapshot:
    """The checkout as a rebase left it at a conflict. It tells what the user has changed since."""

    commit: str  # HEAD; empty where there was none
    # Each file that differed from HEAD. An untracked file that is nothing to the set is None.
    files: Files


@frozen
class StoppedRebase:
    """A `tfpatch rebase` that has stopped at a conflict, and waits for the user."""

    source: str
    contents: Mapping[str, File]  # the set as it was
    library: str
    origin: str  # the revision that the set is ported from
    onto: str
    resolutions: Mapping[str, Files | None]  # by part; None where that was skipped
    pending: str  # the part with the conflict
    saved: Files  # what the checkout had where the markers now are
    stop: StopSnapshot | None = None  # format 1 did not record it
    names: Mapping[str, str] = field(default_factory=dict)  # the values that select the entries


@frozen
class SetSurvey:
    """What the files on disk hold of one set. Every command works this out afresh."""

    applied: AppliedSet  # with its changes carried over to the present HEAD
    is_gone: bool
    gone_files: tuple[str, ...]  # they hold none of its edits
    modified_files: tuple[str, ...]  # they hold some, and have been edited since
    overridden_files: tuple[str, ...]  # the user has changed the set's own lines in them
    upstream_files: tuple[str, ...]  # HEAD has edits of the set in them, as its own
    missing_edits: Mapping[str, Change]  # by file, the edits that are simply not there
    tangled_lines: Mapping[str, int]  # by file, where the set cannot be told from other changes
    conflict_lines: Mapping[str, int]  # by file, the first conflict marker that git has left


@frozen
class EarlierEdits:
    """What differed from git's HEAD before the first set was applied. `capture` leaves it out."""

    commit: str | None = None  # that HEAD, where it is known
    files: Files = field(default_factory=dict)  # None is a missing file or an untracked path


@frozen
class Checkout:
    """A tree, and the sets that are applied to it. `access.opened` gives one.

    It serves for one command only, since `disk` and `head` remember what they have read.
    """

    root: Path
    state_folder: Path
    disk: FolderTree
    head: Head
    position: Position | None = None  # of the HEAD that the sets' changes rest on
    sets: list[AppliedSet] = field(default_factory=list)  # in order, the first at the bottom
    # Sets whose edits have gone. They may come back, as after `git stash pop`.
    aside: list[AppliedSet] = field(default_factory=list)
    earlier: EarlierEdits = field(default_factory=EarlierEdits)
    rebase: StoppedRebase | None = None
    surveys: Mapping[str, SetSurvey] = field(default_factory=dict)  # by name; not stored

    @property
    def known_sets(self) -> list[AppliedSet]:
        """The applied sets, then those that are aside."""
        return self.sets + self.aside

    @property
    def has_state(self) -> bool:
        """Whether there is anything to remember."""
        return bool(self.sets or self.aside or self.rebase)


class SetOutcome(StrEnum):
    """What `apply` or `revert` does to one set."""

    APPLIED = "applied"  # it was not there
    REPLACED = "replaced"  # another version of it was there
    RESTORED = "restored"  # this version was there, but some of its edits had to be made again
    UNCHANGED = "unchanged"
    REVERTED = "reverted"
    FORGOTTEN = "forgotten"  # its record is dropped, and its edits stay


@frozen
class Transition:
    """A planned step from the sets that are applied to those that should be."""

    sets: list[AppliedSet]  # all that are applied afterwards, in order
    writes: list[Change]  # each from the file that is on disk now
    outcomes: dict[str, SetOutcome]  # by name, for the sets that the command is about
