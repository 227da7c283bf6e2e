"""A reader for text protos that needs no schema, and knows `<<END` blocks."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from tfpatch.ground.system.errors import Misfit

_MOST_LEVELS = 100
_TOKEN = re.compile(
    r"""(?:\s|\#[^\n]*)*+(?:
        <<(?P<end>\w+)\n(?P<block>.*?)^(?P=end)\b
      | (?P<string>"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*')
      | (?P<word>[\w.+-]+)
      | (?P<mark>\S)
    )""",
    re.VERBOSE | re.DOTALL | re.MULTILINE,
)


@dataclass
class Message:
    fields: list[tuple[str, "str | Message"]] = field(default_factory=list)

    def values(self, name: str) -> list[str]:
        return [value for key, value in self.fields if key == name and isinstance(value, str)]

    def value(self, name: str) -> str:
        return "".join(self.values(name)[-1:])

    def messages(self, name: str) -> list["Message"]:
        return [value for key, value in self.fields if key == name and isinstance(value, Message)]


def _tokens(source: str) -> Iterator[re.Match[str]]:
    at = 0
    while token := _TOKEN.match(source, at):
        yield token
        at = token.end()


def parse(source: str) -> Message:
    """Scalars are kept as text, without their quotes."""
    stack = [Message()]
    name = last_name = ""
    in_list = False
    for token in _tokens(source):
        mark, fields = token["mark"], stack[-1].fields
        if mark in (":", ",", ";"):
            continue
        if mark in ("[", "]"):
            in_list = mark == "["
            name = name if in_list else ""
        elif mark in ("{", "<") and name:
            if len(stack) > _MOST_LEVELS:
                raise Misfit(f"it is nested more than {_MOST_LEVELS} levels deep")
            stack.append(Message())
            fields.append((name, stack[-1]))
            name = ""
        elif mark in ("}", ">") and len(stack) > 1 and not name:
            stack.pop()
        elif token["word"] and not name:
            name = last_name = token["word"]
        elif name and not mark:
            fields.append(
                (
                    name,
                    token["string"][1:-1] if token["string"] else token["word"] or token["block"],
                )
            )
            name = name if in_list else ""
        elif token["string"] and fields and isinstance(fields[-1][1], str):
            fields[-1] = (last_name, fields[-1][1] + token["string"][1:-1])
        else:
            line = source.count("\n", 0, token.end()) + 1
            raise Misfit(f"unexpected {token[0].split()[-1]!r} on line {line}")
    if len(stack) > 1 or name:
        raise Misfit("it ends in the middle of a message")
    return stack[0]
