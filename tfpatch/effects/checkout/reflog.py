"""Reading from git's reflog which commits the user made while the sets were applied.

An edit of a set can reach HEAD in two ways. The user commits it, and then it is still the set's,
and `revert` takes it out. Or upstream makes the same edit, and then `revert` must leave it. The
files look the same in both cases, but HEAD's reflog shows how each commit came.
"""

from collections.abc import Sequence
from typing import NamedTuple

# Author, date and subject, as a format of `git log`. Unlike its id, they stay with a commit that
# is rebased.
FINGERPRINT = "%ae %at %s"

# With these, `git log` prints the entries that `parse` reads.
LOG_OPTIONS = ("--walk-reflogs", "--date=unix", f"--format=%H %T %gd%n{FINGERPRINT}%n%gs")


class Position(NamedTuple):
    """Where HEAD is, and how many moves its reflog has seen."""

    commit: str
    reflog_length: int


class Move(NamedTuple):
    """One entry of HEAD's reflog."""

    commit: str  # where HEAD went
    tree: str
    time: int
    fingerprint: str
    action: str  # such as "commit: Fix the kernel" or "reset: moving to HEAD"


def parse(entries: Sequence[str]) -> list[Move]:
    """Turn the entries that `git log` printed, newest first, into moves, oldest first."""
    moves = []
    for entry in reversed(entries):
        ids, fingerprint, action = entry.split("\n", 2)
        commit, tree, selector = ids.split()
        # The selector looks like HEAD@{1700000000}.
        time = int(selector.partition("@{")[2].removesuffix("}"))
        move = Move(commit=commit, tree=tree, time=time, fingerprint=fingerprint, action=action)
        moves.append(move)
    return moves


def commits_since_position(moves: Sequence[Move], position: Position) -> list[str]:
    """Return the fingerprints of the commits made on the sets since HEAD was at a position.

    There are none if git has expired entries since, as the position cannot be found then.
    """
    seen = position.reflog_length
    if seen > len(moves):
        return []
    if seen and moves[seen - 1].commit != position.commit:
        return []
    return _commits_made_on_the_sets(moves[seen:], start=position.commit)


def commits_since_time(moves: Sequence[Move], time: int) -> list[str]:
    """Return the fingerprints of the commits made on the sets since a time, in seconds."""
    later_moves = [move for move in moves if move.time >= time]
    return _commits_made_on_the_sets(later_moves, start=None)


def _commits_made_on_the_sets(moves: Sequence[Move], *, start: str | None) -> list[str]:
    """Return the fingerprints of the commits that were made from the files as tfpatch left them.

    A commit that follows a stash, a reset or a switch of branch is left out. The sets' edits may
    have been away then, so a like edit in that commit need not be theirs.
    """
    fingerprints = []
    counted_trees = set()
    previous_commit = start
    is_undisturbed = True
    for move in moves:
        if move.action.startswith("commit"):
            # It counts after all if it has the very files of one that counts, as after a squash.
            if move.tree in counted_trees:
                is_undisturbed = True
            if is_undisturbed:
                fingerprints.append(move.fingerprint)
                counted_trees.add(move.tree)
        elif move.action.startswith("checkout"):
            # Starting a new branch leaves the files alone.
            if move.commit != previous_commit:
                is_undisturbed = False
        elif move.action.startswith("reset"):  # a stash shows as a reset too
            is_undisturbed = False
        elif move.action.startswith(("pull", "merge", "rebase")):
            # People stash in order to pull, and then take the edits back.
            is_undisturbed = True
        previous_commit = move.commit
    return fingerprints
