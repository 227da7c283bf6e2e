"""Which sets a user asks for, and the ways in which the actions read that choice.

`library` and `selection` are imported where they are used. They load the readers of manifests and
patches, which are slow to import, and `apply` starts git before it waits for them.
"""

from __future__ import annotations

from dataclasses import field
from pathlib import Path
from typing import TYPE_CHECKING

from tfpatch.actions.boundary import WrongUsage
from tfpatch.actions.reporter import Reporter
from tfpatch.ground.system.frozen import frozen
from tfpatch.model.sets import locations
from tfpatch.model.sets.bare import NO_OPTIONS, BareOptions
from tfpatch.model.sets.conditions import Names

if TYPE_CHECKING:
    from tfpatch.model.sets.model import PatchSet

NAME_A_SET = "Name a set, or give --mode. `tfpatch list` shows the sets."


@frozen
class SetChoice:
    """The sets that a user asks for. Nothing is read until a method is called."""

    words: tuple[str, ...] = ()  # each is a set's name or a path
    modes: tuple[str, ...] = ()  # each stands for one or more of the bundled sets' names
    patches: Path | None = None  # the folder of named sets, if it is not the default one
    bare: BareOptions = NO_OPTIONS
    names: Names = field(default_factory=dict)  # the values for the entries' conditions
    takes_source: bool = False  # whether a folder of an op's source needs no manifest

    @property
    def is_empty(self) -> bool:
        return not self.words and not self.modes

    def library_folder(self) -> Path:
        """Find the folder of named sets."""
        return locations.choose_library(self.patches)

    def named_sets(self, reporter: Reporter) -> list[PatchSet]:
        """Read the sets that are asked for, without those that they require."""
        from tfpatch.model.sets import library, selection

        if self.names and self.is_empty:
            raise WrongUsage("With --with, name a set. The applied sets keep their own names.")
        sets = library.select(
            self.words,
            self.modes,
            self.library_folder(),
            bare_options=self.bare,
            takes_source=self.takes_source,
            note=reporter.note,
        )
        return selection.all_with_names(sets, self.names)

    def all_sets(self, reporter: Reporter) -> list[PatchSet]:
        """Read the sets that are asked for and all that they require, in the order to apply."""
        return self.with_requirements(self.named_sets(reporter), reporter)

    def all_sets_or_library(self, reporter: Reporter) -> list[PatchSet]:
        """Read the same sets as `all_sets`. With none asked for, read every set in the folder."""
        from tfpatch.model.sets import library

        sets = library.resolve_or_all(
            self.words, self.modes, self.library_folder(), note=reporter.note
        )
        return self._selected(sets, reporter)

    def with_requirements(self, named_sets: list[PatchSet], reporter: Reporter) -> list[PatchSet]:
        """Add all that these sets require, and put each set after those that it requires."""
        from tfpatch.model.sets import library

        sets = library.with_requirements(
            named_sets, applied={}, library=self.library_folder(), note=reporter.note
        )
        return self._selected(library.in_order(sets), reporter)

    def _selected(self, sets: list[PatchSet], reporter: Reporter) -> list[PatchSet]:
        from tfpatch.model.sets import selection

        selection.require_used(self.names, sets)
        for doubt in selection.doubts(self.names, sets):
            reporter.warn(doubt)
        return selection.all_with_names(sets, self.names)
