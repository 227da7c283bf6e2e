"""Whether a patch does its work as it is written, for a tool that cannot merge.

Such a tool takes a hunk at its stated line, or else at the nearest match. Here only a sole match
counts, since tools differ in how they choose among several.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from tfpatch.ground.system.errors import BadInput, Misfit
from tfpatch.ground.system.files import REGULAR, Change, File
from tfpatch.ground.text import plain_text
from tfpatch.ground.text.diff import binary, hunks
from tfpatch.ground.text.diff.hunk_placer import HunkPlacer, Leeway
from tfpatch.ground.text.diff.patchfile import Diff, FileDiff, Move
from tfpatch.model.tree.view import Overlay, Tree
from tfpatch.plan.planning import patch_paths
from tfpatch.plan.planning.old_files import has_id
from tfpatch.plan.set_plan import real_changes


class Tool(NamedTuple):
    """What the tool that applies a patch lets pass."""

    fuzz: int = 0
    any_line_ends: bool = False  # whether a hunk's lines may end otherwise than its file's


STRICT_TOOL = Tool()


def makes(
    diffs: Sequence[Diff],
    changes: Iterable[Change],
    *,
    on: Tree,
    strip: int | None,
    tool: Tool = STRICT_TOOL,
) -> bool:
    """Tell whether a patch's messages make just these changes in a tree."""
    tree = Overlay(on, {})
    try:
        for diff in diffs:
            _apply(diff, tree, strip=strip, tool=tool)
    except (Misfit, BadInput):
        return False
    made = [Change(path, on.read(path), file) for path, file in tree.files.items()]
    return real_changes(made) == real_changes(changes)


def _apply(diff: Diff, tree: Overlay, *, strip: int | None, tool: Tool) -> None:
    resolved_diffs = patch_paths.resolve(diff, strip, tree=tree, base=None)
    before_message = Overlay(tree.under, tree.files)
    for file_diff, old_path, _ in resolved_diffs:
        if file_diff.move is Move.RENAME and old_path:
            tree.files[old_path] = None

    for file_diff, old_path, new_path in resolved_diffs:
        path = new_path or old_path or ""
        old = tree.read(path)
        if old and (file_diff.move or old_path is None):
            raise Misfit("the file is there already")
        if file_diff.move and old_path:
            old = before_message.read(old_path)
        if not old and old_path and file_diff.is_git:
            raise Misfit("the file is missing")

        old = old or File(b"", mode=REGULAR)
        data = _patched(old.data, file_diff, tool=tool)
        if new_path:
            changes_mode = file_diff.new_mode != file_diff.old_mode
            mode = file_diff.new_mode if changes_mode else None
            tree.files[path] = File(data, mode=mode or old.mode)
        elif data:
            raise Misfit("the file has more than the patch deletes")
        else:
            tree.files[path] = None


def _patched(data: bytes, file_diff: FileDiff, *, tool: Tool) -> bytes:
    if file_diff.binary:
        if data and not has_id(data, file_diff.old_id):
            raise Misfit("it is another version of the file")
        return binary.apply(data, file_diff.binary)

    placements = HunkPlacer(data, leeway=Leeway(fuzz=tool.fuzz)).place_all(file_diff.hunks)
    lines = plain_text.lines(data)
    for placement in placements:
        is_exact = lines[placement.start : placement.end] == placement.hunk.old_lines
        if not is_exact and not tool.any_line_ends:
            raise Misfit("the lines end otherwise")
    return hunks.apply(data, placements)
