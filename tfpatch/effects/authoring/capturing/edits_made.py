"""Finding the edits that the user has made in a checkout since sets were applied to it.

HEAD's changes are not among them, nor are the edits that were there before the first set.
"""

from collections.abc import Sequence
from pathlib import Path

from tfpatch.effects.checkout import base_finder, baselines, presence, stacks, survey, uncommitted
from tfpatch.effects.checkout.base_finder import BaseFinder
from tfpatch.effects.checkout.state import Checkout
from tfpatch.effects.checkout.uncommitted import Untracked
from tfpatch.ground.system.errors import BadInput, Refused
from tfpatch.ground.system.files import Change, File
from tfpatch.model.sets.folder import MANIFEST

WITHOUT_GIT = "without git, only the files that sets changed are known"


def with_edits_on_top(checkout: Checkout) -> Checkout:
    """Return the checkout with the user's edits lying on top of the sets, where they can be seen.

    If the user edited a file and then applied a second set that changes it, the edit became part of
    that file's base. This takes such edits out of the bases again.
    """
    if not checkout.head.commit:
        return checkout
    finder = BaseFinder(checkout)
    new_bases = {}
    for path, stack in stacks.by_file(checkout.sets).items():
        base = stack[0].change.before
        checkout.head.expect([base])
        committed = finder.committed_without_sets(path)
        # If a set was committed, the base may lack lines that the set has dropped since. Such a
        # difference is no edit.
        if committed and committed != base and not finder.has_own_commit(path):
            new_bases[path] = _with_earlier_edits(checkout, path, committed=committed, now=base)
    return survey.with_bases(checkout, new_bases)


def edits_made(checkout: Checkout, paths: Sequence[str]) -> list[Change]:
    """Return the edits at or below these paths, or everywhere if there are none.

    Two kinds of file count only if they are named exactly: one that was untracked before the first
    set, and one that `cleaned_away` lists.
    """
    unedited = _unedited_files_of_no_set(checkout, paths)
    for path, stack in stacks.by_file(checkout.sets).items():
        unedited[path] = stack[-1].change.after
    for path in cleaned_away(checkout, paths):
        del unedited[path]

    edits = []
    for path in sorted(unedited):
        on_disk = checkout.disk.read(path)
        if _is_selected(path, paths) and on_disk != unedited[path]:
            edits.append(Change(path, unedited[path], on_disk))

    for path in paths:
        _require_an_edit_below(checkout, path, edits)
    return edits


def cleaned_away(checkout: Checkout, paths: Sequence[str]) -> list[str]:
    """List the sets' new files that `git clean` may have deleted, except those that are named.

    The sign of that command is a folder in which none of the sets' new files is left. Capturing
    the deletions would remove the files from their set, which may hold the only copy.
    """
    if not checkout.head.commit:
        return []
    missing = []
    folders_with_survivors = set()
    for path, stack in stacks.by_file(checkout.sets).items():
        is_new = not stack[0].change.before and stack[-1].change.after
        if not is_new:
            continue
        if checkout.disk.read(path):
            folders_with_survivors.add(Path(path).parent)
        elif path not in paths and _is_selected(path, paths):
            missing.append(path)
    return sorted(path for path in missing if Path(path).parent not in folders_with_survivors)


def refuse_conflicts(checkout: Checkout, edits: Sequence[Change]) -> None:
    """Raise if git is in the middle of a merge, whose lines are not the user's to save."""
    unmerged_paths = set[str]()
    if checkout.head.commit:
        unmerged_paths = uncommitted.unmerged_files(checkout.root)

    problems = []
    for edit in edits:
        line = presence.conflict_line(edit.after, edit.before)
        if line and edit.path in unmerged_paths:
            problems.append(f"{edit.path}:{line}")
    if problems:
        raise Refused(
            "git's conflict markers are still there; nothing was captured",
            problems=problems,
            hint="Resolve the conflicts first.",
        )

    if not edits:
        return
    if command := uncommitted.unfinished_command(checkout.root):
        raise Refused(
            f"`git {command}` is not finished, and its changes would pass for yours; "
            "nothing was captured",
            hint=f"End it with `git {command} --continue` or `--abort` first.",
        )


def _require_an_edit_below(checkout: Checkout, path: str, edits: Sequence[Change]) -> None:
    """Raise if the user named a path that has no edit, since that is probably a slip."""
    if any(_is_below(edit.path, path) for edit in edits):
        return
    message = f"{path or '.'} has no edit to capture"
    if not checkout.head.commit:
        message += f"; {WITHOUT_GIT}"
    raise BadInput(message)


def _unedited_files_of_no_set(checkout: Checkout, paths: Sequence[str]) -> dict[str, File | None]:
    """Return each file that differs from HEAD, and that no set changes, as it was unedited."""
    files_of_sets = set(stacks.by_file(checkout.sets))
    files_of_sets.update(baselines.of_leftovers(checkout, checkout.surveys))
    head = checkout.head

    unedited: dict[str, File | None] = {}
    differing = uncommitted.differing_paths(checkout.root, untracked=Untracked.ALL)
    for path, is_tracked in differing.items():
        if path in files_of_sets or not _is_selected(path, paths):
            continue
        if _is_in_a_sets_folder(checkout, path):
            continue
        if is_tracked and head.commit:
            committed = head.read(head.commit, path)
            on_disk = checkout.disk.read(path)
            unedited[path] = _with_earlier_edits(checkout, path, committed=committed, now=on_disk)
        elif path in paths or not _was_untracked_before(checkout, path):
            unedited[path] = None
    return unedited


def _was_untracked_before(checkout: Checkout, path: str) -> bool:
    """Tell whether an untracked file was there before the first set, alone or in its folder."""
    if not checkout.sets:
        return False
    earlier_files = checkout.earlier.files
    if path in earlier_files:
        return earlier_files[path] is None
    # git lists an untracked folder as one path, which is empty if it is the whole tree.
    folders = [name for name in earlier_files if name.endswith("/") or not name]
    return path.startswith(tuple(folders))


def _is_in_a_sets_folder(checkout: Checkout, path: str) -> bool:
    """Tell whether a file belongs to a set that is kept in the tree, and not to TensorFlow."""
    sources = {applied.source for applied in checkout.known_sets}
    place = Path(path)
    while place.parts:
        if str(checkout.root / place) in sources or checkout.disk.read(f"{place}/{MANIFEST}"):
            return True
        place = place.parent
    return False


def _with_earlier_edits(
    checkout: Checkout, path: str, *, committed: File | None, now: File | None
) -> File | None:
    """Return HEAD's version of a file, plus the edits from before the first set that `now` has."""
    earlier = checkout.earlier
    if not checkout.sets or path not in earlier.files:
        return committed

    # The edits are known as a file, so the commit of that time is needed to tell them from HEAD's.
    earlier_commit = checkout.head.existing(earlier.commit)
    committed_then = committed
    if earlier_commit:
        committed_then = checkout.head.read(earlier_commit, path)
    earlier_edits = Change(path, committed_then, earlier.files[path])
    return base_finder.carry_earlier_edits(
        earlier_edits, onto=committed, disk=now, is_certain=bool(earlier_commit)
    )


def _is_selected(path: str, named_paths: Sequence[str]) -> bool:
    """Tell whether a path is among those that the user named. Naming none selects all."""
    return not named_paths or any(_is_below(path, named) for named in named_paths)


def _is_below(path: str, top: str) -> bool:
    """Tell whether a path is `top` or lies in it. An empty `top` is the tree's root."""
    return not top or f"{path}/".startswith(f"{top}/")
