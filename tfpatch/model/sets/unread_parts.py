"""The parts of a set's patches that tfpatch does not apply. None is passed over in silence.

Damage, such as a hunk that a mail program has wrapped, is refused. The other parts, such as the
`Only in` lines of `diff -r`, get a note.

This is for sets that a user names. The state's copy of an applied set must open whatever it holds.
"""

from collections.abc import Iterator

from tfpatch.ground.system.errors import BadInput
from tfpatch.ground.text.diff.unread import Unread
from tfpatch.model.sets.model import PatchSet

_MOST_SHOWN = 20


def refuse_damage(patch_set: PatchSet) -> PatchSet:
    """Return the set, or raise `BadInput` if one of its patches is damaged."""
    damage = []
    for part in _unread_parts(patch_set):
        if part.is_damage:
            damage.append(str(part))
    if damage:
        raise BadInput(
            damage[0],
            problems=damage[1:_MOST_SHOWN],
            hint="Nothing of a damaged patch is used. Mend it, or make it again with `git diff`.",
        )
    return patch_set


def notes(patch_set: PatchSet) -> list[str]:
    """Say what the set's patches mention and do not change."""
    return [str(part) for part in _unread_parts(patch_set)]


def _unread_parts(patch_set: PatchSet) -> Iterator[Unread]:
    for patch in patch_set.patches:
        for diff in patch.diffs:
            yield from diff.unread
