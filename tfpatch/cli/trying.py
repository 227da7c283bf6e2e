"""TRANSITION: use library.resolve. Only tests/effects/wheel/test_changed_code.py needs this."""

from pathlib import Path

from tfpatch.actions.reporter import Reporter
from tfpatch.actions.set_choice import SetChoice
from tfpatch.model.sets.model import PatchSet


def chosen(words: tuple[str, ...], modes: tuple[str, ...], patches: Path | None) -> list[PatchSet]:
    return SetChoice(words=words, modes=modes, patches=patches).all_sets(Reporter())
