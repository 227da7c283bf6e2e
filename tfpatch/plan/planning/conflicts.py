"""Getting past a file's diff that does not fit, for `apply --markers`.

The hunks that fit are applied by the usual rules. The others are written between markers. The file
is recorded as a conflict in any case, also where it can hold no markers.
"""

import posixpath
from collections.abc import Sequence
from dataclasses import replace

from tfpatch.ground.system.errors import Misfit
from tfpatch.ground.system.files import SYMLINK, File
from tfpatch.ground.text import plain_text
from tfpatch.ground.text.diff import hunk_markers
from tfpatch.ground.text.diff.hunks import Hunk
from tfpatch.ground.text.diff.leftovers import says_something
from tfpatch.ground.text.diff.patchfile import FileDiff
from tfpatch.plan.draft import Draft
from tfpatch.plan.planning import other_version
from tfpatch.plan.planning.file_patch import FilePatch
from tfpatch.plan.planning.old_files import OldFiles

_LEAST_SHARE_OF_LINES = 0.5  # that a file of the same name must have, of those in the hunks


def mark(target: FilePatch, old_files: OldFiles, misfit: Misfit) -> None:
    """Make as much of a diff as fits, mark the rest, and record the conflict in the draft."""
    draft, diff = target.draft, target.diff
    stated_path = target.path
    draft.note(misfit.summary)

    edits_lines = bool(diff.hunks and diff.old_name and diff.new_name)
    if edits_lines and not draft.tree.read(stated_path):
        target = target._replace(path=_likely_new_path(target, misfit) or stated_path)
    draft.conflicts.append(target.path)

    file = draft.tree.read(target.path)
    if not file or not _can_hold_markers(file, diff):
        return
    if edits_lines:
        data = _with_marked_hunks(target, old=old_files.find(target.patch, diff, stated_path))
    else:
        # The patch adds or deletes the whole file.
        wanted = b"".join(b"".join(hunk.new_lines) for hunk in diff.hunks)
        data = hunk_markers.mark_differences(file.data, wanted, patch_name=target.patch.source)

    if target.path != stated_path:
        draft.note(f"{stated_path} may have moved to {target.path}, which has the markers")
        data = hunk_markers.with_question(data, f"is this the file that was {stated_path}?")
    elif data == draft.read(target.path):
        # The hunks fit by weaker evidence than was at hand, so none has got markers.
        data = hunk_markers.with_question(data, "did the patch go to the right places?")
    mode = file.mode
    if diff.new_mode and diff.new_mode != diff.old_mode:
        mode = diff.new_mode
    draft.write(target.path, replace(file, data=data, mode=mode), "mark the conflicts")


def _can_hold_markers(file: File, diff: FileDiff) -> bool:
    if SYMLINK in (file.mode, diff.new_mode) or diff.binary:
        return False
    return not plain_text.is_binary(file.data)


def _with_marked_hunks(target: FilePatch, *, old: bytes | None) -> bytes:
    """Apply the hunks that fit, and return the file with the others between markers."""
    fitting: list[Hunk] = []
    others = []
    for hunk in target.diff.hunks:
        # A hunk's place depends on those above it, so each is tried together with them.
        scratch = Draft(target.draft.patch_set, target.draft.tree)
        try:
            _apply(target._replace(draft=scratch), [*fitting, hunk], old=old)
        except Misfit:
            others.append(hunk)
        else:
            fitting.append(hunk)

    if fitting:
        _apply(target, fitting, old=old)
    data = target.draft.read(target.path)
    return hunk_markers.mark_hunks(data, others, patch_name=target.patch.source)


def _apply(target: FilePatch, hunks: list[Hunk], *, old: bytes | None) -> None:
    target = target._replace(diff=replace(target.diff, hunks=hunks))
    if old is None:
        other_version.apply_without_old_file(target)
    else:
        other_version.apply_with_old_file(target, old)


def _likely_new_path(target: FilePatch, misfit: Misfit) -> str | None:
    """Guess where a missing file has gone. The user is asked to confirm it."""
    tree = target.draft.tree
    if misfit.path and tree.read(misfit.path):
        return misfit.path  # the old file was at hand, and has been followed there

    expected_lines = set()
    for hunk in target.diff.hunks:
        expected_lines.update(_telling_lines(hunk.old_lines))
    if not expected_lines:
        return None

    name = posixpath.basename(target.path)
    merits = {}
    for path in target.draft.all_paths:
        # Or it may have become a template beside itself, as setup.py did with setup.py.tpl.
        if posixpath.basename(path) != name and not path.startswith(f"{target.path}."):
            continue
        if _is_spoken_for(path, target):
            continue
        lines = _telling_lines(plain_text.lines(target.draft.read(path)))
        share = len(expected_lines & lines) / len(expected_lines)
        if share >= _LEAST_SHARE_OF_LINES:
            merits[path] = (share, _shared_ending(path, target.path))

    best_merit = max(merits.values(), default=None)
    best = [path for path, merit in merits.items() if merit == best_merit]
    if len(best) != 1:
        return None
    return best[0]


def _is_spoken_for(path: str, target: FilePatch) -> bool:
    """Tell whether another diff of the patch goes to this file, as when it patches two copies."""
    if path in target.draft.conflicts:
        return True
    names = [file_diff.new_name or "" for file_diff in target.patch.diffs[0].files]
    return any(path in (name, name.partition("/")[2]) for name in names)


def _telling_lines(lines: Sequence[bytes]) -> set[bytes]:
    return {line.strip() for line in lines if says_something(line)}


def _shared_ending(one: str, other: str) -> int:
    """Count the characters in which two paths end alike."""
    return len(posixpath.commonprefix([one[::-1], other[::-1]]))
