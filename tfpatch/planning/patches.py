"""[[patch]] entries. A hunk goes to the right place or to no place; docs/patches.md has the rules."""

import contextlib
import posixpath
from dataclasses import replace

from tfpatch.edits import binary, build_merge, hunks, text
from tfpatch.edits.gitdiff import blob_id
from tfpatch.edits.hunks import ADDED, Leeway, Placement
from tfpatch.edits.patchfile import Diff, FileDiff
from tfpatch.errors import Misfit
from tfpatch.layout.packages import BUILD_NAMES
from tfpatch.plan import REGULAR, File
from tfpatch.planning import patch_paths, porting
from tfpatch.planning.draft import Draft
from tfpatch.planning.old_files import OldFiles
from tfpatch.sets.model import Patch

_WAY_FORWARD = (
    "Give the revision that it was made on as `base`, in a clone that has it; or allow `fuzz` or `nearest`; "
    "or port the set with `tfpatch rebase`."
)


def apply(draft: Draft, patch: Patch, old_files: OldFiles) -> None:
    for index, diff in enumerate(patch.diffs):
        with draft.unit(patch, index, diff.prose):
            _apply_diff(draft, patch, diff, old_files)


def _apply_diff(draft: Draft, patch: Patch, diff: Diff, old_files: OldFiles) -> None:
    files = []
    with draft.working_on(patch):
        files = patch_paths.resolve(diff, patch.strip, draft.tree, old_files.base(patch))
    # As in git, a move reads its source as it was before this diff, and what goes makes room for what comes.
    sources = {old: draft.tree.read(old) for file, old, _ in files if old and file.move}
    upstream = []
    for file, old, new in files:
        if old and file.move == "rename" and sources[old]:
            draft.delete(old, f"rename to {new}")
    for file, old, new in sorted(files, key=lambda found: found[2] is not None):
        with draft.working_on(patch):
            steps = draft.step_count
            if old and new and file.move:
                _move(draft, file, sources[old], old, new)
            _apply_file(draft, patch, file, new if file.move else old, new, old_files)
            upstream += [new or old or ""] * (draft.step_count == steps)
    if upstream:
        draft.note(
            "it is already upstream" if len(upstream) == len(files) else f"already upstream in {', '.join(upstream)}"
        )


def _move(draft: Draft, file: FileDiff, source: File | None, old: str, new: str) -> None:
    present = draft.tree.read(new)
    if source and not present:
        draft.write(new, source, f"{file.move} from {old}")
    elif not present:
        draft.require(old)
    elif source and file.move == "rename":
        raise Misfit(f"{new}: the patch renames {old} to it, and the tree has both")


def has_id(data: bytes, wanted: str) -> bool:
    return bool(wanted) and any(blob_id(form).startswith(wanted) for form in (data, text.with_lf(data)))


def _apply_file(
    draft: Draft, patch: Patch, file: FileDiff, old: str | None, new: str | None, old_files: OldFiles
) -> None:
    path = old or new or ""
    only_adds = len(file.hunks) == 1 and not file.hunks[0].side(without=ADDED)
    if old is None or (only_adds and not file.is_git and not draft.tree.read(path)):
        _create(draft, patch, file, path)
        return
    if not draft.tree.read(path):
        original = old_files.find(patch, file, path)
        moved = porting.moved_to(draft, path, original, old_files.base(patch)) if original and new else None
        if new is None:
            return
        if moved:
            draft.note(f"followed {path} to {moved}")
        path = moved or path
    current = draft.require(path)
    if new is None:
        _delete(draft, patch, file, path, current)
        return
    if file.binary:
        _edit_binary(draft, file, path, current)
    elif file.hunks:
        _edit(draft, patch, file, old, path, old_files)
    if file.new_mode and file.new_mode != file.old_mode and file.new_mode != current.mode:
        draft.write(path, File(draft.read(path), file.new_mode), f"set the mode to {file.new_mode:o}")


def _create(draft: Draft, patch: Patch, file: FileDiff, path: str) -> None:
    data = binary.apply(b"", file.binary) if file.binary else b"".join(line for h in file.hunks for _, line in h.lines)
    present = draft.tree.read(path)
    if present and present.data and text.with_lf(present.data) != text.with_lf(data):
        raise Misfit(f"{path}: the patch adds this file, and the tree has it with other contents")
    if not (present and present.data):
        draft.write(path, File(data, file.new_mode or REGULAR), f"add the file ({patch.source})")


def _delete(draft: Draft, patch: Patch, file: FileDiff, path: str, current: File) -> None:
    stated = b"".join(line for hunk in file.hunks for _, line in hunk.lines)
    if not has_id(current.data, file.old_id) and text.with_lf(stated) != text.with_lf(current.data):
        raise Misfit(f"{path}: the patch deletes this file, and the tree has it with other contents")
    draft.delete(path, f"delete the file ({patch.source})")


def _edit_binary(draft: Draft, file: FileDiff, path: str, current: File) -> None:
    if file.binary and not has_id(current.data, file.new_id):
        if not has_id(current.data, file.old_id):
            raise Misfit(f"{path}: the tree has another version of this binary file")
        draft.write(path, replace(current, data=binary.apply(current.data, file.binary)), "replace the contents")


def _edit(draft: Draft, patch: Patch, file: FileDiff, old_path: str, path: str, old_files: OldFiles) -> None:
    current, summary = draft.require(path), f"apply {patch.source}"
    if has_id(current.data, file.new_id) and not has_id(current.data, file.old_id):
        return
    is_original = has_id(current.data, file.old_id)
    original = None if is_original else old_files.find(patch, file, old_path)
    conflict = ""
    if original is not None and original != current.data:
        try:
            porting.port(draft, path, original, old_files.patched(original, file), summary)
            return
        except Misfit as error:
            # In a BUILD file a match proves nothing: the same lines may be another rule's.
            if posixpath.basename(path) in BUILD_NAMES:
                raise Misfit(
                    f"{error.message}\n{hunks.shown(file.hunks)}\nPort the set with `tfpatch rebase`."
                ) from None
            conflict = error.message
    if not is_original and original != current.data and hunks.is_applied(current.data, file.hunks):
        return
    try:
        placements = hunks.place(current.data, file.hunks, Leeway(patch.fuzz, patch.nearest))
    except Misfit as error:
        way = f"{conflict}; port the set with `tfpatch rebase`." if conflict else _WAY_FORWARD
        raise Misfit(f"{path}: {error.message}\n{way}") from None
    draft.write(path, replace(current, data=hunks.apply(current.data, placements)), summary)
    for placement in placements:
        _report(draft, path, current.data, placement, is_certain=is_original or original == current.data)


def _report(draft: Draft, path: str, data: bytes, placement: Placement, is_certain: bool) -> None:
    rule = None
    if posixpath.basename(path) in BUILD_NAMES and not is_certain:
        with contextlib.suppress(Misfit):
            rule = build_merge.rule_at(data, placement.changed_line)
    facts = [f"in the rule {rule}" if rule else "", f"with {placement.leeway}" if placement.leeway else ""]
    if any(facts):
        draft.note(f"{path}:{placement.changed_line}: a hunk landed {' '.join(filter(None, facts))}")
