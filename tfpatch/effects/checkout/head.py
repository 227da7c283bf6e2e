"""What git knows of HEAD: where it is, its files, and which commits are a set's own."""

import functools
import os
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from tfpatch.ground.system import git
from tfpatch.ground.system.errors import EnvironmentFault
from tfpatch.ground.system.files import File
from tfpatch.ground.text.diff.gitdiff import blob_id

TRAILER = "Tfpatch-Set: "
MOST_COMMITS_SEARCHED = 2000

# Author, date and subject. Unlike its id, they stay with a commit that is rebased.
_FINGERPRINT = "%ae %at %s"


@dataclass(frozen=True)
class Position:
    """Where HEAD is, and how many moves its reflog has seen."""

    commit: str
    reflog_length: int


@dataclass(frozen=True)
class Commit:
    id: str
    parent: str | None
    fingerprint: str
    message: str


@dataclass(frozen=True)
class _Move:
    """One entry of HEAD's reflog."""

    commit: str
    tree: str
    time: int
    fingerprint: str
    action: str


def _ask(root: Path, *arguments: str) -> str:
    """git's answer, which is empty where there is no git or it refuses the repository."""
    with git.in_background(root, *arguments) as answer:
        return answer().decode(errors="replace")


class Head:
    """Asks git only when it must, and once.

    `recorded` is HEAD's position in the saved state. For a state that has none, `saved_at` is the
    time when it was written.
    """

    def __init__(self, root: Path, recorded: Position | None, saved_at: int = 0) -> None:
        self._saved_at = saved_at
        self._root = root
        self._recorded = recorded
        self._listings: dict[tuple[str, str], tuple[int, str] | None] = {}
        self._contents: dict[str, bytes] = {}
        self._unconverted: set[str] = set()

    @functools.cached_property
    def commit(self) -> str | None:
        """None without a repository that git will read, or before its first commit."""
        if not git.find_repository(self._root):
            return None
        return _ask(self._root, "rev-parse", "--quiet", "--verify", "HEAD^{commit}").strip() or None

    @functools.cached_property
    def recorded_commit(self) -> str | None:
        """None where the state names none, or the repository no longer has it."""
        return self.existing(self._recorded.commit if self._recorded else None)

    @property
    def position(self) -> Position | None:
        if self._has_stood_still:
            return self._recorded
        return Position(self.commit, len(self._reflog)) if self.commit else None

    def existing(self, commit: str | None) -> str | None:
        if not (commit and self.commit):
            return None
        return commit if commit == self.commit else git.resolve(self._root, f"{commit}^{{commit}}")

    def expect(self, files: Iterable[File | None]) -> None:
        """Names contents that the commits are likely to have, which then need not be asked for."""
        for file in files:
            if file:
                self._contents[blob_id(file.data)] = file.data

    def read_unconverted(self, path: str) -> None:
        """From now on, gives this file as git stores it."""
        self._unconverted.add(path)

    def look_up(self, commit: str, paths: Iterable[str]) -> None:
        """Lists many files in one call, ahead of `read`."""
        unknown = [path for path in paths if (commit, path) not in self._listings]
        if not unknown:
            return
        self._listings.update({(commit, path): None for path in unknown})
        listing = git.run(self._root, "ls-tree", "-z", commit, "--", *unknown)
        for row in filter(None, os.fsdecode(listing).split("\0")):
            facts, _, path = row.partition("\t")
            mode, kind, blob = facts.split()
            if kind == "blob":
                self._listings[commit, path] = (int(mode, 8), blob)

    def entry(self, commit: str, path: str) -> tuple[int, str] | None:
        """A file's mode and blob id."""
        self.look_up(commit, [path])
        return self._listings[commit, path]

    def read(self, commit: str, path: str) -> File | None:
        """A file of a commit, as git would check it out."""
        entry = self.entry(commit, path)
        if not entry:
            return None
        mode, blob = entry
        if path in self._unconverted:
            return File(git.run(self._root, "cat-file", "blob", blob), mode)
        if blob not in self._contents:
            self._contents[blob] = git.run(
                self._root,
                "cat-file",
                "--filters",
                f"{commit}:./{path}",
            )
        return File(self._contents[blob], mode)

    def renames(
        self,
        paths: Collection[str],
        known: Mapping[str, Collection[str]],
    ) -> Mapping[str, str]:
        """The new names of those files that HEAD has renamed, and git has carried edits to.

        `known` has each set's fingerprints, since the edits may be in its own commits.
        """
        old, new = self.recorded_commit, self.commit
        if not (old and new) or old == new:
            return {}
        self.look_up(old, paths)
        self.look_up(new, paths)
        lost = [path for path in paths if self.entry(old, path) and not self.entry(new, path)]
        if not lost:
            return {}
        # Comparing all of two releases takes git many seconds, so only edited files are candidates.
        listing = git.run(self._root, "diff-index", "-z", "--name-only", "--relative", new)
        own = {commit.id for name in known for commit in self.own_commits(name, known[name])}
        if own:
            listed = ("--stdin", "--no-commit-id", "-r", "-z", "--name-only", "--relative")
            listing += git.run(
                self._root, "diff-tree", *listed, stdin=("\n".join(own) + "\n").encode()
            )
        edited = [path for path in os.fsdecode(listing).split("\0") if path and path not in paths]
        options = ("-r", "-z", "-M", "--diff-filter=R", "--name-status", "--relative")
        try:
            listing = git.run(self._root, "diff-tree", *options, old, new, "--", *lost, *edited)
        except EnvironmentFault:
            return {}  # a partial clone that lacks the old files
        fields = os.fsdecode(listing).split("\0")
        renamed = dict(zip(fields[1::3], fields[2::3], strict=True))
        return {path: renamed[path] for path in lost if path in renamed}

    def own_commits(self, name: str, known: Collection[str]) -> list[Commit]:
        """The commits in HEAD's history that may hold a set because it was applied here.

        `known` are the fingerprints that the state has for that set.
        """
        trailer = f"\n{TRAILER}{name}\n"
        own = []
        for commit in self._history:
            if commit.fingerprint in known or trailer in commit.message:
                own.append(commit)
        return own

    @functools.cached_property
    def made_here(self) -> list[str]:
        """The fingerprints of the commits that were made from the files as tfpatch left them.

        A commit that follows a stash, a reset or a switch of branch is left out. The sets' edits
        may have been away then, so a like edit in that commit need not be theirs. It counts
        after all if it has the very files of one that counts, as when commits are squashed.
        """
        if self._has_stood_still:
            return []
        moves = self._reflog
        previous = None
        if self._recorded:
            seen, previous = self._recorded.reflog_length, self._recorded.commit
            if seen and (seen > len(moves) or moves[seen - 1].commit != previous):
                return []  # git has expired entries since
            moves = moves[seen:]
        else:
            moves = [move for move in moves if move.time >= self._saved_at]
        fingerprints = []
        trees = set()
        is_undisturbed = True
        for move in moves:
            if move.action.startswith("commit"):
                is_undisturbed = is_undisturbed or move.tree in trees
                if is_undisturbed:
                    fingerprints.append(move.fingerprint)
                    trees.add(move.tree)
            elif move.action.startswith("checkout"):
                is_undisturbed = is_undisturbed and move.commit == previous
            elif move.action.startswith("reset"):
                is_undisturbed = False
            elif move.action.startswith(("pull", "merge", "rebase")):
                is_undisturbed = True
            previous = move.commit
        return fingerprints

    @functools.cached_property
    def _has_stood_still(self) -> bool:
        """Whether the reflog's own file shows no move since the state was saved.

        That spares git from looking up the commit of each entry, of which there can be thousands.
        """
        repository = git.find_repository(self._root)
        if not (repository and self._recorded and self._recorded.commit == self.commit):
            return False
        try:
            entries = (repository.git_dir / "logs/HEAD").read_bytes().count(b"\n")
        except OSError:
            return False
        return entries == self._recorded.reflog_length

    @functools.cached_property
    def _reflog(self) -> list[_Move]:
        """Oldest first."""
        layout = f"--format=%H %T %gd%n{_FINGERPRINT}%n%gs"
        moves = []
        for row in reversed(self._log("--walk-reflogs", "--date=unix", layout)):
            facts, fingerprint, action = row.split("\n", 2)
            commit, tree, selector = facts.split()
            time = int(selector.partition("@{")[2].removesuffix("}"))
            moves.append(_Move(commit, tree, time, fingerprint, action))
        return moves

    @functools.cached_property
    def _history(self) -> list[Commit]:
        commits = []
        limit = f"--max-count={MOST_COMMITS_SEARCHED}"
        for row in self._log(limit, f"--format=%H %P%n{_FINGERPRINT}%n%B"):
            ids, fingerprint, message = row.split("\n", 2)
            commit, *parents = ids.split()
            commits.append(Commit(commit, parents[0] if parents else None, fingerprint, message))
        return commits

    def _log(self, *options: str) -> list[str]:
        if not self.commit:
            return []
        answer = _ask(self._root, "log", "-z", "--no-show-signature", *options, "HEAD", "--")
        return [row for row in answer.split("\0") if row]
