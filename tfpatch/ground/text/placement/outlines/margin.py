"""The scopes of languages whose definitions start and end at the margin."""

import re

from tfpatch.ground.text import plain_text
from tfpatch.ground.text.placement.scopes import Scope

# The line that opens a definition, by the file's suffix.
OPENINGS = {
    ".td": re.compile(rb"(?:def|defm|class|multiclass) (?P<name>\w+) *(?:[:<{]|\r?$)"),
    ".mlir": re.compile(rb"(?:func\.)?func (?:private )?@(?P<name>[\w.]+)"),
    ".go": re.compile(rb"func (?P<name>(?:\([^)]*\) )?\w+)"),  # a method's name has its receiver
    ".sh": re.compile(rb"(?=function |\w+ *\(\))(?:function )?(?P<name>\w+)"),
}
_CLOSING = re.compile(rb"\};?\s*")


def read(root: Scope, lines: list[bytes], *, opening: re.Pattern[bytes]) -> None:
    """Give `root` a child for each definition that ends with a brace at the margin."""
    open_scope = None
    for index, line in enumerate(lines):
        definition = opening.match(line)
        if definition:
            name = plain_text.decode(definition["name"])
            open_scope = Scope(name=name, start=index, opening=index)
        elif open_scope and _CLOSING.fullmatch(line):
            open_scope.end = index + 1
            root.adopt(open_scope)
            open_scope = None
