"""Corrects the lines of source that g++ quotes in its messages.

g++ takes a quote from the file that a `#line` names. Where that is the staged copy itself, which
has the directive on top, it quotes the line above the one that it means.
"""

import re
from collections.abc import Mapping

_PLACE = re.compile(r"(?P<path>[^\s:][^:]*):\d+:\d+: ")
_QUOTE = re.compile(r"(?P<margin> *(?P<number>\d+) \| ?).*")


def corrected(messages: str, staged_files: Mapping[str, bytes]) -> str:
    """Return the messages, with each quote of such a file replaced by the right line."""
    source_lines: list[bytes] = []
    lines = []
    for line in messages.split("\n"):
        place = _PLACE.match(line)
        if place:
            source_lines = _lines_if_self_named(place["path"], staged_files)
        quote = _QUOTE.fullmatch(line)
        if quote and int(quote["number"]) < len(source_lines):
            source_line = source_lines[int(quote["number"])].decode(errors="replace")
            line = quote["margin"] + source_line.expandtabs()
        lines.append(line)
    return "\n".join(lines)


def _lines_if_self_named(path: str, staged_files: Mapping[str, bytes]) -> list[bytes]:
    """Return a file's lines, of which the directive is line 0, or none if it names another file."""
    lines = staged_files.get(path, b"").splitlines()
    if lines[:1] == [f'#line 1 "{path}"'.encode()]:
        return lines
    return []
