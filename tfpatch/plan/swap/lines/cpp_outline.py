"""Find the declaration or statement that each word of a C++ file belongs to.

Macros are not expanded and names are not looked up, so this reads any text without an error.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from tfpatch.plan.swap.lines import cpp_words
from tfpatch.plan.swap.lines.edits import Text, Word

BRANCHING_KEYWORDS = (b"if", b"for", b"while", b"switch")
IDENTIFIER = re.compile(rb"[A-Za-z_]\w*")
MACRO_NAME = re.compile(rb"[A-Z][A-Z0-9]*_\w+|[A-Z][A-Z0-9]{2,}")

_CLASS_KEYWORDS = (b"class", b"struct", b"union")
_ACCESS_KEYWORDS = (b"public", b"protected", b"private")
_WITHOUT_CODE = (b";", b"namespace", b"static_assert", b"TF_DISALLOW_COPY_AND_ASSIGN")
_CLOSING_BRACKETS = {b"(": b")", b"[": b"]", b"{": b"}"}


class Kind(StrEnum):
    """What a node is. The comments say which words are its own, and not those of its children."""

    SCOPE = "scope"  # a file or a namespace: the head and the braces
    CLASS = "class"  # the head; its child is a scope
    FUNCTION = "function"  # or a lambda: the head; its child is a block
    DECLARATION = "declaration"  # any other outside functions, such as a registration
    MACRO = "macro"  # the name; its children are the statements of the body
    BLOCK = "block"  # the braces, if it has any, and the `else`, `do` or `try` before them
    STATEMENT = "statement"  # all but its blocks and lambdas
    LABEL = "label"
    NOTHING = "nothing"  # it has no effect of its own, as `using std::vector;`


@dataclass(eq=False, kw_only=True)
class Node:
    """A part of a file."""

    kind: Kind
    parent: Node | None
    own: list[int] = field(default_factory=list)  # indices of words
    children: list[Node] = field(default_factory=list)

    def child(self, kind: Kind) -> Node:
        """Add a child, and return it."""
        self.children.append(Node(kind=kind, parent=self))
        return self.children[-1]

    @property
    def is_local_lambda(self) -> bool:
        """Whether this is a lambda within a statement, and not one in a registration."""
        is_in_statement = self.parent is not None and self.parent.kind is Kind.STATEMENT
        return self.kind is Kind.FUNCTION and is_in_statement

    def ancestors(self) -> Iterator[Node]:
        """Yield the nodes around this one, innermost first."""
        node = self.parent
        while node:
            yield node
            node = node.parent

    def walk(self) -> list[Node]:
        """Return this node and all within it."""
        nodes = [self]
        for node in nodes:  # which grows
            nodes += node.children
        return nodes

    @functools.cached_property
    def span(self) -> range:
        """The indices from its first word to its last, those of its children included."""
        ends = self.own[:1] + self.own[-1:]
        for child in self.children:
            if child.span:
                ends += [child.span[0], child.span[-1]]
        return range(min(ends), max(ends) + 1) if ends else range(0)


class Outline:
    """The words of a file, and its nodes."""

    def __init__(self, data: bytes) -> None:
        self.source = cpp_words.read(data)
        self.words = self.source.all
        self.root = Node(kind=Kind.SCOPE, parent=None)
        _Parser(self.words, self.source.code).declarations(self.root, len(self.source.code))
        self.macros = [self._macro(indices) for indices in self.source.macros if indices]

        # A word in a branch whose brackets do not balance has no owner, and nor has a directive.
        self.owners: dict[int, Node] = {}
        starts: dict[int, int] = {}
        for top in [self.root, *self.macros]:
            for node in top.walk():
                self.owners.update(dict.fromkeys(node.own, node))
                if node.own and node.parent:
                    starts.setdefault(node.span[0], len(list(node.ancestors())))
        self.text = Text(words=self.words, starts=starts)

    def texts(self, node: Node) -> list[bytes]:
        """Return a node's own words."""
        return [self.words[index].text for index in node.own]

    def first_word(self, node: Node) -> bytes:
        return self.words[node.own[0]].text if node.own else b""

    def holds_code(self, index: int) -> bool:
        """Tell whether a word is part of something that can run, or of its declaration."""
        owner = self.owners.get(index)
        if not owner:
            is_brace = self.words[index].text in (b"{", b"}")
            return index not in self.source.directives and not is_brace
        return owner.kind not in (Kind.SCOPE, Kind.BLOCK, Kind.LABEL, Kind.NOTHING)

    def _macro(self, indices: range) -> Node:
        macro = Node(kind=Kind.MACRO if len(indices) > 1 else Kind.NOTHING, parent=None)
        parser = _Parser(self.words, indices)
        parser.take(macro)
        # The brackets may be the start of the body and no parameters, which comes to the same.
        if parser.peek() == b"(":
            parser.take_group(macro)
        parser.statements(macro, len(indices))
        return macro


@functools.lru_cache(maxsize=256)
def parse(data: bytes) -> Outline:
    """Outline a file. The result is shared, so callers must not change it."""
    return Outline(data)


class _Parser:
    """Reads some of a file's words in order. A position counts among those, as each `end` does."""

    def __init__(self, words: Sequence[Word], indices: Sequence[int]) -> None:
        self._indices = indices
        self._texts = [words[index].text for index in indices]
        self._lines = [words[index].line for index in indices]
        self._position = 0
        self._closers: dict[int, int] = {}
        openers: list[int] = []
        for position, text in enumerate(self._texts):
            if text in _CLOSING_BRACKETS:
                openers.append(position)
            elif openers and text == _CLOSING_BRACKETS[self._texts[openers[-1]]]:
                self._closers[openers.pop()] = position

    def peek(self, ahead: int = 0) -> bytes:
        return self._text_at(self._position + ahead)

    def take(self, node: Node, end: int | None = None) -> None:
        """Give the next word to a node, or all up to `end`."""
        end = self._position + 1 if end is None else end
        node.own += self._indices[self._position : end]
        self._position = end

    def take_group(self, node: Node) -> None:
        """Give the next word to a node, or all that its bracket encloses."""
        self._expression(node, self._after(self._position))

    def declarations(self, scope: Node, end: int) -> None:
        while self._position < end:
            self._declaration(scope, end)

    def statements(self, block: Node, end: int) -> None:
        while self._position < end:
            self._statement(block, end)

    def _text_at(self, position: int) -> bytes:
        return self._texts[position] if 0 <= position < len(self._texts) else b""

    def _after(self, position: int) -> int:
        """Return the position after a word, or after all that its bracket encloses."""
        return self._closers.get(position, position) + 1

    def _declaration(self, scope: Node, end: int) -> None:
        if self.peek() in _ACCESS_KEYWORDS and self.peek(1) == b":":
            self.take(scope.child(Kind.NOTHING), self._position + 2)
            return

        stop, has_body = self._extent(end)
        head = self._outer_words(self._position, stop)
        if not has_body:
            self._simple(scope, Kind.DECLARATION, stop)
        elif _is_scope_head(head):
            self._scope(scope.child(Kind.SCOPE), stop)
        elif _is_class_head(head):
            self._class(scope, stop)
        else:
            self._function(scope, stop)

    def _scope(self, scope: Node, opener: int) -> None:
        self.take(scope, opener + 1)
        self.declarations(scope, self._closers[opener])
        self.take(scope)

    def _class(self, parent: Node, opener: int) -> None:
        node = parent.child(Kind.CLASS)
        self.take(node, opener)
        self._scope(node.child(Kind.SCOPE), opener)

    def _function(self, parent: Node, opener: int) -> None:
        node = parent.child(Kind.FUNCTION)
        self.take(node, opener)
        self._braces(node.child(Kind.BLOCK))

    def _braces(self, block: Node) -> None:
        closer = self._closers[self._position]
        self.take(block)
        self.statements(block, closer)
        self.take(block)

    def _statement(self, block: Node, end: int) -> None:
        first = self.peek()
        if first == b"{" and self._position in self._closers:
            self._braces(block.child(Kind.BLOCK))
        elif first in (b"do", b"try", b"else"):
            self._body(block.child(Kind.BLOCK), end, has_keyword=True)
            if first == b"do" and self.peek() == b"while" and self._position < end:
                self._simple(block, Kind.STATEMENT, self._extent(end)[0])
        elif first in (*BRANCHING_KEYWORDS, b"catch"):
            self._branching(block.child(Kind.STATEMENT), end)
        elif first == b"case" or (IDENTIFIER.fullmatch(first) and self.peek(1) == b":"):
            label = block.child(Kind.LABEL)
            while self._position < end and self.peek(-1 if label.own else 0) != b":":
                self.take(label)
        else:
            stop, has_body = self._extent(end)
            if not has_body:
                self._simple(block, Kind.STATEMENT, stop)
            elif _is_class_head(self._outer_words(self._position, stop)):
                self._class(block, stop)
            else:  # a macro that stands for the head of a loop, or a function within a macro
                statement = block.child(Kind.STATEMENT)
                self.take(statement, stop)
                self._braces(statement.child(Kind.BLOCK))

    def _branching(self, statement: Node, end: int) -> None:
        is_if = self.peek() == b"if"
        self.take(statement)
        if self.peek() == b"constexpr":
            self.take(statement)
        if self._position < end:
            self.take_group(statement)
        self._body(statement.child(Kind.BLOCK), end, has_keyword=False)
        if is_if and self.peek() == b"else" and self._position < end:
            self._body(statement.child(Kind.BLOCK), end, has_keyword=True)

    def _body(self, block: Node, end: int, *, has_keyword: bool) -> None:
        if has_keyword:
            self.take(block)
        if self._position >= end:
            return
        if self.peek() == b"{" and self._position in self._closers:
            self._braces(block)
        else:
            self._statement(block, end)

    def _simple(self, parent: Node, kind: Kind, stop: int) -> None:
        head = self._outer_words(self._position, stop)
        is_using = head[0] == b"using" and b"=" not in head
        if head[0] in (*_WITHOUT_CODE, b"friend") or is_using or head[-3:-1] == [b"=", b"delete"]:
            kind = Kind.NOTHING
        self._expression(parent.child(kind), stop)

    def _expression(self, node: Node, end: int) -> None:
        """Give words to a node, but for the lambdas and blocks among them."""
        while self._position < end:
            opener = self._body_of_lambda(self._position)
            if opener is not None:
                self._function(node, opener)
            elif self.peek() == b"{" and self._holds_statements(self._position):
                self._braces(node.child(Kind.BLOCK))
            else:
                self.take(node)

    def _holds_statements(self, opener: int) -> bool:
        return b";" in self._outer_words(opener + 1, self._closers.get(opener, opener))

    def _body_of_lambda(self, position: int) -> int | None:
        """Return the position of a lambda's opening brace, if a lambda starts here."""
        if self._texts[position] != b"[" or position not in self._closers:
            return None
        before = self._text_at(position - 1)
        if before in (b")", b"]") or (IDENTIFIER.fullmatch(before) and before != b"return"):
            return None  # a subscript

        position = self._after(position)
        if self._text_at(position) not in (b"(", b"{", b"-", b"mutable"):
            return None
        while self._text_at(position) not in (b"{", b";", b")", b"}", b"=", b""):
            position = self._after(position)
        return position if self._text_at(position) == b"{" and position in self._closers else None

    def _outer_words(self, start: int, end: int) -> list[bytes]:
        """Return the words outside brackets, with the opening brackets, and no template's head."""
        texts = []
        position = self._after_template_head(start)
        if position >= end:
            position = start
        while position < end:
            texts.append(self._texts[position])
            position = self._after(position)
        return texts

    def _after_template_head(self, position: int) -> int:
        while self._text_at(position) == b"template" and self._text_at(position + 1) == b"<":
            position += 2
            depth = 1
            while depth and self._text_at(position) not in (b";", b"{", b"}", b""):
                depth += {b"<": 1, b">": -1}.get(self._texts[position], 0)
                position = self._after(position)
        return position

    def _extent(self, end: int) -> tuple[int, bool]:
        """Return where the next declaration or statement stops, and whether a body opens there."""
        start = self._position
        if self._is_whole_macro_call(start):
            return self._after(start + 1), False

        position = self._after_template_head(start)
        head: list[bytes] = []
        while position < end:
            text = self._texts[position]
            if text == b";":
                return position + 1, False
            if text == b"{" and position in self._closers and _opens_body(head):
                return position, True
            head.append(text)
            position = self._after(self._body_of_lambda(position) or position)
        return end, False

    def _is_whole_macro_call(self, position: int) -> bool:
        """Tell whether a macro's call stands here with no semicolon, as `TF_CALL_half(X)` may."""
        if not MACRO_NAME.fullmatch(self._texts[position]) or self._text_at(position + 1) != b"(":
            return False
        after = self._after(position + 1)
        if not IDENTIFIER.fullmatch(self._text_at(after)):
            return False
        return self._lines[after] > self._lines[after - 1]


def _is_scope_head(head: list[bytes]) -> bool:
    return b"namespace" in head or head == [b"extern", b'"C"']


def _is_class_head(head: list[bytes]) -> bool:
    if head[:1] == [b"typedef"]:
        head = head[1:]
    return bool(head) and head[0] in _CLASS_KEYWORDS and head[-1] != b"("


def _opens_body(head: list[bytes]) -> bool:
    """Tell whether a brace after these outer words opens a body, and not a list of values."""
    if not head or b"enum" in head or head[0] == b"return":
        return False
    if _is_scope_head(head) or _is_class_head(head):
        return True
    if b"(" not in head:
        return False

    parameters = head.index(b"(")
    # An `=` gives a value, unless it is in an operator's name or a template's argument.
    is_in_argument = b"<" in head[:parameters] and head[-1] == b"("
    if b"=" in head[:parameters] and b"operator" not in head and not is_in_argument:
        return False
    # In a constructor's list of members, a brace after a name holds that member's value.
    return b":" not in head[parameters:] or head[-1] in (b"(", b"{", b".")
