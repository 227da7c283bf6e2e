"""Making a series of a range of commits, such as a fork's own.

A range without merges gives git's own mails. One with merges is straightened: each commit is
replayed on the one before it, and what only a merge did becomes a patch with that merge's message.
The series is refused unless it gives the tree of the range's last commit.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from tfpatch.effects.authoring import importing
from tfpatch.effects.authoring.importing import ImportedPatch, Series
from tfpatch.ground.system import git, progress
from tfpatch.ground.system.errors import BadInput, Refused
from tfpatch.ground.system.files import Change, File
from tfpatch.ground.system.git import Commit
from tfpatch.ground.text.diff import gitdiff, mail, patchfile
from tfpatch.model.sets.model import Patch, PatchSet
from tfpatch.model.tree.history import History
from tfpatch.model.tree.revision import RevisionTree
from tfpatch.model.tree.view import Overlay, Tree
from tfpatch.plan.draft import Draft
from tfpatch.plan.planning import patch_paths, patches
from tfpatch.plan.planning.old_files import OldFiles
from tfpatch.plan.set_plan import real_changes

_SHORT_ID_LENGTH = 12
_SUBMODULE_MODE = "160000"

# These give plain mails, whatever the user's git configuration says.
_FORMAT_PATCH_OPTIONS = (
    "--stdout",
    "--binary",
    "--full-index",
    "--find-renames",
    "--relative",
    "--full-history",
    "--unified=3",
    "--no-numbered",
    "--no-signature",
    "--no-signoff",
    "--no-cover-letter",
    "--no-notes",
    "--no-base",
    "--no-attach",
    "--no-thread",
    "--no-ext-diff",
    "--no-textconv",
    "--no-color",
    "--no-from",
    "--src-prefix=a/",
    "--dst-prefix=b/",
    "--subject-prefix=PATCH",
)


@dataclass(frozen=True, kw_only=True)
class _Repository:
    """The repository of the commits, without the paths that the user has excluded."""

    root: Path
    excluded: Sequence[str]

    def mailbox(self, *, after: str, end: str) -> bytes:
        """Return a mail for each commit that changes something and is no merge."""
        return self._run("format-patch", *_FORMAT_PATCH_OPTIONS, f"{after}..{end}")

    def header(self, commit: Commit) -> bytes:
        """Return a commit's author and message as the head of a mail."""
        options = ("-1", "--format=email", "--no-notes", "--no-show-signature")
        text = git.run(self.root, "log", *options, commit.id)
        # The dashes mark where the message ends, since it may hold such a line itself.
        return mail.stable_header(text + b"\n---\n", title=commit.subject)

    def differing_paths(self, one: str, other: str) -> list[str]:
        """Return the paths in which two commits differ."""
        listing = self._run("diff-tree", "-r", "-z", "--no-renames", "--relative", one, other)
        fields = listing.decode(errors="surrogateescape").split("\0")
        paths = fields[1::2]
        for modes_and_ids, path in zip(fields[::2], paths, strict=False):
            if _SUBMODULE_MODE in modes_and_ids.lstrip(":").split()[:2]:
                raise BadInput(
                    f"the range changes the submodule {path}, which a patch cannot",
                    hint="Leave it out with --exclude.",
                )
        return paths

    def changes_path(self, pattern: str, *, after: str, end: str) -> bool:
        """Tell whether any commit of a range changes a path that the pattern matches."""
        options = ("-1", "--full-history", f"{after}..{end}", "--", pattern)
        return bool(git.run(self.root, "--no-literal-pathspecs", "rev-list", *options))

    def _run(self, *arguments: str) -> bytes:
        if not self.excluded:
            return git.run(self.root, *arguments)
        pathspecs = [f":(exclude){pattern}" for pattern in self.excluded]
        return git.run(self.root, "--no-literal-pathspecs", *arguments, "--", ".", *pathspecs)


@progress.step("reading the commits")
def from_commits(root: Path, commit_range: str, *, excluded: Sequence[str] = ()) -> Series:
    """Read a range of commits, such as `v2.16.1..my-fork`, as one patch for each.

    Changes to the paths that match `excluded`, which are git's patterns, are left out.
    """
    start_name, _, end_name = commit_range.partition("..")
    start = git.resolve_commit(root, start_name or "HEAD")
    end = git.resolve_commit(root, end_name or "HEAD")
    if not start or not end:
        raise BadInput(f"{commit_range} is neither a path nor a range of commits in {root}")

    repository = _Repository(root=root, excluded=excluded)
    commits = git.commits(root, end, after=start)
    mailbox = repository.mailbox(after=start, end=end)
    series = importing.from_mailbox(mailbox, name=commit_range) or Series()
    mails = {_commit_id_of(patch): patch for patch in series.patches}
    for commit in commits:
        if commit.id not in mails and not commit.is_merge:
            reason = "it changes nothing"
            if excluded:
                reason += " but what is excluded"
            series.passed_over[_title(commit)] = reason
    for pattern in excluded:
        if repository.changes_path(pattern, after=start, end=end):
            series.passed_over[pattern] = "it is excluded"
        else:
            series.passed_over[pattern] = "it is excluded, and no commit of the range changes it"

    # `start` may lie on another branch, so it need not be the base itself.
    base = git.merge_base(root, start, end)
    if any(commit.is_merge for commit in commits):
        if not base:
            raise BadInput(f"the two ends of {commit_range} share no history")
        _straighten(series, mails, _parents_first(commits, end), base=base, repository=repository)
    if not series.patches:
        raise BadInput(f"{commit_range} holds no change")
    series.base = git.stable_name(root, base or commits[0].id)
    return series


def _commit_id_of(patch: ImportedPatch) -> str:
    separator = re.match(rb"From ([0-9a-f]+) ", patch.file.data)
    return separator[1].decode() if separator else ""


def _title(commit: Commit) -> str:
    return f"the commit {commit.id[:_SHORT_ID_LENGTH]}"


def _parents_first(commits: Iterable[Commit], end: str) -> list[Commit]:
    """Order commits so that each merge comes directly after the branch that it brings in."""
    unvisited = {commit.id: commit for commit in commits}
    ordered = []
    trail = [unvisited.pop(end)]
    while trail:
        parent_ids = [parent for parent in trail[-1].parents if parent in unvisited]
        if parent_ids:
            trail.append(unvisited.pop(parent_ids[0]))
        else:
            ordered.append(trail.pop())
    return ordered


def _checkpoints(commits: Sequence[Commit], *, base: str) -> set[str]:
    """Return the commits whose trees the series must pass through.

    They are those of the fork's main line that descend from the base. An earlier one lacks what
    was merged from upstream later, and so its tree is nothing to aim at.
    """
    descendants = {base}
    for commit in commits:
        if descendants.intersection(commit.parents):
            descendants.add(commit.id)
    main_line = {commits[-1].id}
    for commit in reversed(commits):
        if commit.id in main_line:
            main_line.update(commit.parents[:1])
    return descendants & main_line


def _straighten(
    series: Series,
    mails: dict[str, ImportedPatch],
    commits: Sequence[Commit],
    *,
    base: str,
    repository: _Repository,
) -> None:
    """Replace the series' patches with ones that apply to the base, one after the other."""
    root = repository.root
    checkpoints = _checkpoints(commits, base=base)
    series.patches = []
    with RevisionTree(root, base) as base_tree, History(root) as history:
        replay = _Replay(series, repository=repository, history=history, on=base_tree, base=base)
        for commit in commits:
            if commit.id in mails:
                replay.add_commit(commit, mails[commit.id].file)
            elif commit.is_merge and commit.id in checkpoints:
                replay.add_merge(commit)
        idle_merges = sum(commit.is_merge for commit in commits) - replay.merge_patches
        if idle_merges:
            title = f"{idle_merges} of the merges"
            series.passed_over[title] = "the patches have all that they changed"
        _prove(series, on=base_tree, base=base, end=commits[-1].id, repository=repository)


class _Replay:
    """Adds patches to a series. Each is made on the tree that the ones before it leave."""

    def __init__(
        self, series: Series, *, repository: _Repository, history: History, on: Tree, base: str
    ) -> None:
        self.merge_patches = 0  # how many merges have become patches
        self._series = series
        self._repository = repository
        self._history = history
        self._tree = Overlay(on, {})
        self._last_checkpoint = base
        self._changed_paths: set[str] = set()  # since that checkpoint
        self._conflicting: list[Commit] = []  # since that checkpoint

    def add_commit(self, commit: Commit, file: File) -> None:
        """Add a commit's change, as far as it fits. The next merge brings the rest."""
        patch = _as_entry(_title(commit), file)
        draft = _applied([patch], on=self._tree, history=self._history)
        changes = draft.plan().changes
        if draft.problems:
            self._conflicting.append(commit)
            paths = sorted({problem.path or "a file" for problem in draft.problems})
            part = "part of " if changes else ""
            self._series.passed_over[part + _title(commit)] = (
                f"it conflicts in {', '.join(paths)}; the patch of its merge has the resolution"
            )
        elif not changes:
            self._series.passed_over[_title(commit)] = "its change is there already"

        if draft.problems or not self._was_made_on_this_tree(patch):
            header = mail.stable_header(patch.diffs[0].prose, title=commit.subject)
            file = File(header + gitdiff.render(changes))
        self._add(commit, file, changes)

    def _was_made_on_this_tree(self, patch: Patch) -> bool:
        for diff in patch.diffs:
            for file_diff, old_path, new_path in patch_paths.resolve(diff, 1, self._tree, None):
                old = self._tree.read(old_path or new_path or "")
                old_id = gitdiff.blob_id(old.data) if old else ""
                is_same = old_id == file_diff.old_id or (old and not file_diff.new_id)
                if not is_same or (file_diff.move and self._tree.read(new_path or "")):
                    return False
        return True

    def add_merge(self, merge: Commit) -> None:
        """Add whatever the tree still lacks of a merge's own tree."""
        paths = self._changed_paths.union(
            self._repository.differing_paths(self._last_checkpoint, merge.id)
        )
        with RevisionTree(self._repository.root, merge.id) as merged:
            changes = _differences(self._tree, merged, paths)
        if changes:
            self.merge_patches += 1
            header = self._repository.header(merge)
            if self._conflicting:
                header = header.removesuffix(b"---\n") + self._credits() + b"---\n"
            self._add(merge, File(header + gitdiff.render(changes)), changes)
        self._last_checkpoint = merge.id
        self._changed_paths = set()
        self._conflicting = []

    def _credits(self) -> bytes:
        text = "\nThis patch also holds the conflicting changes of:\n"
        for commit in self._conflicting:
            text += f"  {commit.id[:_SHORT_ID_LENGTH]} {commit.subject}\n"
        return text.encode(errors="replace")

    def _add(self, commit: Commit, file: File, changes: Sequence[Change]) -> None:
        if not changes:
            return
        name = importing.file_name_for(commit.subject, number=len(self._series.patches) + 1)
        self._series.patches.append(ImportedPatch(name=name, file=file))
        for change in changes:
            self._tree.files[change.path] = change.after
            self._changed_paths.add(change.path)


def _as_entry(name: str, file: File) -> Patch:
    diffs = patchfile.parse(file.data, name)
    return Patch(origin=name, source=name, diffs=tuple(diffs), strip=1)


def _applied(entries: Sequence[Patch], *, on: Tree, history: History) -> Draft:
    patch_set = PatchSet(name="the range", patches=tuple(entries))
    draft = Draft(patch_set, on)
    old_files = OldFiles(patch_set, history)
    for entry in entries:
        patches.apply(draft, entry, old_files)
    return draft


def _differences(old: Tree, new: Tree, paths: Iterable[str]) -> tuple[Change, ...]:
    return real_changes(Change(path, old.read(path), new.read(path)) for path in paths)


def _prove(series: Series, *, on: Tree, base: str, end: str, repository: _Repository) -> None:
    """Refuse unless the patches turn the base into the end, also where git's history is missing."""
    entries = [_as_entry(patch.name, patch.file) for patch in series.patches]
    draft = _applied(entries, on=on, history=History())
    paths = {*draft.tree.files, *repository.differing_paths(base, end)}
    with RevisionTree(repository.root, end) as end_tree:
        wrong_paths = [change.path for change in _differences(draft.tree, end_tree, paths)]
    if draft.problems or wrong_paths:
        raise Refused(
            "the patches would not give the tree of the range's last commit; nothing was written",
            problems=[*draft.problems, *wrong_paths],
        )
