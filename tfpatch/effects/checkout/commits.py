"""One git commit for each set. It holds that set's changes and none of the user's, staged or not."""

import os
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tfpatch.effects.checkout import presence, uncommitted
from tfpatch.effects.checkout.head import MOST_COMMITS_SEARCHED, TRAILER
from tfpatch.effects.checkout.presence import Presence
from tfpatch.effects.checkout.state import AppliedSet, Checkout, Transition
from tfpatch.ground.system import git
from tfpatch.ground.system.errors import BadInput, EnvironmentFault, Refused
from tfpatch.ground.system.files import SYMLINK, Change, File
from tfpatch.ground.text.diff.merge import Collision, merge_files
from tfpatch.model.tree import view
from tfpatch.model.tree.view import Tree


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
            raise EnvironmentFault(
                f"git is in the middle of something: {repository.git_dir / marker} exists"
            )
    ids: dict[str, str] = {}
    entries = b""
    tip = head
    on_disk = view.after(checkout.disk, transition.writes)
    with tempfile.TemporaryDirectory() as scratch:
        index = {"GIT_INDEX_FILE": f"{scratch}/index"}
        git.run(root, "read-tree", head, env=index)
        for applied in (found for found in transition.sets if found.name in transition.outcomes):
            changes = _changes(
                root, tip, _earlier_changes(root, head, applied.name), applied, on_disk
            )
            if not changes:
                continue
            _refuse_staged(root, changes)
            new_entries = b"".join(
                _entry(root, repository.prefix, change, len(head)) for change in changes
            )
            git.run(
                repository.top, "update-index", "-z", "--index-info", stdin=new_entries, env=index
            )
            message = f"Apply {applied.name} {applied.plan.version}\n\n{TRAILER}{applied.name}\n"
            tree = git.line(repository.top, "write-tree", env=index)
            tip = ids[applied.name] = git.line(
                root, "commit-tree", tree, "-p", tip, stdin=message.encode()
            )
            entries += new_entries
    return Commits(head, ids, entries)


def publish(checkout: Checkout, commits: Commits) -> None:
    repository = git.find_repository(checkout.root)
    if repository and commits.ids:
        git.run(
            repository.top,
            "update-ref",
            "-m",
            "tfpatch apply",
            "HEAD",
            [*commits.ids.values()][-1],
            commits.parent,
        )
        git.run(repository.top, "update-index", "-z", "--index-info", stdin=commits.index_entries)


def _earlier_changes(root: Path, head: str, name: str) -> list[Change]:
    """What the set's own recent commits did, newest first. The state may have moved on since, or gone."""
    log = git.line(
        root, "rev-list", f"--max-count={MOST_COMMITS_SEARCHED}", "--format=%B%x00", head
    )
    changes = []
    for entry in log.split("\0"):
        if f"\n{TRAILER}{name}\n" in entry:
            commit = entry.split()[1]
            paths = git.run(
                root, "diff-tree", "-r", "-z", "--name-only", "--relative", f"{commit}~", commit
            )
            for path in filter(None, os.fsdecode(paths).split("\0")):
                changes.append(
                    Change(
                        path,
                        uncommitted.committed(root, f"{commit}~", path),
                        uncommitted.committed(root, commit, path),
                    )
                )
    return changes


def _changes(
    root: Path, commit: str, old: Sequence[Change], applied: AppliedSet, on_disk: Tree
) -> list[Change]:
    """Take the set's old version out of the committed files, and put its new one in."""
    new = {change.path: change for change in applied.plan.changes}
    changes = []
    for path in sorted({*new, *(change.path for change in old)}):
        file = committed = uncommitted.committed(root, commit, path)
        if committed == on_disk.read(path):
            continue
        try:
            for previous in (change for change in old if change.path == path):
                file = _without_old_version(previous, file)
            if path in new:
                file = merge_files(new[path].before, new[path].after, file)
        except Collision:
            cause = (
                "its edit there is entangled with other changes"
                if committed
                else "git does not track it"
            )
            raise Refused(
                f"cannot commit {applied.name}: {path}: {cause}; nothing was changed",
                hint="Commit that file first, or leave out --commit.",
            ) from None
        if file != committed:
            changes.append(Change(path, committed, file))
    return changes


def _without_old_version(previous: Change, file: File | None) -> File | None:
    """Takes out what a committed file still has of an earlier commit of the set."""
    for sighting in presence.having(Presence.ALTERED, presence.locate(previous, file)):
        if presence.keeps_a_line(previous, sighting):
            raise Collision
    return presence.without(previous, file)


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
        mode, blob = (
            file.mode,
            git.line(root, "hash-object", "-w", "--stdin", filters, stdin=file.data),
        )
    return os.fsencode(f"{mode:o} {blob}\t{prefix}{change.path}\0")
