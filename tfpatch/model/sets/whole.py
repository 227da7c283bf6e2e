"""A set that a user names is read whole, or the part that is not is named.

The state's copy of an applied set does not pass through here: it must open whatever it holds.
"""

import logging

from tfpatch.ground.system.errors import BadInput
from tfpatch.ground.text.diff.unread import Unread
from tfpatch.model.sets.model import PatchSet

_MOST_SHOWN = 20


def require(patch_set: PatchSet) -> PatchSet:
    """Return the set, unless one of its patches is damaged."""
    damage = [str(part) for part in _unread(patch_set) if part.is_damage]
    if damage:
        hint = "Nothing of a damaged patch is used. Mend it, or make it again with `git diff`."
        raise BadInput(damage[0], problems=damage[1:_MOST_SHOWN], hint=hint)
    return patch_set


def notes(patch_set: PatchSet) -> list[str]:
    """Say what the set's patches mention and do not change."""
    return [str(part) for part in _unread(patch_set)]


def warn(patch_set: PatchSet) -> None:
    """Log the notes. With no handler set up, Python prints them to stderr."""
    for note in notes(patch_set):
        logging.getLogger(__name__).warning("note: %s", note)


def _unread(patch_set: PatchSet) -> list[Unread]:
    return [part for patch in patch_set.patches for diff in patch.diffs for part in diff.unread]
