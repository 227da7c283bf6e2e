"""TRANSITION: use base_finder."""

from tfpatch.effects.checkout import base_finder
from tfpatch.ground.system.files import Change, File

Baseline = base_finder.BaseFinder


def with_surviving(
    edits: Change, onto: File | None, disk: File | None, is_certain: bool
) -> File | None:
    return base_finder.carry_earlier_edits(edits, onto=onto, disk=disk, is_certain=is_certain)
