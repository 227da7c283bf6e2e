"""Making one git commit for each set, for `apply --commit`.

A commit holds its set's changes and none of the user's, staged or not, even in the same file. So it
is built from HEAD's files in an index of its own, and never from the files on disk.

`prepare` makes the commits before any file is written, so every reason to refuse shows in time.
`publish` then moves the branch to them.
"""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from tfpatch.effects.checkout import presence, traces, uncommitted
from tfpatch.effects.checkout.head import MOST_COMMITS_SEARCHED, has_trailer, trailer
from tfpatch.effects.checkout.presence import Presence
from tfpatch.effects.checkout.state import AppliedSet, Checkout, Transition
from tfpatch.ground.system import git
from tfpatch.ground.system.errors import BadInput, EnvironmentFault, Refused
from tfpatch.ground.system.files import SYMLINK, Change, File
from tfpatch.ground.text.diff.merge import Collision, merge_files
from tfpatch.model.tree import view
from tfpatch.model.tree.view import Tree


class Commits(NamedTuple):
    """Commits that have been made, but are on no branch yet."""

    parent: str  # the HEAD that the first one follows
    ids: dict[str, str]  # by the set's name, in order
    index_entries: bytes  # their files, as input for `git update-index --index-info`


def prepare(checkout: Checkout, transition: Transition) -> Commits:
    """Make a commit for each set of a transition that HEAD does not have as it is."""
    # Only --commit needs it, and every `apply` imports this module.
    import tempfile

    root = checkout.root
    repository = git.find_repository(root)
    head = git.resolve_commit(root, "HEAD") if repository else None
    if not repository or not head:
        raise BadInput(f"--commit needs a git repository with a commit, and {root} is not in one")
    _require_idle(repository)

    written_tree = view.after(checkout.disk, transition.writes)
    history = git.commits(root, head, limit=MOST_COMMITS_SEARCHED)
    ids = {}
    all_entries = b""
    tip = head
    with tempfile.TemporaryDirectory() as scratch:
        own_index = {"GIT_INDEX_FILE": f"{scratch}/index"}
        git.run(root, "read-tree", head, env=own_index)
        for applied in transition.sets:
            if applied.name not in transition.outcomes:
                continue
            old_changes = _committed_changes(root, history, applied.name)
            changes = _changes_to_commit(
                root, applied, old_changes=old_changes, parent=tip, written_tree=written_tree
            )
            if not changes:
                continue
            _refuse_staged(root, changes)

            entries = b""
            for change in changes:
                entries += _index_entry(root, change, prefix=repository.prefix, id_length=len(head))
            _update_index(repository, entries, env=own_index)
            tree_id = git.line(repository.top, "write-tree", env=own_index)
            tip = git.line(root, "commit-tree", tree_id, "-p", tip, stdin=_message(applied))
            ids[applied.name] = tip
            all_entries += entries
    return Commits(parent=head, ids=ids, index_entries=all_entries)


def publish(checkout: Checkout, commits: Commits) -> None:
    """Move HEAD to the last of the prepared commits, and put their files in git's own index."""
    repository = git.find_repository(checkout.root)
    if not repository or not commits.ids:
        return
    tip = list(commits.ids.values())[-1]
    # Given the old value too, git refuses if HEAD has moved meanwhile.
    git.run(repository.top, "update-ref", "-m", "tfpatch apply", "HEAD", tip, commits.parent)
    _update_index(repository, commits.index_entries)


def _require_idle(repository: git.Repository) -> None:
    for name in ("index.lock", "MERGE_HEAD"):
        marker = repository.git_dir / name
        if marker.exists():
            raise EnvironmentFault(f"git is in the middle of something: {marker} exists")


def _message(applied: AppliedSet) -> bytes:
    return f"Apply {applied.name} {applied.plan.version}\n\n{trailer(applied.name)}".encode()


def _changes_to_commit(
    root: Path,
    applied: AppliedSet,
    *,
    old_changes: Mapping[str, Sequence[Change]],
    parent: str,
    written_tree: Tree,
) -> list[Change]:
    """Take a set's old version out of the parent commit's files, and put its new one in."""
    new_changes = {change.path: change for change in applied.plan.changes}
    changes = []
    for path in sorted(old_changes.keys() | new_changes.keys()):
        committed = uncommitted.committed_file(root, parent, path)
        if committed == written_tree.read(path):
            continue

        file = committed
        try:
            for old_change in old_changes.get(path, []):
                file = _without_old_version(old_change, file)
            if path in new_changes:
                file = merge_files(new_changes[path].before, new_changes[path].after, file)
        except Collision:
            if committed:
                cause = "its edit there is entangled with other changes"
            else:
                cause = "git does not track it"
            raise Refused(
                f"cannot commit {applied.name}: {path}: {cause}; nothing was changed",
                hint="Commit that file first, or leave out --commit.",
            ) from None
        if file != committed:
            changes.append(Change(path, committed, file))
    return changes


def _committed_changes(
    root: Path, history: Sequence[git.Commit], set_name: str
) -> dict[str, list[Change]]:
    """Return what the recent commits with a set's trailer did to each file, newest first.

    This comes from git's history, since the state may have moved on, or gone.
    """
    options = ("-r", "-z", "--name-only", "--relative")
    changes: dict[str, list[Change]] = {}
    for commit in reversed(history):
        if not has_trailer(commit.message, set_name):
            continue
        if not commit.parents:
            continue  # a shallow clone starts here, so its edits count as upstream's
        parent = commit.parents[0]
        for path in git.paths(root, "diff-tree", *options, parent, commit.id):
            before = uncommitted.committed_file(root, parent, path)
            after = uncommitted.committed_file(root, commit.id, path)
            changes.setdefault(path, []).append(Change(path, before, after))
    return changes


def _without_old_version(old_change: Change, file: File | None) -> File | None:
    """Take out what a committed file still has of an earlier commit of the set.

    Raises Collision where a later commit has reworked some of those lines, and kept others.
    """
    for sighting in presence.having(Presence.ALTERED, presence.locate(old_change, file)):
        if traces.keeps_a_line(old_change, sighting):
            raise Collision
    return presence.without(old_change, file)


def _refuse_staged(root: Path, changes: Sequence[Change]) -> None:
    """Refuse if the user has staged one of these files, since `publish` would overwrite that."""
    paths = [change.path for change in changes]
    staged = git.paths(root, "diff-index", "--cached", "--name-only", "-z", "HEAD", "--", *paths)
    if staged:
        raise Refused(
            "--commit would mix with changes that you have staged; nothing was changed",
            problems=staged,
            hint="Commit or unstage them first.",
        )


def _index_entry(root: Path, change: Change, *, prefix: str, id_length: int) -> bytes:
    """Store a change's new file in git, and return the entry that puts it in an index."""
    file = change.after
    if file:
        # With the path, git converts line ends as `git add` would. A link's target is not text.
        filters = "--no-filters" if file.mode == SYMLINK else f"--path={change.path}"
        mode = file.mode
        blob = git.line(root, "hash-object", "-w", "--stdin", filters, stdin=file.data)
    else:
        # This is how an entry says "remove the file".
        mode = 0
        blob = "0" * id_length
    return os.fsencode(f"{mode:o} {blob}\t{prefix}{change.path}\0")


def _update_index(
    repository: git.Repository, entries: bytes, *, env: dict[str, str] | None = None
) -> None:
    git.run(repository.top, "update-index", "-z", "--index-info", stdin=entries, env=env)
