"""Applying a diff's hunks to a file that is not known to be the one they were made on.

With the old file, the change is merged three ways. Without it, the hunks go by their context, and
a landing that rests on weak evidence gets a note.
"""

import re
from collections import Counter
from collections.abc import Sequence

from tfpatch.ground.system.errors import Misfit
from tfpatch.ground.text import plain_text
from tfpatch.ground.text.diff import hunks
from tfpatch.ground.text.diff.hunk_placer import NO_LEEWAY, Leeway
from tfpatch.ground.text.diff.hunks import Hunk, Placement
from tfpatch.ground.text.diff.linediff import Block
from tfpatch.ground.text.placement import matching
from tfpatch.ground.text.placement.carry import Carried
from tfpatch.ground.text.placement.counterparts import Counterparts
from tfpatch.ground.text.placement.outlines import outline
from tfpatch.model.ops import roles
from tfpatch.plan.planning import porting
from tfpatch.plan.planning.file_patch import FilePatch
from tfpatch.plan.planning.old_files import place_in_old_file

# This serves for a file that does not parse, too.
_RULE_NAME = re.compile(rb'^\w+\(\s*name = "([^"]+)"', re.MULTILINE)


def apply_with_old_file(target: FilePatch, old: bytes) -> None:
    """Merge the change that the hunks make in `old` into the draft's file. Raises Misfit."""
    in_old_file = place_in_old_file(old, target.diff)
    new = hunks.apply(old, in_old_file)
    try:
        carried = porting.port(target.draft, target.path, old=old, new=new, summary=target.summary)
    except Misfit as conflict:
        if not _apply_with_leeway(target, old, in_old_file):
            quoted = hunks.quote(target.diff.hunks)
            raise conflict.followed_by(quoted, "Port the set with `tfpatch rebase`.") from None
    else:
        _note_skipped_edits(target, carried, in_old_file)


def apply_without_old_file(target: FilePatch) -> None:
    """Place the hunks by their context, and skip those that the file has. Raises Misfit."""
    current = target.draft.read(target.path)
    try:
        matched = matching.without_old_file(
            path=target.path,
            data=current,
            file_hunks=target.diff.hunks,
            leeway=_leeway(target),
        )
    except Misfit as error:
        raise target.unplaced(error) from None

    # A blob id that does not fit shows the file to be another version.
    if target.diff.old_id and not target.patch.nearest:
        _require_context(target, matched.placements)
    if roles.lists_rules(target.path):
        patched = hunks.apply(current, matched.placements)
        _require_no_rule_twice(target, before=current, after=patched)

    target.write_hunks(matched.placements)
    _note_landings(target, matched.placements, before=current)
    for result in matched.upstream:
        target.note_upstream(result.hunk, line=result.changed_line)


def _leeway(target: FilePatch) -> Leeway:
    return Leeway(fuzz=target.patch.fuzz, nearest=target.patch.nearest)


def _apply_with_leeway(target: FilePatch, old: bytes, in_old_file: Sequence[Placement]) -> bool:
    """Try the user's `fuzz` or `nearest` on hunks that conflict, within their own scopes.

    Returns whether they were applied. In a file of rules they never are: the merge has looked at
    the rule's attributes, and a match of lines would only overrule its reason to refuse.
    """
    leeway = _leeway(target)
    if leeway == NO_LEEWAY or roles.lists_rules(target.path):
        return False
    current = target.draft.read(target.path)
    counterparts = Counterparts(
        target.path,
        old=plain_text.with_lf(old),
        current=plain_text.with_lf(current),
    )
    try:
        placements = matching.within_scopes(counterparts, in_old_file, leeway)
    except Misfit:
        return False
    target.write_hunks(placements)
    _note_landings(target, placements, before=current)
    return True


def _require_context(target: FilePatch, placements: Sequence[Placement]) -> None:
    """Refuse a hunk that has only a line number, which means nothing in another version."""
    for placement in placements:
        hunk = placement.hunk
        if not hunk.old_lines:
            problem = f"{hunk.title} has no context, and was made on another version"
            raise target.unplaced(Misfit(problem))


def _require_no_rule_twice(target: FilePatch, *, before: bytes, after: bytes) -> None:
    """Refuse to add a rule that upstream has added at another place, where no context shows it."""
    counts_before = Counter(_RULE_NAME.findall(before))
    counts_after = Counter(_RULE_NAME.findall(after))
    for name in counts_after - counts_before:
        if name in counts_before:
            rule = plain_text.decode(name)
            raise target.unplaced(Misfit(f"the patch adds the rule {rule}, and the tree has one"))


def _note_skipped_edits(
    target: FilePatch,
    carried: Carried,
    in_old_file: Sequence[Placement],
) -> None:
    """Name the hunk of each edit that the file had already."""
    if not carried.upstream:
        return
    applied_hunks = [_hunk_of(edit, in_old_file) for edit in carried.made]
    for edit in sorted(carried.upstream):
        hunk = _hunk_of(edit, in_old_file)
        target.note_upstream(hunk, is_whole=hunk not in applied_hunks)


def _hunk_of(edit: Block, in_old_file: Sequence[Placement]) -> Hunk:
    """Find the hunk that an edit comes from.

    The merge compares the files afresh, and may state an edit just outside its hunk. So this is
    the nearest one.
    """

    def distance(placement: Placement) -> int:
        return max(placement.start - edit.end, edit.start - placement.end)

    return min(in_old_file, key=distance).hunk


def _note_landings(target: FilePatch, placements: Sequence[Placement], *, before: bytes) -> None:
    """Say where each hunk went, if its context alone is weak evidence for that place."""
    for placement in placements:
        facts = []
        rule = _rule_around(target.path, before, placement)
        if rule:
            facts.append(f"in the rule {rule}")
        if before and not placement.hunk.old_lines:  # an empty file has only one place
            facts.append("by its line number alone")
        if placement.leeway:
            facts.append(f"with {placement.leeway}")
        if facts:
            place = f"{target.path}:{placement.changed_line}"
            target.draft.note(f"{place}: a hunk landed {' '.join(facts)}")


def _rule_around(path: str, data: bytes, placement: Placement) -> str:
    """Return the name of the rule that a hunk's first edit lands in, or "" if there is none."""
    if not roles.lists_rules(path):
        return ""
    first_edit = next(placement.hunk.edits()).shifted(placement.start)
    return outline(path, data).around(first_edit.start, first_edit.end).name
