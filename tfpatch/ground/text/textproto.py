"""A reader for text protos that needs no schema.

It also knows the `<<END` blocks in which api_def files write text of several lines. Those are
TensorFlow's own addition to the format, so protobuf's parser refuses them.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from tfpatch.ground.system.errors import Misfit

_MOST_LEVELS = 100  # callers walk messages by recursion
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
    """A message's fields in the order written. A repeated field appears once for each value."""

    fields: list[tuple[str, "str | Message"]] = field(default_factory=list)

    def values(self, name: str) -> list[str]:
        """Return every scalar value of a field."""
        scalars = []
        for field_name, value in self.fields:
            if field_name == name and isinstance(value, str):
                scalars.append(value)
        return scalars

    def value(self, name: str) -> str:
        """Return the last scalar value of a field, or "" if it has none."""
        scalars = self.values(name)
        if not scalars:
            return ""
        return scalars[-1]

    def messages(self, name: str) -> list["Message"]:
        """Return every message that a field holds."""
        messages = []
        for field_name, value in self.fields:
            if field_name == name and isinstance(value, Message):
                messages.append(value)
        return messages


def parse(source: str) -> Message:
    """Read a text proto. Scalars are kept as text, without their quotes.

    Raises Misfit on a syntax error.
    """
    parser = _Parser()
    for token in _tokens(source):
        if not parser.take(token):
            line = source.count("\n", 0, token.end()) + 1
            # The match starts with the blanks and comments before the token.
            written = token[0].split()[-1]
            raise Misfit.on_line(f"unexpected {written!r}", line=line)
    return parser.finish()


def _tokens(source: str) -> Iterator[re.Match[str]]:
    offset = 0
    while token := _TOKEN.match(source, offset):
        yield token
        offset = token.end()


class _Parser:
    """Builds a message from tokens, taken one at a time."""

    def __init__(self) -> None:
        self._open_messages = [Message()]  # outermost first
        self._pending_name = ""  # of the field that waits for its value
        self._last_name = ""
        self._in_list = False

    def take(self, token: re.Match[str]) -> bool:
        """Add a token to the message. Returns False if it cannot stand here."""
        if token["mark"]:
            return self._take_mark(token["mark"])
        if self._pending_name:
            self._add_scalar(token)
            return True
        if token["word"]:
            self._pending_name = token["word"]
            self._last_name = token["word"]
            return True
        if token["string"]:
            return self._continue_string(token["string"][1:-1])
        return False

    def finish(self) -> Message:
        """Return the message, once all tokens are taken."""
        if len(self._open_messages) > 1 or self._pending_name:
            raise Misfit("it ends in the middle of a message")
        return self._open_messages[0]

    def _take_mark(self, mark: str) -> bool:
        if mark in (":", ",", ";"):
            pass  # the format makes most of these optional
        elif mark == "[":
            self._in_list = True
        elif mark == "]":
            self._in_list = False
            self._pending_name = ""
        elif mark in ("{", "<") and self._pending_name:
            self._open_message()
        elif mark in ("}", ">") and len(self._open_messages) > 1 and not self._pending_name:
            self._open_messages.pop()
        else:
            return False
        return True

    def _open_message(self) -> None:
        if len(self._open_messages) > _MOST_LEVELS:
            raise Misfit(f"it is nested more than {_MOST_LEVELS} levels deep")
        message = Message()
        self._open_messages[-1].fields.append((self._pending_name, message))
        self._open_messages.append(message)
        self._pending_name = ""

    def _add_scalar(self, token: re.Match[str]) -> None:
        if token["string"]:
            value = token["string"][1:-1]
        else:
            value = token["word"] or token["block"]
        self._open_messages[-1].fields.append((self._pending_name, value))
        # In `name: [1, 2]`, the one name serves every value up to the closing bracket.
        if not self._in_list:
            self._pending_name = ""

    def _continue_string(self, text: str) -> bool:
        """Join a string to the one before it, as C does. Returns False if there is none."""
        fields = self._open_messages[-1].fields
        if not fields:
            return False
        _, beginning = fields[-1]
        if not isinstance(beginning, str):
            return False
        fields[-1] = (self._last_name, beginning + text)
        return True
