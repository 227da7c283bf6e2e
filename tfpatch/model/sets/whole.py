"""TRANSITION: use unread_parts."""

from tfpatch.model.sets.unread_parts import notes
from tfpatch.model.sets.unread_parts import refuse_damage as require

__all__ = ["notes", "require"]
