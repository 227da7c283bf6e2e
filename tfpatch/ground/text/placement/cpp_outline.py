"""The scopes of C++ source: classes, functions, macros, and statements such as REGISTER_OP("X").

A namespace is no scope, since code often moves from one to another. It only tells namesakes apart.
"""

import bisect
import re
from collections.abc import Iterator
from typing import NamedTuple

from tfpatch.ground.text import plain_text
from tfpatch.ground.text.placement.scopes import Scope

_TOKEN = re.compile(
    rb"""(?P<comment>//[^\n]*|/\*.*?\*/)
      | ^[ \t]*(?P<directive>\#(?:\\\r?\n|[^\n])*+)
      | R"(?P<fence>\w*)\(.*?\)(?P=fence)"
      | "(?:[^"\\\n]|\\.)*+" | '(?:[^'\\\n]|\\.){1,8}'
      | \w+ | :: | \S""",
    re.VERBOSE | re.DOTALL | re.MULTILINE,
)
_DIRECTIVE = re.compile(rb"#\s*(\w*)\s*(\w*)")
_MACRO = re.compile(rb"[A-Z][A-Z0-9_]{2,}")
_WORD = re.compile(rb"\w+")
_TYPE_WORDS = (b"class", b"struct", b"union", b"enum", b"message", b"service")
_ACCESS_WORDS = (b"public", b"protected", b"private")
_NOT_NAMES = (b"__attribute__", b"__declspec", b"__launch_bounds__", b"alignas", b"decltype")
_MOST_LEVELS = 50  # deeper classes count as part of their parent


class _Token(NamedTuple):
    text: bytes
    line: int
    last_line: int


def read(root: Scope, data: bytes) -> None:
    """Give `root` its children."""
    _Reader(_tokens(data)).read_block(root, level=0)


def name_in_heading(heading: bytes) -> str | None:
    head = [token.text for token in _tokens(heading)]
    if b"{" in head:
        head = head[: head.index(b"{")]
    head = _without_template(head)
    if b";" in head:  # a declaration or a call, which opens nothing
        return None
    return _type_name(head) or _function_name(head)


def _tokens(data: bytes) -> Iterator[_Token]:
    """The code and its #defines. Comments are left out.

    Branches of an #if may each open the same brace. Then only the first branch is read.
    """
    newlines = [newline.start() for newline in re.finditer(b"\n", data)]
    depth = 0
    depths_at_if: list[int] = []
    skipping_from = None  # the number of open conditions, while a branch is passed over
    for token in _TOKEN.finditer(data.removeprefix(plain_text.BOM).rjust(len(data))):
        if token["comment"]:
            continue
        code = token["directive"] or token[0]
        if directive := _DIRECTIVE.match(code):
            word = directive[1]
            if word.startswith(b"if"):
                depths_at_if.append(depth)
            elif word.startswith(b"el") and depths_at_if and depths_at_if[-1] != depth:
                skipping_from = skipping_from or len(depths_at_if)
            elif word == b"endif" and depths_at_if:
                if skipping_from == len(depths_at_if):
                    skipping_from = None
                depths_at_if.pop()
            if word != b"define":
                continue
        if skipping_from is None:
            depth += (code in (b"{", b"(")) - (code in (b"}", b")"))
            line = bisect.bisect_left(newlines, token.start())
            yield _Token(code, line, line + code.count(b"\n"))


class _Reader:
    def __init__(self, tokens: Iterator[_Token]) -> None:
        self._tokens = tokens
        self._line = 0  # of the last token taken
        self._namespaces: list[bytes] = []

    def _next(self) -> _Token | None:
        token = next(self._tokens, None)
        if token:
            self._line = token.last_line
        return token

    def _through(self, opener: bytes, closer: bytes) -> list[_Token]:
        """Take the tokens up to and with the bracket that closes the one just taken."""
        taken = []
        depth = 1
        while depth and (token := self._next()):
            depth += (token.text == opener) - (token.text == closer)
            taken.append(token)
        return taken

    def read_block(self, parent: Scope, level: int) -> None:
        """Read declarations until the brace that closes `parent`, or to the end of the file."""
        head: list[_Token] = []  # the declaration so far
        while token := self._next():
            if _is_bare_macro_call(head, token):
                _add_statement(parent, head)
                head = []
            if token.text.startswith(b"#"):
                if not head:
                    _add_macro(parent, token)
                continue

            if token.text == b"}":
                if parent.name:
                    return
                del self._namespaces[-1:]
                head = []
            elif token.text == b";":
                _add_statement(parent, [*head, token])
                head = []
            elif token.text == b":" and head and head[-1].text in _ACCESS_WORDS:
                head = []
            elif token.text == b"(":
                head += [token, *self._through(b"(", b")")]
            elif token.text != b"{":
                head.append(token)
            elif _opens_value(head):
                head += [token, *self._through(b"{", b"}")]
            else:
                self._read_body(parent, head, level)
                head = []

    def _read_body(self, parent: Scope, head: list[_Token], level: int) -> None:
        words = _without_template([token.text for token in head])
        if not parent.name and (b"namespace" in words or words[-1:] == [b'"C"']):
            self._namespaces.append(words[-1])
            return
        type_name = _type_name(words)
        name = type_name or _function_name(words)
        if not name:
            self._through(b"{", b"}")
            return
        scope = _scope(name, head)
        scope.signature = b" ".join([*self._namespaces, scope.signature])
        if type_name and level < _MOST_LEVELS:
            self.read_block(scope, level + 1)
        else:
            self._through(b"{", b"}")
        scope.end = self._line + 1
        parent.adopt(scope)


def _scope(name: str, head: list[_Token]) -> Scope:
    words = {word.encode() for word in re.findall(r"\w+", re.split("[<(]", name)[0])[-1:]}
    opening = next((token.line for token in head if token.text in words), head[0].line)
    signature = b" ".join(token.text for token in head)
    return Scope(name, head[0].line, opening, head[-1].last_line + 1, signature)


def _add_macro(parent: Scope, token: _Token) -> None:
    directive = _DIRECTIVE.match(token.text)
    if directive and token.last_line > token.line:
        name = f"#define {plain_text.decode(directive[2])}"
        signature = b"".join(token.text.split())
        parent.adopt(Scope(name, token.line, token.line, token.last_line + 1, signature))


def _add_statement(parent: Scope, head: list[_Token]) -> None:
    """A registration or a table that takes several lines is a scope too."""
    if head[-1].last_line == head[0].line:
        return
    words = [token.text for token in head]
    if _MACRO.fullmatch(words[0]) and words[1:2] == [b"("]:
        strings = [word for word in words if word.startswith(b'"')]
        parent.adopt(_scope(plain_text.decode(b"%s(%s)" % (words[0], b"".join(strings[:1]))), head))
    elif b"{" in words and not parent.name:
        declared = words[: min(words.index(mark) for mark in (b"=", b"[", b"{") if mark in words)]
        if declared:
            parent.adopt(_scope(plain_text.decode(declared[-1]), head))


def _is_bare_macro_call(head: list[_Token], following: _Token) -> bool:
    """Whether the head is a whole call with no semicolon, as `TF_CALL_half(REGISTER)` can be."""
    if len(head) < 3 or head[1].text != b"(" or head[-1].text != b")":
        return False
    starts_declaration = re.match(rb"[\w#]", following.text) and following.text != b"const"
    return bool(starts_declaration and re.match(rb"[A-Z]+_", head[0].text))


def _opens_value(head: list[_Token]) -> bool:
    """Whether a brace after the head opens an initializer rather than a body."""
    words = _without_template([token.text for token in head])
    outer = [word for _, word in _outside_brackets(words)]
    if not outer or b"operator" in outer:
        return False
    if b"=" in outer:
        return True
    in_member_list = b"(" in outer and b":" in outer[outer.index(b"(") :]
    return in_member_list and words[-1] not in (b")", b"}") and not _type_name(words)


def _outside_brackets(words: list[bytes]) -> Iterator[tuple[int, bytes]]:
    """The words that no () or <> holds, with the opening brackets themselves."""
    parentheses = angles = 0
    for index, word in enumerate(words):
        if not parentheses and not angles:
            yield index, word
        parentheses += (word == b"(") - (word == b")")
        if not parentheses:
            angles = max(angles + (word == b"<") - (word == b">"), 0)


def _without_template(words: list[bytes]) -> list[bytes]:
    while words[:2] == [b"template", b"<"]:
        after = (index for index, _ in _outside_brackets(words) if index > 1)
        words = words[next(after, len(words)) :]
    return words


def _type_name(words: list[bytes]) -> str | None:
    """The name of a class, with the arguments of a specialization."""
    outer = list(_outside_brackets(words))
    keywords = [index for index, word in outer if word in _TYPE_WORDS]
    if not keywords:
        return None
    end = next((index for index, word in outer if word == b":"), len(words))
    names = []
    for index, word in outer:
        if word == b"(" and index < end:
            is_attribute = words[index - 1] in _NOT_NAMES or _MACRO.fullmatch(words[index - 1])
            if not is_attribute:
                return None  # a function that returns a struct
        elif keywords[0] < index < end and _WORD.match(word) and word != b"final":
            names.append(index)
    if not names:
        return None
    name = words[_qualified_start(words, names[-1]) : end]
    return plain_text.decode(b"".join(word for word in name if word != b"final"))


def _function_name(words: list[bytes]) -> str | None:
    """The name before the parameters. A macro such as TEST is named with its arguments."""
    if b"operator" in words:
        at = words.index(b"operator")
        end = words.index(b"(", at + 2) if b"(" in words[at + 2 :] else len(words)
        return plain_text.decode(b"".join(words[_qualified_start(words, at) : end]))
    outer = list(_outside_brackets(words))
    macro = None
    for position, (index, word) in enumerate(outer):
        if word == b":":
            break
        if word != b"(" or not position or words[index - 1] in _NOT_NAMES:
            continue
        if not _MACRO.fullmatch(words[index - 1]):
            last = outer[max(position - 1 - (words[index - 1] == b">"), 0)][0]
            return plain_text.decode(b"".join(words[_qualified_start(words, last) : index]))
        if macro is None and index == 1:
            end = outer[position + 1][0] if position + 1 < len(outer) else len(words)
            macro = plain_text.decode(b"".join(words[:end]))
        elif macro is None:
            macro = plain_text.decode(b"".join(words[_qualified_start(words, index - 1) : index]))
    return macro


def _qualified_start(words: list[bytes], index: int) -> int:
    """Where the name that ends in this word starts, as in `Foo<T>::~Foo`."""
    if index and words[index - 1] == b"~":
        index -= 1
    while index >= 2 and words[index - 1] == b"::":
        earlier = [at for at, word in _outside_brackets(words[: index - 1]) if word != b"<"]
        if not earlier:
            break
        index = earlier[-1]
    return index
