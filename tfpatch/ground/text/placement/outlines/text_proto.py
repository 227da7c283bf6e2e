"""The scopes of a text proto: its blocks, known by their field and their name, as `op "Roll"`."""

import re

from tfpatch.ground.text import plain_text
from tfpatch.ground.text.placement.scopes import MOST_LEVELS, Scope

# Comments, `<<END` blocks and strings match only so that the braces in them are passed over.
_TOKEN = re.compile(
    rb"""\#[^\n]*
      | <<(?P<end>\w+)\r?\n.*?^(?P=end)\b
      | \b(?:name|key|graph_op_name)\s*:\s*"(?P<name>[^"\n]*)"
      | "(?:[^"\\\n]|\\.)*+" | '(?:[^'\\\n]|\\.)*+'
      | \b(?P<field>\w+)\s*:?\s*\{ | (?P<open>\{) | (?P<close>\})""",
    re.VERBOSE | re.DOTALL | re.MULTILINE,
)


def read(root: Scope, data: bytes) -> None:
    """Give `root` its children."""
    open_blocks = [root]
    line = 0
    counted_to = 0
    for token in _TOKEN.finditer(data):
        line += data.count(b"\n", counted_to, token.start())
        counted_to = token.start()

        innermost = open_blocks[-1]
        if token["field"] or token["open"]:
            field = plain_text.decode(token["field"] or b"block")
            open_blocks.append(Scope(name=field, start=line, opening=line))
        elif innermost is root:
            continue
        elif token["name"] and '"' not in innermost.name:  # only its first name counts
            innermost.name += f' "{plain_text.decode(token["name"])}"'
        elif token["close"]:
            innermost.end = line + 1
            open_blocks.pop()
            if len(open_blocks) < MOST_LEVELS:
                open_blocks[-1].adopt(innermost)
