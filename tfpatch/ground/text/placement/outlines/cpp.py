"""The scopes of C++: classes, functions, macros, and statements such as `REGISTER_OP("X")`.

The reader gathers the tokens of a declaration, which are its head, up to a semicolon or a brace.
It goes into the bodies of classes, and passes over those of functions.

A namespace is no scope, since code often moves from one to another. It only tells namesakes apart.
"""

import re
from collections.abc import Iterator

from tfpatch.ground.text import plain_text
from tfpatch.ground.text.placement.outlines import cpp_heads, cpp_tokens
from tfpatch.ground.text.placement.outlines.cpp_tokens import Token
from tfpatch.ground.text.placement.scopes import MOST_LEVELS, Scope

_ACCESS_KEYWORDS = (b"public", b"protected", b"private")
_CLOSING_BRACKETS = {b"(": b")", b"{": b"}"}


def read(root: Scope, data: bytes) -> None:
    """Give `root` its children."""
    _Reader(cpp_tokens.tokens(data)).read_block(root, level=0)


def name_in_heading(heading: bytes) -> str | None:
    """Return the name of the function or class that one line opens, if it opens one."""
    words = _words(list(cpp_tokens.tokens(heading)))
    if b"{" in words:
        words = words[: words.index(b"{")]
    words = cpp_heads.without_template(words)
    if b";" in words:
        return None  # a declaration or a call, which opens nothing
    return cpp_heads.type_name(words) or cpp_heads.function_name(words)


class _Reader:
    """Builds scopes from a file's tokens, in one pass."""

    def __init__(self, tokens: Iterator[Token]) -> None:
        self._tokens = tokens
        self._last_line = 0  # of the last token taken
        self._namespaces: list[bytes] = []  # the open ones

    def read_block(self, parent: Scope, *, level: int) -> None:
        """Read declarations up to the brace that closes `parent`, or to the end of the file."""
        head: list[Token] = []
        while token := self._take():
            if _is_call_without_semicolon(head, following=token):
                _add_statement(parent, head)
                head = []

            if token.text.startswith(b"#"):
                if not head:
                    _add_macro(parent, token)
            elif token.text != b"}":
                head = self._extend_head(parent, head, token, level=level)
            elif level > 0:
                return
            else:
                # At the top level, the brace closes a namespace, unless it is one too many.
                if self._namespaces:
                    self._namespaces.pop()
                head = []

    def _extend_head(
        self,
        parent: Scope,
        head: list[Token],
        token: Token,
        *,
        level: int,
    ) -> list[Token]:
        """Add a token to the head. If it ends the declaration, finish that and return no head."""
        if token.text == b";":
            _add_statement(parent, [*head, token])
            return []
        if token.text == b":" and head and head[-1].text in _ACCESS_KEYWORDS:
            return []
        if token.text == b"{" and not cpp_heads.opens_value(_words(head)):
            self._read_body(parent, head, level=level)
            return []

        head.append(token)
        if token.text in _CLOSING_BRACKETS:
            head += self._take_through_closing(token.text)
        return head

    def _read_body(self, parent: Scope, head: list[Token], *, level: int) -> None:
        """Read what follows the brace after a head."""
        words = cpp_heads.without_template(_words(head))
        opens_namespace = b"namespace" in words or words[-1:] == [b'"C"']  # or `extern "C"`
        if opens_namespace and level == 0:
            self._namespaces.append(words[-1])
            return

        type_name = cpp_heads.type_name(words)
        name = type_name or cpp_heads.function_name(words)
        if not name:
            self._take_through_closing(b"{")
            return

        scope = _scope(name, head)
        scope.signature = b" ".join([*self._namespaces, scope.signature])
        if type_name and level < MOST_LEVELS:
            self.read_block(scope, level=level + 1)
        else:
            self._take_through_closing(b"{")
        scope.end = self._last_line + 1
        parent.adopt(scope)

    def _take(self) -> Token | None:
        token = next(self._tokens, None)
        if token:
            self._last_line = token.last_line
        return token

    def _take_through_closing(self, opener: bytes) -> list[Token]:
        """Take the tokens up to and with the bracket that closes the one just taken."""
        closer = _CLOSING_BRACKETS[opener]
        taken = []
        depth = 1
        while depth and (token := self._take()):
            taken.append(token)
            if token.text == opener:
                depth += 1
            elif token.text == closer:
                depth -= 1
        return taken


def _words(tokens: list[Token]) -> list[bytes]:
    return [token.text for token in tokens]


def _scope(name: str, head: list[Token]) -> Scope:
    """Make a scope that reaches as far as its head."""
    return Scope(
        name=name,
        start=head[0].line,
        opening=_line_of_name(name, head),
        end=head[-1].last_line + 1,
        signature=b" ".join(_words(head)),
    )


def _line_of_name(name: str, head: list[Token]) -> int:
    """Find the line that holds a name. A `template` or a return type may take lines above it."""
    before_arguments = re.split("[<(]", name)[0]
    name_words = re.findall(r"\w+", before_arguments)
    if name_words:
        last_word = name_words[-1].encode()
        for token in head:
            if token.text == last_word:
                return token.line
    return head[0].line


def _add_macro(parent: Scope, token: Token) -> None:
    """Make a scope of a `#define` that takes several lines."""
    directive = cpp_tokens.DIRECTIVE.match(token.text)
    if not directive or token.last_line == token.line:
        return
    scope = Scope(
        name=f"#define {plain_text.decode(directive['name'])}",
        start=token.line,
        opening=token.line,
        end=token.last_line + 1,
        # A file often defines REGISTER again and again, so its whole text must tell which it is.
        signature=b"".join(token.text.split()),
    )
    parent.adopt(scope)


def _add_statement(parent: Scope, head: list[Token]) -> None:
    """Make a scope of a registration or a top-level table that takes several lines."""
    if head[-1].last_line == head[0].line:
        return
    words = _words(head)
    name = None
    if cpp_heads.MACRO_NAME.fullmatch(words[0]) and words[1:2] == [b"("]:
        name = _registration_name(words)
    elif b"{" in words and not parent.name:
        name = _table_name(words)
    if name is not None:
        parent.adopt(_scope(plain_text.decode(name), head))


def _registration_name(words: list[bytes]) -> bytes:
    """Name a macro's call by the macro and its first string, which is mostly an op's name."""
    macro = words[0]
    for word in words:
        if word.startswith(b'"'):
            return b"%s(%s)" % (macro, word)
    return b"%s()" % macro


def _table_name(words: list[bytes]) -> bytes | None:
    """Return the variable's name in a statement like `const int kSizes[] = {...};`."""
    name = None
    for word in words:
        if word in (b"=", b"[", b"{"):
            break
        name = word
    return name


def _is_call_without_semicolon(head: list[Token], *, following: Token) -> bool:
    """Tell whether the head is a whole statement, as `TF_CALL_half(REGISTER)` can be."""
    if len(head) < 3 or head[1].text != b"(" or head[-1].text != b")":
        return False
    if not re.match(rb"[A-Z]+_", head[0].text):
        return False
    # A word or a `#define` starts the next declaration, but `const` may end a method's head.
    return bool(re.match(rb"[\w#]", following.text)) and following.text != b"const"
