"""One line of a list of patches, and how a manifest keeps such lines.

A comment goes inside the table of the patch below it, so that it moves and goes with that table.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from tfpatch.ground.text import plain_text
from tfpatch.model.sets import bare
from tfpatch.model.sets.folder import MANIFEST
from tfpatch.model.sets.model import PatchSet

_SOURCE_LINE = re.compile(r"""source\s*=\s*(?:"(?:[^"\\]|\\.)*"|'[^']*')\s*(?P<comment>#.*)?""")


@dataclass(frozen=True, kw_only=True)
class Row:
    """A patch in a list or, with no path, a line that is only a comment."""

    path: str = ""  # from the list's folder
    comment: str = ""  # with its `#`
    when: str = ""
    strip: int | None = None  # where a quilt series gives it


@dataclass(kw_only=True)
class Comments:
    """The comments that belong to one patch of a list. Each has its `#`."""

    above: list[str] = field(default_factory=list)
    beside: str = ""
    below: list[str] = field(default_factory=list)  # only the last patch is imported with these

    def __bool__(self) -> bool:
        return bool(self.above or self.beside or self.below)

    def around(self, path: str, *, when: str = "", strip: int | None = None) -> list[Row]:
        """Return the rows of a patch that has these comments."""
        rows = [Row(comment=comment) for comment in self.above]
        rows.append(Row(path=path, comment=self.beside, when=when, strip=strip))
        rows += [Row(comment=comment) for comment in self.below]
        return rows


def with_comments(rows: Sequence[Row]) -> list[tuple[Row, Comments]]:
    """Give each patch of a list the comments above it, and the last one also those at the end."""
    patches = []
    waiting: list[str] = []
    for row in rows:
        if row.path:
            patches.append((row, Comments(above=waiting, beside=row.comment)))
            waiting = []
        else:
            waiting.append(row.comment)
    if patches:
        _, last_comments = patches[-1]
        last_comments.below = waiting
    return patches


def table_text(values: bare.Options, *, when: str, comments: Comments) -> str:
    """Write a `[[patch]]` table, whose first key is `source`, with its comments."""
    source_line, *other_lines = bare.table_text(values).removesuffix("\n").split("\n")
    if '"' in when and "'" not in when:
        other_lines.append(f"when = '{when}'")  # it reads better with no backslashes
    elif when:
        other_lines.append(bare.table_text({"when": when}).strip())
    if comments.beside:
        source_line += f"  {_for_toml(comments.beside)}"
    lines = [
        "[[patch]]",
        *map(_for_toml, comments.above),
        source_line,
        *other_lines,
        *map(_for_toml, comments.below),
    ]
    return "".join(f"{line}\n" for line in lines)


def _for_toml(comment: str) -> str:
    """Replace the control characters, which TOML forbids even in a comment."""
    return re.sub(r"[\x00-\x08\x0a-\x1f\x7f]", " ", comment)


def comments_by_patch(patch_set: PatchSet) -> list[Comments]:
    """Return the comments of each of a set's patches, from its manifest or its own series."""
    if bare.MADE_UP_MANIFEST in patch_set.contents:
        by_source = {}
        if series := patch_set.contents.get(bare.SERIES):
            for row, comments in with_comments(read_series(series.data)):
                by_source[row.path] = comments
        return [by_source.get(patch.source, Comments()) for patch in patch_set.patches]

    lines = plain_text.decode(patch_set.contents[MANIFEST].data).split("\n")
    all_comments = []
    for patch in patch_set.patches:
        # An inline table has no line, and no room for comments.
        lines_below_header = lines[patch.line :] if patch.line else []
        all_comments.append(_comments_in_table(lines_below_header))
    return all_comments


def _comments_in_table(lines_below_header: Sequence[str]) -> Comments:
    """Read a table's comments. Those that are about the next table are left out.

    Those follow the table's last key after a blank line, or stand directly above the next header.
    """
    comments = Comments()
    target = comments.above
    waiting: list[str] = []
    is_after_blank = False
    for line in map(str.strip, [*lines_below_header, ""]):
        if line.startswith("["):
            break
        if line.startswith("#"):
            waiting.append(line)
        elif not line:
            if not is_after_blank:
                target += waiting
                waiting = []
            is_after_blank = True
        else:
            target += waiting
            waiting = []
            is_after_blank = False
            if source_line := _SOURCE_LINE.fullmatch(line):
                comments.beside = source_line["comment"] or ""
                target = comments.below
    return comments


def read_series(data: bytes) -> list[Row]:
    """Read the rows of a quilt series. `bare.series_entries` is what finds its mistakes."""
    rows = []
    for line in re.split(r"[\r\n]", plain_text.decode(data)):
        words, comment = bare.split_series_line(line)
        match = bare.SERIES_ENTRY.fullmatch(words)
        if match:
            strip = int(match["strip"]) if match["strip"] else None
            rows.append(Row(path=match["name"].removeprefix("./"), comment=comment, strip=strip))
        elif comment:
            rows.append(Row(comment=comment))
    return rows


def series_text(rows: Sequence[Row]) -> bytes:
    """Write a quilt series."""
    text = ""
    for row in rows:
        option = "" if row.strip is None else f"-p{row.strip}"
        text += " ".join(filter(None, [row.path, option, row.comment])) + "\n"
    return text.encode()
