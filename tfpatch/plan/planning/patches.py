"""Planning a set's `[[patch]]` entries. A hunk goes to the right place or to no place.

This module deals with whole files: it adds, deletes and moves them, and sets their modes. For a
file's hunks, it takes the best evidence that there is of where they belong:

1. The blob id in the diff shows that the file is the one that they were made on, or is their
   result. The stated lines are used.
2. The old file can be had (`old_files`). The change is merged three ways.
3. The hunks go by their context.

The last two are in `other_version`. docs/placement.md gives the rules in full.
"""

from collections.abc import Sequence
from dataclasses import replace

from tfpatch.ground.system.errors import Misfit
from tfpatch.ground.system.files import REGULAR, SYMLINK, File
from tfpatch.ground.text import plain_text
from tfpatch.ground.text.diff import binary, hunk_placer, line_index
from tfpatch.ground.text.diff.binary import BinaryHunk
from tfpatch.ground.text.diff.hunks import Hunk
from tfpatch.ground.text.diff.patchfile import Diff, FileDiff, Move
from tfpatch.model.sets.model import Patch
from tfpatch.plan.draft import Draft
from tfpatch.plan.planning import moved_files, patch_paths
from tfpatch.plan.planning.file_patch import FilePatch
from tfpatch.plan.planning.old_files import OldFiles, has_id
from tfpatch.plan.planning.patch_paths import ResolvedDiff


def apply(draft: Draft, patch: Patch, old_files: OldFiles) -> None:
    """Apply a patch to the draft. What does not fit is recorded there, and is not raised."""
    for index, diff in enumerate(patch.diffs):
        with draft.unit(patch, message=index, prose=diff.prose):
            _apply_message(draft, patch, diff, old_files)


def _apply_message(draft: Draft, patch: Patch, diff: Diff, old_files: OldFiles) -> None:
    """Apply the diffs of one message, which git takes as one simultaneous change."""
    resolved_diffs = []
    with draft.working_on(patch):
        base = old_files.base(patch)
        resolved_diffs = patch_paths.resolve(diff, patch.strip, tree=draft.tree, base=base)
    sources = _take_sources(draft, resolved_diffs)

    upstream_paths = []
    # What goes makes room for what comes, as when a folder takes the place of a file.
    for file_diff, old_path, new_path in _deletions_first(resolved_diffs):
        with draft.working_on(patch):
            steps_before = draft.step_count
            path = new_path or old_path or ""
            target = FilePatch(draft=draft, patch=patch, diff=file_diff, path=path)
            if file_diff.move and old_path and new_path:
                _move(target, old_files, source_path=old_path, source=sources[old_path])
            fits = _apply_or_mark(target, old_files)
            if fits and draft.step_count == steps_before:
                upstream_paths.append(path)

    if not upstream_paths:
        return
    draft.upstream_patches.add(patch.index)
    if len(upstream_paths) == len(resolved_diffs):
        draft.note("it is already upstream")
    else:
        draft.note(f"already upstream in {', '.join(upstream_paths)}")


def _deletions_first(resolved_diffs: list[ResolvedDiff]) -> list[ResolvedDiff]:
    deletions = []
    others = []
    for resolved in resolved_diffs:
        if resolved.new_path is None:
            deletions.append(resolved)
        else:
            others.append(resolved)
    return deletions + others


def _take_sources(draft: Draft, resolved_diffs: list[ResolvedDiff]) -> dict[str, File | None]:
    """Read the files that a message renames or copies, and then delete those that it renames.

    As in git, a move reads its source as it was before the message. So two files can swap names.
    """
    sources = {}
    for file_diff, old_path, _ in resolved_diffs:
        if file_diff.move and old_path:
            sources[old_path] = draft.tree.read(old_path)
    for file_diff, old_path, new_path in resolved_diffs:
        if file_diff.move is Move.RENAME and old_path and sources[old_path]:
            draft.delete(old_path, f"rename to {new_path}")
    return sources


def _move(target: FilePatch, old_files: OldFiles, *, source_path: str, source: File | None) -> None:
    """Put a renamed or copied file at its new path, or check that the tree has it there."""
    draft, diff = target.draft, target.diff
    present = draft.tree.read(target.path)
    if not present:
        # With no source, `require` raises the error for a missing file.
        file = source or draft.require(source_path)
        draft.write(target.path, file, f"{diff.move} from {source_path}")
    elif diff.move is Move.RENAME:
        if source:
            raise target.misfit(f"the patch renames {source_path} to it, and the tree has both")
        # Hunks that fit would show that it is the same file.
        if not diff.hunks:
            moved_files.require_renamed(
                draft,
                old_path=source_path,
                new_path=target.path,
                base=old_files.base(target.patch),
            )
    elif source and source.data != present.data and not diff.hunks and not diff.binary:
        problem = f"the patch copies {source_path} to it, and the tree has it with other contents"
        raise target.misfit(problem)


def _apply_or_mark(target: FilePatch, old_files: OldFiles) -> bool:
    """Apply one file's diff. Return False if it has left a conflict, which the set must ask for."""
    try:
        _apply_file(target, old_files)
    except Misfit as misfit:
        # A later mail of the same file could not be planned on the markers.
        if not target.draft.patch_set.marks_conflicts or len(target.patch.diffs) > 1:
            raise
        from tfpatch.plan.planning import conflicts  # slow to import, like `other_version`

        conflicts.mark(target, old_files, misfit)
        return False
    return True


def _apply_file(target: FilePatch, old_files: OldFiles) -> None:
    """Add, delete or change one file."""
    diff = target.diff
    exists = target.draft.tree.read(target.path) is not None
    if diff.old_name is None or (_may_add_the_file(diff) and not exists):
        _add(target)
    elif diff.new_name is None:
        _delete(target, old_files)
    elif exists:
        _change(target, old_files, stated_path=target.path)
    else:
        _change(_follow_moved_file(target, old_files), old_files, stated_path=target.path)


def _may_add_the_file(diff: FileDiff) -> bool:
    """Tell whether a plain diff adds lines to nothing. It need not say that the file is new."""
    return not diff.is_git and len(diff.hunks) == 1 and not diff.hunks[0].old_lines


def _stated_contents(diff: FileDiff) -> bytes:
    """Return the text of a file that a diff adds or deletes."""
    lines = []
    for hunk in diff.hunks:
        lines += [text for _, text in hunk.lines]
    return b"".join(lines)


def _is_same_text(first: bytes, second: bytes) -> bool:
    return plain_text.with_lf(first) == plain_text.with_lf(second)


def _add(target: FilePatch) -> None:
    """Add a file, or check that the tree has the same one."""
    draft, diff = target.draft, target.diff
    if diff.binary:
        data = binary.apply(b"", diff.binary)
    else:
        data = _stated_contents(diff)

    present = draft.tree.read(target.path)
    if not present or not present.data:  # an empty file has nothing to lose
        file = File(data, mode=diff.new_mode or REGULAR)
        draft.write(target.path, file, f"add the file ({target.patch.source})")
        return

    if not _is_same_text(present.data, data):
        raise target.misfit("the patch adds this file, and the tree has it with other contents")
    if diff.new_mode and diff.new_mode != present.mode:
        if SYMLINK in (diff.new_mode, present.mode):
            raise target.misfit("the patch adds this file, and only one of the two is a link")
        _set_mode(target, diff.new_mode)


def _delete(target: FilePatch, old_files: OldFiles) -> None:
    """Delete a file that is as the patch knew it, or check that it is gone and has not moved."""
    draft, diff = target.draft, target.diff
    stated = _stated_contents(diff)
    present = draft.tree.read(target.path)
    if not present:
        old = old_files.find(target.patch, diff, target.path) or stated
        moved_files.require_gone(draft, target.path, old=old, base=old_files.base(target.patch))
        return

    if not has_id(present.data, diff.old_id) and not _is_same_text(stated, present.data):
        raise target.misfit("the patch deletes this file, and the tree has it with other contents")
    draft.delete(target.path, f"delete the file ({target.patch.source})")


def _follow_moved_file(target: FilePatch, old_files: OldFiles) -> FilePatch:
    """Aim the diff of a missing file at the place that it has moved to, if that can be found."""
    old = old_files.find(target.patch, target.diff, target.path)
    if not old:
        return target
    base = old_files.base(target.patch)
    moved_path = moved_files.moved_to(target.draft, target.path, old, base)
    if not moved_path:
        return target
    target.draft.note(f"followed {target.path} to {moved_path}")
    return target._replace(path=moved_path)


def _change(target: FilePatch, old_files: OldFiles, *, stated_path: str) -> None:
    """Change a file's contents and its mode. `stated_path` is where the patch expects it."""
    diff = target.diff
    current = target.draft.require(target.path)
    if diff.binary:
        _apply_binary_hunk(target, diff.binary, current)
    elif diff.hunks:
        _apply_hunks(target, old_files, stated_path=stated_path)
    if diff.new_mode and diff.new_mode not in (diff.old_mode, current.mode):
        _set_mode(target, diff.new_mode)


def _set_mode(target: FilePatch, mode: int) -> None:
    file = File(target.draft.read(target.path), mode=mode)
    target.draft.write(target.path, file, f"set the mode to {mode:o}")


def _apply_binary_hunk(target: FilePatch, hunk: BinaryHunk, current: File) -> None:
    """Replace a binary file. Nothing in it can be merged, so only its blob id counts."""
    if has_id(current.data, target.diff.new_id):
        return
    if not has_id(current.data, target.diff.old_id):
        raise target.misfit("the tree has another version of this binary file")
    patched = replace(current, data=binary.apply(current.data, hunk))
    target.draft.write(target.path, patched, "replace the contents")


def _apply_hunks(target: FilePatch, old_files: OldFiles, *, stated_path: str) -> None:
    """Apply a file's hunks, by the best evidence that there is of where they belong."""
    diff = target.diff
    current = target.draft.read(target.path)
    if has_id(current, diff.old_id):
        _apply_to_original(target, current)
        return
    if has_id(current, diff.new_id) and _has_results(current, diff.hunks):
        for hunk in diff.hunks:
            target.note_upstream(hunk)
        return

    old = old_files.find(target.patch, diff, stated_path)
    if old == current:
        _apply_to_original(target, current)
        return

    # Scopes and merges are slow to import, and a series on its own release needs neither.
    from tfpatch.plan.planning import other_version

    if old is None:
        other_version.apply_without_old_file(target)
    else:
        other_version.apply_with_old_file(target, old)


def _apply_to_original(target: FilePatch, data: bytes) -> None:
    try:
        placements = hunk_placer.on_original(data, target.diff.hunks)
    except Misfit as error:
        raise target.unplaced(error) from None
    target.write_hunks(placements)


def _has_results(data: bytes, file_hunks: Sequence[Hunk]) -> bool:
    """Tell whether each hunk's new lines stand at their stated place.

    The blob id alone is no proof, since a patch that was edited by hand keeps its old ids.
    """
    lines = plain_text.lines(plain_text.with_lf(data))
    for hunk in file_hunks:
        result = line_index.with_lf(hunk.new_lines)
        if lines[hunk.new_start : hunk.new_start + len(result)] != result:
            return False
    return True
