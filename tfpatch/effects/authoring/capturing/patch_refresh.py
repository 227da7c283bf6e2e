"""Rewriting a patch file so that it includes captured edits.

Only the edited files get new hunks. The messages, and the diffs of other files, keep their bytes.
"""

from collections.abc import Iterable, Mapping, Sequence

from tfpatch.ground.system.errors import Refused
from tfpatch.ground.system.files import Change
from tfpatch.ground.text.diff import gitdiff, mail
from tfpatch.model.sets.model import Patch
from tfpatch.model.tree.view import Tree
from tfpatch.plan.planning import patch_paths
from tfpatch.plan.planning.patch_paths import ResolvedDiff
from tfpatch.plan.set_plan import Unit


def refreshed(
    patch: Patch,
    *,
    units: Iterable[Unit],
    new_changes: Mapping[Unit, Mapping[str, Change]],
    tree: Tree,
) -> bytes:
    """Return the patch file's new contents.

    Args:
        units: What each message of the patch does to `tree`.
        new_changes: What some of those should do instead, by path.
        tree: The tree without the patch's set.
    """
    parts = []
    for unit in units:
        message = patch.diffs[unit.message]
        file_diffs = patch_paths.resolve(message, patch.strip, tree, None)
        changes = new_changes.get(unit, {})

        prose = message.prose
        if changes:
            prose = mail.without_diffstat(prose)  # its counts would be wrong now

        if not changes or _can_keep_other_diffs(file_diffs, unit, changes):
            bodies = _replace_some_diffs(file_diffs, changes)
        else:
            bodies = _replace_all_diffs(patch, unit, changes)
        if not any(bodies):
            raise _nothing_left(patch)
        parts += [prose, *bodies, message.tail]
    return b"".join(parts)


def rewritten(patch: Patch, changes: Iterable[Change], *, prose: bytes) -> bytes:
    """Return a patch of one message with these changes in place of all its diffs."""
    body = b"".join(map(_render, changes))
    if not body:
        raise _nothing_left(patch)
    return mail.without_diffstat(prose) + body + patch.diffs[0].tail


def _nothing_left(patch: Patch) -> Refused:
    return Refused(
        f"that would leave nothing of {patch.source}",
        hint="Remove the patch from the set instead, as `tfpatch rebase SET --drop PATCH` does.",
    )


def _can_keep_other_diffs(
    file_diffs: Sequence[ResolvedDiff], unit: Unit, new_changes: Mapping[str, Change]
) -> bool:
    """Tell whether the diffs of unedited files can stand beside those that tfpatch writes."""
    # One patch cannot mix two styles of path.
    if not all(_is_in_gits_style(file_diff) for file_diff in file_diffs):
        return False
    # A diff that was followed into another file no longer says what the patch does here.
    named_paths = {_path_of(file_diff) for file_diff in file_diffs}
    kept_paths = {change.path for change in unit.changes} - new_changes.keys()
    return kept_paths <= named_paths


def _is_in_gits_style(resolved: ResolvedDiff) -> bool:
    """Tell whether a diff is one of git's, with paths such as `b/PATH`, and no rename or copy."""
    file_diff = resolved.file_diff
    if not file_diff.is_git or file_diff.move:
        return False
    written_name = file_diff.new_name or f"b/{resolved.old_path}"
    return written_name == f"b/{_path_of(resolved)}"


def _replace_some_diffs(
    file_diffs: Sequence[ResolvedDiff], new_changes: Mapping[str, Change]
) -> list[bytes]:
    """Write each new change in the place of its file's diff, or else at the end."""
    unwritten = dict(new_changes)
    bodies = []
    for resolved in file_diffs:
        change = unwritten.pop(_path_of(resolved), None)
        if change:
            bodies.append(_render(change))
        else:
            bodies.append(resolved.file_diff.text)
    for change in unwritten.values():
        bodies.append(_render(change))
    return bodies


def _replace_all_diffs(patch: Patch, unit: Unit, new_changes: Mapping[str, Change]) -> list[bytes]:
    """Write all of a message's changes anew."""
    if patch.strip not in (None, 1):
        raise Refused(f"{patch.source} has `strip = {patch.strip}`; capture writes diffs for 1")
    changes = {change.path: change for change in unit.changes}
    changes.update(new_changes)
    return [_render(change) for change in changes.values()]


def _path_of(resolved: ResolvedDiff) -> str:
    return resolved.new_path or resolved.old_path or ""


def _render(change: Change) -> bytes:
    if change.before == change.after:  # the user has undone all that the patch did to this file
        return b""
    return gitdiff.render([change])
