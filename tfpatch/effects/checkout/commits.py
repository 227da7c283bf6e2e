"""Making git commits of sets, for `apply --commit` and `--commit-each`.

A commit holds its set's changes and none of the user's, staged or not, even in the same file. So it
is built from HEAD's files in an index of its own, and never from the files on disk.

`prepare` makes the commits before any file is written, so every reason to refuse shows in time.
`publish` then moves the branch to them.
"""

import os
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from tfpatch.effects.checkout import commit_messages, presence, reflog, traces, uncommitted
from tfpatch.effects.checkout.commit_messages import CommitText
from tfpatch.effects.checkout.head import trailer
from tfpatch.effects.checkout.presence import Presence
from tfpatch.effects.checkout.state import AppliedSet, Checkout, Transition
from tfpatch.ground.system import git
from tfpatch.ground.system.errors import BadInput, EnvironmentFault, Refused
from tfpatch.ground.system.files import SYMLINK, Change, File
from tfpatch.ground.text.diff.merge import Collision, merge_files
from tfpatch.model.tree import view
from tfpatch.model.tree.view import Tree
from tfpatch.plan.set_plan import combine


class Commits(NamedTuple):
    """Commits that have been made, but are on no branch yet."""

    parent: str  # the HEAD that the first one follows
    ids: dict[str, str]  # of each set's last commit, by its name, in order
    # Of the commits that have no trailer, by the set's name. The state must remember these.
    fingerprints: dict[str, tuple[str, ...]]
    index_entries: bytes  # their files, as input for `git update-index --index-info`


def prepare(checkout: Checkout, transition: Transition, *, for_each_patch: bool) -> Commits:
    """Make the commits for each set of a transition that HEAD does not have as it is."""
    root = checkout.root
    repository = git.find_repository(root)
    head = git.resolve_commit(root, "HEAD") if repository else None
    if not repository or not head:
        raise BadInput(f"--commit needs a git repository with a commit, and {root} is not in one")
    _require_idle(repository)

    written_tree = view.after(checkout.disk, transition.writes)
    ids = {}
    fingerprints = {}
    with tempfile.TemporaryDirectory() as scratch:
        chain = _Chain(root, repository, head=head, scratch=Path(scratch))
        for position, applied in enumerate(transition.sets):
            if applied.name not in transition.outcomes:
                continue
            old_changes = _committed_changes(checkout, applied.name)
            changes = _changes_to_commit(
                root, applied, old_changes=old_changes, parent=chain.tip, written_tree=written_tree
            )
            if not changes:
                continue
            _refuse_staged(root, changes)

            start = chain.tip
            if for_each_patch:
                _refuse_old_version(root, applied.name, old_changes, parent=start)
                later_plans = [later.plan for later in transition.sets[position:]]
                base = view.before(written_tree, combine(later_plans))
                _commit_each_patch(chain, applied, base=base)
                fingerprints[applied.name] = _fingerprints(root, f"{start}..{chain.tip}")
            else:
                chain.add(changes, CommitText(_message(applied), author={}))
            ids[applied.name] = chain.tip
    return Commits(
        parent=head, ids=ids, fingerprints=fingerprints, index_entries=chain.index_entries
    )


class _Chain:
    """Commits that follow HEAD and one another, made in an index of their own."""

    def __init__(self, root: Path, repository: git.Repository, *, head: str, scratch: Path) -> None:
        self.root = root
        self.scratch = scratch
        self.tip = head
        self.index_entries = b""
        self._repository = repository
        self._own_index = {"GIT_INDEX_FILE": f"{scratch}/index"}
        git.run(root, "read-tree", head, env=self._own_index)

    def add(self, changes: Sequence[Change], text: CommitText) -> None:
        prefix = self._repository.prefix
        entries = b""
        for change in changes:
            entries += _index_entry(self.root, change, prefix=prefix, id_length=len(self.tip))
        _update_index(self._repository, entries, env=self._own_index)
        tree_id = git.line(self._repository.top, "write-tree", env=self._own_index)
        self.tip = git.line(
            self.root, "commit-tree", tree_id, "-p", self.tip, stdin=text.message, env=text.author
        )
        self.index_entries += entries


def _commit_each_patch(chain: _Chain, applied: AppliedSet, *, base: Tree) -> None:
    """Add a commit for each of a set's mails and patches, and for each run of its other work."""
    for part in commit_messages.parts_of(applied, root=chain.root, base=base):
        changes = []
        for change in part.changes:
            committed = uncommitted.committed_file(chain.root, chain.tip, change.path)
            try:
                file = merge_files(change.before, change.after, committed)
            except Collision:
                raise _entangled(applied.name, change.path, committed) from None
            if file != committed:
                changes.append(Change(change.path, committed, file))
        if changes:
            chain.add(changes, part.text(chain.root, scratch=chain.scratch))


def _fingerprints(root: Path, commit_range: str) -> tuple[str, ...]:
    layout = f"--format={reflog.FINGERPRINT}"
    listing = git.run(root, "log", "-z", "--no-show-signature", layout, commit_range, "--")
    return tuple(listing.decode(errors="replace").split("\0")[:-1])


def _refuse_old_version(
    root: Path, set_name: str, old_changes: Mapping[str, Sequence[Change]], *, parent: str
) -> None:
    """Refuse to commit a set patch by patch on top of an earlier version of itself."""
    for path, changes in old_changes.items():
        committed = uncommitted.committed_file(root, parent, path)
        if any(presence.without(change, committed) != committed for change in changes):
            raise Refused(
                f"HEAD has the commits of another version of {set_name}; nothing was changed",
                hint="Start a branch below them, or use --commit for one commit of the difference.",
            )


def _entangled(set_name: str, path: str, committed: File | None) -> Refused:
    cause = "its edit there is entangled with other changes"
    if not committed:
        cause = "git does not track it"
    return Refused(
        f"cannot commit {set_name}: {path}: {cause}; nothing was changed",
        hint="Commit that file first, or leave out --commit.",
    )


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
            raise _entangled(applied.name, path, committed) from None
        if file != committed:
            changes.append(Change(path, committed, file))
    return changes


def _committed_changes(checkout: Checkout, set_name: str) -> dict[str, list[Change]]:
    """Return what the recent commits that tfpatch made of a set did to each file, newest first.

    This comes from git's history, since the state may have moved on, or gone.
    """
    fingerprints: tuple[str, ...] = ()
    for applied in checkout.known_sets:
        if applied.name == set_name:
            fingerprints = applied.patch_commits

    root = checkout.root
    options = ("-r", "-z", "--name-only", "--relative")
    changes: dict[str, list[Change]] = {}
    for commit in checkout.head.own_commits(set_name, fingerprints):
        if not commit.parent:
            continue  # a shallow clone starts here, so its edits count as upstream's
        for path in git.paths(root, "diff-tree", *options, commit.parent, commit.id):
            before = uncommitted.committed_file(root, commit.parent, path)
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
