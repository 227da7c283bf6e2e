"""One git commit for each set. It holds that set's changes and none of the user's, staged or not."""

import os
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tfpatch import git
from tfpatch.checkout.access import Checkout
from tfpatch.checkout.state import AppliedSet
from tfpatch.checkout.survey import has_trace
from tfpatch.checkout.transition import Transition
from tfpatch.edits.merge import Collision, merge_files
from tfpatch.errors import BadInput, EnvironmentFault, Refused
from tfpatch.plan import SYMLINK, Change, File


@dataclass(frozen=True)
class Commits:
    """Made, but on no branch yet: every reason to refuse shows before a file is written."""

    parent: str
    ids: dict[str, str]  # by the set's name, in order
    index_entries: bytes


def prepare(checkout: Checkout, transition: Transition) -> Commits:
    root = checkout.root
    repository = git.find_repository(root)
    head = git.resolve(root, "HEAD^{commit}") if repository else None
    if not repository or not head:
        raise BadInput(f"--commit needs a git repository with a commit, and {root} is not in one")
    for marker in ("index.lock", "MERGE_HEAD"):
        if (repository.git_dir / marker).exists():
            raise EnvironmentFault(f"git is in the middle of something: {repository.git_dir / marker} exists")
    ids: dict[str, str] = {}
    entries = b""
    tip = head
    with tempfile.TemporaryDirectory() as scratch:
        index = {"GIT_INDEX_FILE": f"{scratch}/index"}
        git.run(root, "read-tree", head, env=index)
        for applied in (found for found in transition.sets if found.name in transition.outcomes):
            old = [c for other in checkout.sets if other.name == applied.name for c in other.plan.changes]
            changes = _changes(root, tip, old, applied)
            if not changes:
                continue
            _refuse_staged(root, changes)
            new_entries = b"".join(_entry(root, repository.prefix, change, len(head)) for change in changes)
            git.run(repository.top, "update-index", "-z", "--index-info", stdin=new_entries, env=index)
            message = f"Apply {applied.name} {applied.plan.version}\n\nWritten by tfpatch.\n"
            tree = git.line(repository.top, "write-tree", env=index)
            tip = ids[applied.name] = git.line(root, "commit-tree", tree, "-p", tip, stdin=message.encode())
            entries += new_entries
    return Commits(head, ids, entries)


def publish(checkout: Checkout, commits: Commits) -> None:
    repository = git.find_repository(checkout.root)
    if repository and commits.ids:
        git.run(
            repository.top, "update-ref", "-m", "tfpatch apply", "HEAD", [*commits.ids.values()][-1], commits.parent
        )
        git.run(repository.top, "update-index", "-z", "--index-info", stdin=commits.index_entries)


def _changes(root: Path, commit: str, old: Sequence[Change], applied: AppliedSet) -> list[Change]:
    """Take the set's old version out of the committed files, and put its new one in."""
    old_changes, new_changes = ({change.path: change for change in side} for side in (old, applied.plan.changes))
    changes = []
    for path in sorted(old_changes | new_changes):
        file = committed = _committed(root, commit, path)
        previous, current = old_changes.get(path), new_changes.get(path)
        try:
            if previous and has_trace(previous, file):
                if previous == current:
                    continue
                file = merge_files(previous.after, previous.before, file)
            if current:
                file = merge_files(current.before, current.after, file)
        except Collision:
            cause = "its edit there rests on changes that are not committed" if committed else "git does not track it"
            raise Refused(
                f"cannot commit {applied.name}: {path}: {cause}; nothing was changed",
                hint="Commit that file first, or leave out --commit.",
            ) from None
        if file != committed:
            changes.append(Change(path, committed, file))
    return changes


def _committed(root: Path, commit: str, path: str) -> File | None:
    listing = git.run(root, "ls-tree", "-z", commit, "--", path).split()
    if not listing or listing[1] != b"blob":
        return None
    return File(git.run(root, "cat-file", "--filters", f"{commit}:./{path}"), int(listing[0], 8))


def _refuse_staged(root: Path, changes: Sequence[Change]) -> None:
    paths = [change.path for change in changes]
    staged = git.run(root, "diff-index", "--cached", "--name-only", "-z", "HEAD", "--", *paths)
    if staged:
        raise Refused(
            "--commit would mix with changes that you have staged; nothing was changed",
            problems=os.fsdecode(staged).strip("\0").split("\0"),
            hint="Commit or unstage them first.",
        )


def _entry(root: Path, prefix: str, change: Change, id_length: int) -> bytes:
    mode, blob = 0, "0" * id_length
    if file := change.after:
        filters = "--no-filters" if file.mode == SYMLINK else f"--path={change.path}"
        mode, blob = file.mode, git.line(root, "hash-object", "-w", "--stdin", filters, stdin=file.data)
    return os.fsencode(f"{mode:o} {blob}\t{prefix}{change.path}\0")
