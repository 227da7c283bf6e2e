"""Cuts the ops' registrations out of a shared C++ file, with all the code that they need.

The pieces go into a new file. The exception is a kernel that makes a resource whose class is
private to the shared file. A copy of that class would be another type, and the file's other
kernels would refuse its handles. So those pieces are appended to the target's version of the file.
"""

import re
from collections.abc import Sequence

from tfpatch.effects.authoring.lift.cpp import (
    borrowing,
    declarations,
    includes,
    joining,
    losses,
    pieces,
    registering,
    specialising,
    tokens,
    versions,
)
from tfpatch.effects.authoring.lift.cpp.pieces import Kind, Piece
from tfpatch.effects.authoring.lift.result import Form, Lifting, Taken
from tfpatch.model.ops import roles

_BASE_OF_RESOURCES = "ResourceBase"
_LICENCE = re.compile(r"/\*.*?\*/\n|(//[^\n]*\n)+", re.DOTALL)


def cut(lifting: Lifting, origin: str, *, new_path: str, op_files: Sequence[str]) -> Taken:
    """Return the set's file for a shared one. `op_files` are all that register the ops."""
    return _Cut(lifting, origin, op_files=op_files).result(new_path)


class _Cut:
    """The choice of pieces for one shared file."""

    def __init__(self, lifting: Lifting, origin: str, *, op_files: Sequence[str]) -> None:
        self._lifting = lifting
        self._origin = origin
        self._pieces = registering.pieces_for_the_ops(lifting, origin)
        self._roots = registering.roots_among(lifting, origin, self._pieces)
        self._around = borrowing.surroundings(
            lifting, origin, self._pieces, roots=self._roots, op_files=op_files
        )
        self._header_by_name = self._left_to_headers()
        self._usable = [piece for piece in self._pieces if not self._is_the_targets(piece)]

    def result(self, new_path: str) -> Taken:
        kept = self._needed(self._usable)
        resources = self._shared_resources(kept)
        if resources and self._lifting.target_has(self._origin):
            return self._appended()
        for name in sorted(resources):
            effect = "its copy is another type, whose handles the other ops here refuse"
            self._lifting.leave(self._origin, f"{name} is a resource's class; {effect}")

        kept.update(piece for piece in self._pieces if piece.is_using_directive)
        text = self._text_of(kept, outdated=self._around.outdated)
        # The licence is the comment above the first piece, which may be gone.
        licence = _LICENCE.match(self._lifting.source.text(self._origin))
        if licence and not text.startswith(licence[0]):
            text = licence[0] + text
        return self._taken(new_path, Form.CUT, text, kept=kept, outdated=self._around.outdated)

    def _appended(self) -> Taken:
        """Add to the target's file the pieces that it lacks, or has in too old a version."""
        assert self._lifting.target
        their_text = self._lifting.target.text(self._origin)
        theirs = pieces.split(their_text)
        classes = registering.kernel_classes(self._lifting, self._origin)
        outdated = self._around.outdated | versions.outdated(
            ours=self._pieces,
            theirs=theirs,
            kernel_classes=versions.with_bases(classes, self._pieces),
        )
        # A macro may be undefined again by the end of the file.
        present = pieces.names_of(piece for piece in theirs if piece.kind is Kind.CODE) - outdated
        kept = self._needed([piece for piece in self._usable if not piece.names & present])

        addition = self._text_of(kept, outdated=outdated, present=theirs)
        text = f"{their_text}\n{addition.lstrip()}"
        return self._taken(self._origin, Form.APPENDED, text, kept=kept, outdated=outdated)

    def _taken(
        self, path: str, form: Form, text: str, *, kept: set[Piece], outdated: set[str]
    ) -> Taken:
        self._name_what_stays(kept)
        losses.name_dropped_code(
            self._lifting,
            self._origin,
            [*self._around.all_pieces, *self._pieces],
            kept=kept,
            copies=self._copies(kept),
        )
        losses.name_changed_helpers(self._lifting, self._around, kept=kept)
        return Taken(
            path=path,
            origin=self._origin,
            form=form,
            text=text,
            lenders=tuple(self._lenders(kept)),
            revised=tuple(sorted(outdated & pieces.names_of(kept))),
        )

    # Choosing.

    def _left_to_headers(self) -> dict[str, str]:
        """Return the names that a shared header declares and that are not copied, with it."""
        header_by_name = {}
        for file, file_pieces in self._around.pieces_by_file.items():
            if not roles.is_header(file):
                continue
            for piece in file_pieces:
                if piece.is_declaration and piece not in self._around.copyable:
                    header_by_name.update(dict.fromkeys(piece.names, file))
        return header_by_name

    def _is_the_targets(self, piece: Piece) -> bool:
        """Tell whether the target defines a piece. A template cannot be left to it."""
        is_exported = piece.is_declaration and not piece.is_private and not piece.is_template
        return is_exported and not piece.names.isdisjoint(self._header_by_name)

    def _needed(self, usable: Sequence[Piece]) -> set[Piece]:
        available = [*self._around.copyable, *usable]
        kept = pieces.needed_by(self._roots, available)
        # A specialisation may use a further template, which has specialisations of its own.
        while more := set(self._specialisations(kept)) - kept:
            kept |= pieces.needed_by(more, available)
        return kept

    def _copies(self, kept: set[Piece]) -> set[Piece]:
        """Return the declarations that will stand beside their originals, and apart from them."""
        declared = [piece for piece in kept if piece.is_declaration]
        return {piece for piece in declared if piece.names.isdisjoint(self._header_by_name)}

    def _specialisations(self, kept: set[Piece]) -> list[Piece]:
        return specialising.of(pieces.names_of(self._copies(kept)), self._pieces)

    def _shared_resources(self, kept: set[Piece]) -> set[str]:
        """Return the classes of resources among the kept pieces that other kernels use too."""
        resources: set[str] = set()
        for piece in kept.intersection(self._pieces):
            if _BASE_OF_RESOURCES in declarations.bases_of(piece.words):
                resources |= piece.names
        return resources & pieces.words_of(set(self._pieces) - kept)

    def _lenders(self, kept: set[Piece]) -> list[str]:
        by_file = self._around.pieces_by_file
        return [file for file, file_pieces in by_file.items() if kept.intersection(file_pieces)]

    # Writing.

    def _text_of(
        self, kept: set[Piece], *, outdated: set[str], present: Sequence[Piece] = ()
    ) -> str:
        """Write the kept pieces, with the includes that they need beyond those `present`."""
        present_words = {piece.words for piece in present}
        directives = [piece for piece in self._includes(kept) if piece.words not in present_words]

        # The pieces of other files go between this one's includes and its code.
        start = 0
        while self._pieces[start].kind not in (Kind.OPENING, Kind.CODE):
            start += 1
        order = [*self._pieces[:start], *self._around.all_pieces, *self._pieces[start:]]
        text = joining.join(order, {*kept, *directives}, hidden=self._hidden(kept))

        copied = outdated & pieces.names_of(kept)
        return tokens.renamed(text, {name: versions.name_of_copy(name) for name in copied})

    def _includes(self, kept: set[Piece]) -> list[Piece]:
        pieces_by_file = {self._origin: self._pieces}
        for file in [*self._lenders(kept), *sorted(self._around.dissolved)]:
            pieces_by_file[file] = self._around.pieces_by_file[file]

        used = pieces.words_of(kept)
        directives = []
        for file, file_pieces in pieces_by_file.items():
            directives += includes.still_needed(
                self._lifting, file, file_pieces, used=used, dissolved=self._around.dissolved
            )
        return directives

    def _hidden(self, kept: set[Piece]) -> set[Piece]:
        """Return the pieces that would clash with their originals, were they not made private."""
        copies = [*self._copies(kept), *self._specialisations(kept)]
        return {piece for piece in copies if not piece.is_private}

    # Reporting.

    def _name_what_stays(self, kept: set[Piece]) -> None:
        """Name the shared code behind the ops, of which nothing shows that it is new enough."""
        if self._lifting.target is not None:
            return
        names = pieces.names_of(set(self._pieces) - set(self._usable))
        names |= registering.kernel_classes(self._lifting, self._origin)
        names |= pieces.words_of(self._roots)  # such as the functor of an element-wise op
        for name in sorted(names & pieces.words_of(kept) & self._header_by_name.keys()):
            reason = f"{name} also serves other ops, so the target's own is used"
            self._lifting.leave(self._header_by_name[name], f"{reason}, which may be older")
