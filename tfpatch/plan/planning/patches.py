"""[[patch]] entries. A hunk goes to the right place or to no place; docs/patches.md has the rules."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from tfpatch.ground.system.errors import Misfit
from tfpatch.ground.system.files import REGULAR, SYMLINK, File
from tfpatch.ground.text import plain_text
from tfpatch.ground.text.diff import binary, hunks
from tfpatch.ground.text.diff.hunks import ADDED, REMOVED, Hunk, Leeway, Placement
from tfpatch.ground.text.diff.linediff import Block
from tfpatch.ground.text.diff.patchfile import Diff, FileDiff
from tfpatch.ground.text.placement import matching
from tfpatch.ground.text.placement.carry import Carried
from tfpatch.ground.text.placement.counterparts import Counterparts
from tfpatch.ground.text.placement.outlines import outline
from tfpatch.model.sets.model import Patch
from tfpatch.plan.draft import Draft
from tfpatch.plan.planning import patch_paths, porting
from tfpatch.plan.planning.old_files import OldFiles, has_id, placements

_RULE_NAME = re.compile(rb'^\w+\(\s*name = "([^"]+)"', re.MULTILINE)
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
                if file.move == "rename" and not sources[old] and not file.hunks:
                    porting.require_renamed(draft, old, new, old_files.base(patch))
            _apply_file(draft, patch, file, new if file.move else old, new, old_files)
            if draft.step_count == steps:
                upstream.append(new or old or "")
    if upstream:
        draft.upstream.add(patch.index)
        is_all = len(upstream) == len(files)
        draft.note(
            "it is already upstream" if is_all else f"already upstream in {', '.join(upstream)}"
        )


def _move(draft: Draft, file: FileDiff, source: File | None, old: str, new: str) -> None:
    present = draft.tree.read(new)
    if source and not present:
        draft.write(new, source, f"{file.move} from {old}")
    elif not present:
        draft.require(old)
    elif source and file.move == "rename":
        raise Misfit(f"{new}: the patch renames {old} to it, and the tree has both")
    elif source and not file.hunks and not file.binary and source.data != present.data:
        raise Misfit(
            f"{new}: the patch copies {old} to it, and the tree has it with other contents"
        )


def _apply_file(
    draft: Draft,
    patch: Patch,
    file: FileDiff,
    old: str | None,
    new: str | None,
    old_files: OldFiles,
) -> None:
    path = old or new or ""
    only_adds = len(file.hunks) == 1 and not file.hunks[0].side(without=ADDED)
    if old is None or (only_adds and not file.is_git and not draft.tree.read(path)):
        _create(draft, patch, file, path)
        return
    if not draft.tree.read(path):
        original = old_files.find(patch, file, path)
        moved = (
            porting.moved_to(draft, path, original, old_files.base(patch))
            if original and new
            else None
        )
        if new is None:
            stated = original or _stated_contents(file)
            porting.require_gone(draft, path, stated, old_files.base(patch))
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
        draft.write(
            path, File(draft.read(path), file.new_mode), f"set the mode to {file.new_mode:o}"
        )


def _stated_contents(file: FileDiff) -> bytes:
    """The text of a file that the diff adds or deletes."""
    return b"".join(line for hunk in file.hunks for _, line in hunk.lines)


def _create(draft: Draft, patch: Patch, file: FileDiff, path: str) -> None:
    data = binary.apply(b"", file.binary) if file.binary else _stated_contents(file)
    present = draft.tree.read(path)
    if present and present.data and plain_text.with_lf(present.data) != plain_text.with_lf(data):
        raise Misfit(f"{path}: the patch adds this file, and the tree has it with other contents")
    if not (present and present.data):
        draft.write(path, File(data, file.new_mode or REGULAR), f"add the file ({patch.source})")
    elif file.new_mode and file.new_mode != present.mode:
        if SYMLINK in (file.new_mode, present.mode):
            raise Misfit(f"{path}: the patch adds this file, and only one of the two is a link")
        draft.write(path, File(present.data, file.new_mode), f"set the mode to {file.new_mode:o}")


def _delete(draft: Draft, patch: Patch, file: FileDiff, path: str, current: File) -> None:
    stated = _stated_contents(file)
    if not has_id(current.data, file.old_id) and plain_text.with_lf(stated) != plain_text.with_lf(
        current.data
    ):
        raise Misfit(
            f"{path}: the patch deletes this file, and the tree has it with other contents"
        )
    draft.delete(path, f"delete the file ({patch.source})")


def _edit_binary(draft: Draft, file: FileDiff, path: str, current: File) -> None:
    if file.binary and not has_id(current.data, file.new_id):
        if not has_id(current.data, file.old_id):
            raise Misfit(f"{path}: the tree has another version of this binary file")
        draft.write(
            path,
            replace(current, data=binary.apply(current.data, file.binary)),
            "replace the contents",
        )


def _edit(
    draft: Draft, patch: Patch, file: FileDiff, old_path: str, path: str, old_files: OldFiles
) -> None:
    """Apply a file's hunks, by the best evidence that there is of where they belong."""
    current = draft.read(path)
    leeway = Leeway(patch.fuzz, patch.nearest)
    if has_id(current, file.old_id):
        original: bytes | None = current
    elif has_id(current, file.new_id) and _has_results(current, file.hunks):
        for hunk in file.hunks:
            _note_upstream(draft, patch, path, hunk)
        return
    else:
        original = old_files.find(patch, file, old_path)

    if original is not None and original != current:
        _port(draft, patch, file, path, original)
        return
    try:
        if original is None:
            matched = matching.forward_or_upstream(path, current, file.hunks, leeway)
        else:
            matched = matching.Matched(matching.on_original(current, file.hunks))
    except Misfit as error:
        raise Misfit(f"{path}: {error.message}\n{_WAY_FORWARD}") from None
    if original is None and file.old_id and not patch.nearest:
        _require_context(path, matched.placements)
    if original is None and porting.is_build_file(path):
        _require_no_rule_twice(path, current, hunks.apply(current, matched.placements))
    _write(draft, patch, path, matched.placements)
    if original is None:
        _note_landings(draft, path, current, matched.placements)
    for hunk, at, _ in matched.upstream:
        _note_upstream(draft, patch, f"{path}:{at + hunk.context()[0] + 1}", hunk)


def _has_results(data: bytes, file_hunks: Sequence[Hunk]) -> bool:
    """Whether each hunk's new side stands at its line. A patch edited by hand keeps its old ids."""
    lines = plain_text.lines(plain_text.with_lf(data))
    for hunk in file_hunks:
        result = [plain_text.with_lf(line) for line in hunk.side(without=REMOVED)]
        if lines[hunk.new_start : hunk.new_start + len(result)] != result:
            return False
    return True


def _require_context(path: str, placed: Sequence[Placement]) -> None:
    """A line number alone means nothing in a file that its blob id shows to be another version."""
    for hunk, _, _ in placed:
        if not hunk.side(without=ADDED):
            problem = f"the hunk on line {hunk.number} of the patch has no context"
            raise Misfit(f"{path}: {problem}, and was made on another version\n{_WAY_FORWARD}")


def _require_no_rule_twice(path: str, before: bytes, after: bytes) -> None:
    """Upstream may have added the patch's rule at another place, where no context shows it."""
    had = Counter(_RULE_NAME.findall(before))
    for name in Counter(_RULE_NAME.findall(after)) - had:
        if had[name]:
            problem = f"the patch adds the rule {plain_text.decode(name)}, and the tree has one"
            raise Misfit(f"{path}: {problem}\n{_WAY_FORWARD}")


def _port(draft: Draft, patch: Patch, file: FileDiff, path: str, original: bytes) -> None:
    """Apply hunks that were made on another version of the file, which is at hand."""
    current = draft.read(path)
    in_original = placements(original, file)
    patched = hunks.apply(original, in_original)
    try:
        carried = porting.port(draft, path, original, patched, f"apply {patch.source}")
    except Misfit as conflict:
        placed = _with_leeway(patch, path, original, current, in_original)
        if placed is None:
            way = "Port the set with `tfpatch rebase`."
            raise Misfit(f"{conflict.message}\n{hunks.shown(file.hunks)}\n{way}") from None
        _write(draft, patch, path, placed)
        _note_landings(draft, path, current, placed)
    else:
        _note_skipped_edits(draft, patch, path, carried, in_original)


def _with_leeway(
    patch: Patch,
    path: str,
    original: bytes,
    current: bytes,
    in_original: Sequence[Placement],
) -> list[Placement] | None:
    """The places that `fuzz` or `nearest` finds for hunks that conflict, in their own scopes."""
    if not (patch.fuzz or patch.nearest) or porting.is_build_file(path):
        return None
    pairs = Counterparts(path, plain_text.with_lf(original), plain_text.with_lf(current))
    try:
        return matching.within_scopes(pairs, in_original, Leeway(patch.fuzz, patch.nearest))
    except Misfit:
        return None


def _write(draft: Draft, patch: Patch, path: str, placed: Sequence[Placement]) -> None:
    file = draft.require(path)
    draft.write(path, replace(file, data=hunks.apply(file.data, placed)), f"apply {patch.source}")


def _note_upstream(
    draft: Draft, patch: Patch, place: str, hunk: Hunk, is_whole: bool = True
) -> None:
    draft.upstream.add(patch.index)
    subject = "the hunk" if is_whole else "a part of the hunk"
    draft.note(f"{place}: {subject} on line {hunk.number} of the patch is already upstream")


def _note_skipped_edits(
    draft: Draft,
    patch: Patch,
    path: str,
    carried: Carried,
    in_original: Sequence[Placement],
) -> None:
    def hunk_of(edit: Block) -> Hunk:
        def distance(placement: Placement) -> int:
            end = placement.at + len(placement.hunk.side(without=ADDED))
            return max(placement.at - edit.end, edit.start - end)

        return min(in_original, key=distance).hunk

    if not carried.upstream:
        return
    applied = {hunk_of(edit).number for edit in carried.made}
    for edit in sorted(carried.upstream):
        hunk = hunk_of(edit)
        _note_upstream(draft, patch, path, hunk, is_whole=hunk.number not in applied)


def _note_landings(draft: Draft, path: str, data: bytes, placed: Sequence[Placement]) -> None:
    """Say where a hunk went, if its context alone is weak evidence for that place."""
    for placement in placed:
        facts = []
        if porting.is_build_file(path):
            first = next(placement.hunk.edits())
            rule = outline(path, data).around(placement.at + first.start, placement.at + first.end)
            if rule.name:
                facts.append(f"in the rule {rule.name}")
        if data and not placement.hunk.side(without=ADDED):
            facts.append("by its line number alone")
        if placement.leeway:
            facts.append(f"with {placement.leeway}")
        if facts:
            draft.note(f"{path}:{placement.changed_line}: a hunk landed {' '.join(facts)}")
