"""Finds what a C++ file registers, and the pieces that do so for the lifted ops."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

from tfpatch.effects.authoring.lift.cpp import pieces, tokens
from tfpatch.effects.authoring.lift.cpp.pieces import Kind, Piece
from tfpatch.effects.authoring.lift.result import Lifting
from tfpatch.model.layout import cpp, cpp_calls
from tfpatch.model.ops.source_index import SourceIndex

MACROS = (*cpp.OP_MACROS, *cpp.KERNEL_MACROS)
_DEFINITION = "definition"  # it stands among the devices of an op's kernels
_NAMED_KERNEL = re.compile(
    rf'\b(?:{"|".join(cpp.KERNEL_MACROS)})\([\s\\]*(?:\w*::)*Name\([\s\\]*"(?P<op>[^"]+)"'
)
# A closing bracket takes along the semicolon and the line break that follow it in a macro.
_BRACKET = re.compile(r"\(|\)(;?[ \t]*(\\\n[ \t]*)?)")
_EMPTY_LAST_LINE = re.compile(r"[ \t]*\\\n[ \t]*\n\Z")


def registered_by(index: SourceIndex, path: str) -> dict[str, set[str]]:
    """Return the ops for which a file registers anything, each with the devices."""
    code = index.code(path)
    devices = {op.name: {_DEFINITION} for op in code.ops}
    for kernel in code.kernels:
        devices.setdefault(kernel.op, set()).add(kernel.device)
    return devices


def is_only_for_the_ops(lifting: Lifting, path: str) -> bool:
    """Tell whether a file registers nothing for any other op."""
    return registered_by(lifting.source.index, path).keys() <= set(lifting.ops)


def kernel_classes(lifting: Lifting, path: str) -> set[str]:
    """Return the classes that a file registers as kernels of the ops."""
    kernels = lifting.source.index.code(path).kernels
    return {kernel.implementation for kernel in kernels if kernel.op in lifting.ops}


def pieces_for_the_ops(lifting: Lifting, path: str) -> list[Piece]:
    """Split a file. Its macros no longer register the kernels of other ops."""
    file_pieces = pieces.split(lifting.source.text(path))
    return [without_other_kernels(piece, lifting.ops) for piece in file_pieces]


def roots_among(lifting: Lifting, path: str, file_pieces: Sequence[Piece]) -> list[Piece]:
    """Return the pieces of a file that register something for the ops."""
    lines = _registering_lines(lifting, path)
    # Such as `REGISTER_INPUT_COLOCATION_EXEMPTION("Op");`.
    sole_arguments = [("(", f'"{op}"', ")") for op in lifting.ops]
    roots = []
    for piece in file_pieces:
        if lines.intersection(piece.lines) or piece.words[1:4] in sole_arguments:
            roots.append(piece)
    return roots


def _registering_lines(lifting: Lifting, path: str) -> set[int]:
    """Return the lines that register something for the ops, themselves or through macros."""
    code = lifting.source.index.code(path)
    lines = {op.line for op in code.ops if op.name in lifting.ops}
    lines.update(kernel.line for kernel in code.kernels if kernel.op in lifting.ops)

    # `kernels` has only the first of those that differ in nothing but their types.
    spellings = _spellings_of(lifting.ops, code.words)
    for call in cpp_calls.calls_of(code.words, *MACROS):
        if spellings.intersection(call.arguments):
            lines.add(code.lines[call.start])
    return lines


def _spellings_of(ops: Collection[str], words: Sequence[str]) -> set[str]:
    """Return the ops' names as strings, and the constants that are set to one of those."""
    spellings = {f'"{op}"' for op in ops}
    for position, word in enumerate(words):
        if word not in spellings or words[position - 1] != "=":
            continue
        if words[position - 2] == "]":  # `kName[] = "Op"`
            spellings.add(words[position - 4])
        else:
            spellings.add(words[position - 2])
    return spellings


def without_other_kernels(piece: Piece, ops: Collection[str]) -> Piece:
    """Remove from a macro the kernels that it registers for other ops."""
    if piece.kind is not Kind.DEFINE:
        return piece
    text = piece.text
    for kernel in reversed(list(_NAMED_KERNEL.finditer(text))):
        if kernel["op"] not in ops:
            text = text[: kernel.start()] + text[_end_of_call(text, kernel.start()) :]
    text = _EMPTY_LAST_LINE.sub("\n", text)
    return replace(piece, text=text, words=tuple(tokens.words_of(text)))


def _end_of_call(text: str, start: int) -> int:
    depth = 0
    for bracket in _BRACKET.finditer(text, start):
        if bracket[0] == "(":
            depth += 1
        else:
            depth -= 1
        if depth == 0:
            return bracket.end()
    return start
