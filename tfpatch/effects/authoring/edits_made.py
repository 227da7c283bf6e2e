"""The edits that the user has made in a checkout since sets were applied to it.

HEAD's changes are not among them, nor are the edits that were there before the first set.
"""

from collections.abc import Sequence
from pathlib import Path

from tfpatch.effects.checkout import grounds, presence, survey, uncommitted
from tfpatch.effects.checkout.baseline import Baseline, with_surviving
from tfpatch.effects.checkout.state import Checkout
from tfpatch.ground.system.errors import BadInput, Refused
from tfpatch.ground.system.files import Change, File
from tfpatch.model.sets.folder import MANIFEST

WITHOUT_GIT = "without git, only the files that sets changed are known"


def with_edits_on_top(checkout: Checkout) -> Checkout:
    """Lifts the user's edits off the sets' base. Applying a second set had taken them into it."""
    if not checkout.head.commit:
        return checkout
    baseline = Baseline(checkout, old_names={})
    bases = {}
    for path, history in survey.histories(checkout.sets).items():
        base = history[0][1].before
        checkout.head.expect([base])
        committed = baseline.committed(path)
        # What a committed set has dropped since is missing from the base, and is no edit.
        if committed and committed != base and not baseline.has_own_commit(path):
            bases[path] = _with_earlier_edits(checkout, path, committed, base)
    return survey.rebased(checkout, bases)


def edits_made(checkout: Checkout, paths: Sequence[str]) -> list[Change]:
    """The edits under these paths, or everywhere.

    A file that was untracked from before must be named, and so must one that `cleaned_away` lists.
    """
    before = _of_other_files(checkout, paths)
    for path, history in survey.histories(checkout.sets).items():
        before[path] = history[-1][1].after
    for path in cleaned_away(checkout, paths):
        del before[path]
    changes = []
    for path in sorted(before):
        disk = checkout.disk.read(path)
        if _is_under(path, paths) and disk != before[path]:
            changes.append(Change(path, before[path], disk))

    for path in paths:
        if not any(_is_under(change.path, [path]) for change in changes):
            why = "" if checkout.head.commit else f"; {WITHOUT_GIT}"
            raise BadInput(f"{path or '.'} has no edit to capture{why}")
    return changes


def cleaned_away(checkout: Checkout, paths: Sequence[str]) -> list[str]:
    """The sets' new files that `git clean` may have deleted, but for those that are named.

    That command leaves none of a folder's untracked files. Capturing it would delete them from
    the set, which may hold their only copy.
    """
    if not checkout.head.commit:
        return []
    missing = []
    folders_with_survivors = set()
    for path, history in survey.histories(checkout.sets).items():
        if history[0][1].before or not history[-1][1].after:
            continue
        if checkout.disk.read(path):
            folders_with_survivors.add(Path(path).parent)
        elif path not in paths and _is_under(path, paths):
            missing.append(path)
    return sorted(path for path in missing if Path(path).parent not in folders_with_survivors)


def refuse_conflicts(checkout: Checkout, edits: Sequence[Change]) -> None:
    """A merge that git left unfinished holds upstream's lines, which are not the user's to save."""
    unmerged = uncommitted.unmerged(checkout.root) if checkout.head.commit else set()
    problems = []
    for edit in edits:
        line = presence.conflict_line(edit.after, edit.before)
        if line and edit.path in unmerged:
            problems.append(f"{edit.path}:{line}")
    if problems:
        raise Refused(
            "git's conflict markers are still there; nothing was captured",
            problems=problems,
            hint="Resolve the conflicts first.",
        )
    if edits and (command := uncommitted.unfinished(checkout.root)):
        raise Refused(
            f"`git {command}` is not finished, and its changes would pass for yours; nothing was captured",
            hint=f"End it with `git {command} --continue` or `--abort` first.",
        )


def _of_other_files(checkout: Checkout, paths: Sequence[str]) -> dict[str, File | None]:
    """Each file that differs from HEAD and that no set has changed, as it was before the edits."""
    earlier = checkout.earlier.files if checkout.sets else {}
    earlier_folders = tuple(path for path in earlier if path.endswith("/") or not path)
    not_edits = {*survey.histories(checkout.sets), *grounds.leftovers(checkout, checkout.standings)}
    before: dict[str, File | None] = {}
    for path, is_tracked in uncommitted.status(checkout.root, "all").items():
        if path in not_edits or not _is_under(path, paths) or _is_part_of_a_set(checkout, path):
            continue
        was_there = path in earlier or path.startswith(earlier_folders)
        if is_tracked and checkout.head.commit:
            committed = checkout.head.read(checkout.head.commit, path)
            before[path] = _with_earlier_edits(checkout, path, committed, checkout.disk.read(path))
        elif earlier.get(path) or path in paths or not was_there:
            before[path] = None
    return before


def _is_part_of_a_set(checkout: Checkout, path: str) -> bool:
    """Whether a file belongs to a set that is kept in the tree, and so is no edit of TensorFlow."""
    sources = {applied.source for applied in (*checkout.sets, *checkout.aside)}
    for place in (Path(path), *Path(path).parents[:-1]):
        if str(checkout.root / place) in sources or checkout.disk.read(f"{place}/{MANIFEST}"):
            return True
    return False


def _with_earlier_edits(
    checkout: Checkout,
    path: str,
    committed: File | None,
    now: File | None,
) -> File | None:
    """HEAD's version of a file, with the edits from before the first set that it has `now`."""
    earlier = checkout.earlier
    if not checkout.sets or path not in earlier.files:
        return committed
    old_commit = checkout.head.existing(earlier.commit)
    then = checkout.head.read(old_commit, path) if old_commit else committed
    edits = Change(path, then, earlier.files[path])
    return with_surviving(edits, committed, now, is_certain=bool(old_commit))


def _is_under(path: str, tops: Sequence[str]) -> bool:
    return not tops or any(not top or f"{path}/".startswith(f"{top}/") for top in tops)
