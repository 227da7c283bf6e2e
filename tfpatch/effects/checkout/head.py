"""What git knows of HEAD: where it is, which files it has, and which commits are a set's own."""

import functools
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from tfpatch.effects.checkout import reflog
from tfpatch.effects.checkout.reflog import Move, Position
from tfpatch.ground.system import git
from tfpatch.ground.system.errors import EnvironmentFault
from tfpatch.ground.system.files import File
from tfpatch.ground.text.diff.gitdiff import blob_id

MOST_COMMITS_SEARCHED = 2000
_PATHS_ONLY = ("-z", "--name-only", "--relative")


class Commit(NamedTuple):
    """A commit in HEAD's history."""

    id: str
    parent: str | None  # the first parent; None at the start of the history
    fingerprint: str
    message: str


def trailer(set_name: str) -> str:
    """Return the line that marks a commit which `apply --commit` made for a set."""
    return f"Tfpatch-Set: {set_name}\n"


def has_trailer(message: str, set_name: str) -> bool:
    """Whether a commit's message says that `apply --commit` made it for this set."""
    return "\n" + trailer(set_name) in message


class Head:
    """Answers questions on HEAD and its history. It asks git only when it must, and only once.

    tfpatch works without git. So where there is none, or it refuses the repository, `commit` is
    None and the history is empty.

    `recorded` is HEAD's position in the saved state. Format 1 has none, and then the time at which
    the state was written, `saved_at`, stands in for it.
    """

    def __init__(self, root: Path, *, recorded: Position | None, saved_at: int = 0) -> None:
        self._root = root
        self._recorded = recorded
        self._saved_at = saved_at
        self._entries: dict[tuple[str, str], git.TreeEntry | None] = {}  # by commit and path
        self._contents: dict[str, bytes] = {}  # by blob id
        self._unconverted_paths: set[str] = set()

    # Where HEAD is, and where it was

    @functools.cached_property
    def commit(self) -> str | None:
        """HEAD's id. None without a repository that git will read, or before its first commit."""
        if not git.find_repository(self._root):
            return None
        answer = git.ask(self._root, "rev-parse", "--quiet", "--verify", "HEAD^{commit}")
        return answer.strip() or None

    @property
    def position(self) -> Position | None:
        """HEAD's position now, for the state to record."""
        if not self.commit:
            return None
        return Position(commit=self.commit, reflog_length=len(self._moves))

    @functools.cached_property
    def recorded_commit(self) -> str | None:
        """HEAD when the state was saved. None if that is not known, or git no longer has it."""
        if not self._recorded:
            return None
        return self.existing(self._recorded.commit)

    def existing(self, commit: str | None) -> str | None:
        """Return this commit's id if the repository still has the commit."""
        if not commit or not self.commit:
            return None
        if commit == self.commit:
            return commit
        return git.resolve_commit(self._root, commit)

    # The files of commits

    def read(self, commit: str, path: str) -> File | None:
        """Return a file of a commit, as git would check it out."""
        entry = self.entry(commit, path)
        if not entry:
            return None
        if path in self._unconverted_paths:
            return File(git.run(self._root, "cat-file", "blob", entry.object_id), entry.mode)
        if entry.object_id not in self._contents:
            self._contents[entry.object_id] = git.checked_out(self._root, commit, path)
        return File(self._contents[entry.object_id], entry.mode)

    def entry(self, commit: str, path: str) -> git.TreeEntry | None:
        """Return a file's mode and blob id, which is enough to compare two of its versions."""
        self.look_up(commit, [path])
        return self._entries[commit, path]

    def look_up(self, commit: str, paths: Iterable[str]) -> None:
        """List many files in one call of git, ahead of `read` and `entry`."""
        unknown = [path for path in paths if (commit, path) not in self._entries]
        entries = git.tree_entries(self._root, commit, unknown)
        for path in unknown:
            self._entries[commit, path] = entries.get(path)

    def expect(self, files: Iterable[File | None]) -> None:
        """Note contents that the commits are likely to have, so that `read` need not ask git."""
        for file in files:
            if file:
                self._contents[blob_id(file.data)] = file.data

    def read_unconverted(self, path: str) -> None:
        """Have `read` give this file as git stores it, with no conversion of its line ends."""
        self._unconverted_paths.add(path)

    # Commits that are a set's own

    def own_commits(self, set_name: str, fingerprints: Collection[str]) -> list[Commit]:
        """Return the recent commits that may hold a set because it was applied here, newest first.

        Those have the set's trailer, or one of the `fingerprints` that the state has for the set.
        """
        own = []
        for commit in self._history:
            if commit.fingerprint in fingerprints or has_trailer(commit.message, set_name):
                own.append(commit)
        return own

    @functools.cached_property
    def made_here(self) -> list[str]:
        """The fingerprints of the commits that the user made on the sets since the last save."""
        if self._recorded:
            return reflog.commits_since_position(self._moves, self._recorded)
        return reflog.commits_since_time(self._moves, self._saved_at)

    # Renames

    def renames(
        self, paths: Collection[str], fingerprints: Mapping[str, Collection[str]]
    ) -> dict[str, str]:
        """Return the new name of each of these files that HEAD has renamed since the last save.

        A rename is found only if git has carried the file's edits to the new name. The edits may
        be in a set's own commits, so `fingerprints` has those of each set, by its name.
        """
        old, new = self.recorded_commit, self.commit
        if not old or not new or old == new:
            return {}
        self.look_up(old, paths)
        self.look_up(new, paths)
        lost = []
        for path in paths:
            if self.entry(old, path) and not self.entry(new, path):
                lost.append(path)
        if not lost:
            return {}

        # Comparing all of two releases takes git many seconds, so only edited files are candidates.
        candidates = []
        for path in self._edited_files(new, fingerprints):
            if path not in paths:
                candidates.append(path)
        new_names = self._renames_among(lost + candidates, old=old, new=new)
        return {path: new_names[path] for path in lost if path in new_names}

    def _edited_files(self, head: str, fingerprints: Mapping[str, Collection[str]]) -> list[str]:
        """Return the files that differ from HEAD, and those that the sets' own commits changed."""
        edited = git.paths(self._root, "diff-index", *_PATHS_ONLY, head)
        own_ids = set()
        for set_name, known in fingerprints.items():
            for commit in self.own_commits(set_name, known):
                own_ids.add(commit.id)
        if own_ids:
            request = "\n".join(own_ids) + "\n"
            options = ("--stdin", "--no-commit-id", "-r", *_PATHS_ONLY)
            edited += git.paths(self._root, "diff-tree", *options, stdin=request.encode())
        return edited

    def _renames_among(self, paths: list[str], *, old: str, new: str) -> dict[str, str]:
        """Return the renames that git sees from one commit to another, among these paths."""
        options = ("-r", "-z", "-M", "--diff-filter=R", "--name-status", "--relative")
        try:
            fields = git.paths(self._root, "diff-tree", *options, old, new, "--", *paths)
        except EnvironmentFault:
            return {}  # a partial clone that lacks the old files
        # Each rename has three fields: its score, the old path and the new path.
        return dict(zip(fields[1::3], fields[2::3], strict=True))

    # The logs. `status` reads them, so they do without `git.commits`, which loads GitPython.

    @functools.cached_property
    def _moves(self) -> list[Move]:
        return reflog.parse(self._log(*reflog.LOG_OPTIONS))

    @functools.cached_property
    def _history(self) -> list[Commit]:
        limit = f"--max-count={MOST_COMMITS_SEARCHED}"
        layout = f"--format=%H %P%n{reflog.FINGERPRINT}%n%B"
        commits = []
        for entry in self._log(limit, layout):
            ids, fingerprint, message = entry.split("\n", 2)
            commit_id, *parents = ids.split()
            parent = parents[0] if parents else None
            commit = Commit(id=commit_id, parent=parent, fingerprint=fingerprint, message=message)
            commits.append(commit)
        return commits

    def _log(self, *options: str) -> list[str]:
        if not self.commit:
            return []
        answer = git.ask(self._root, "log", "-z", "--no-show-signature", *options, "HEAD", "--")
        return [entry for entry in answer.split("\0") if entry]
