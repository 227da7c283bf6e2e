"""What the checks of C++ read: a file's own code, and the release's headers.

Code under an `#if` is passed over, since that is how a set gives each release its own spelling.
"""

import re

from tfpatch.ground.text.cpp import preprocessor
from tfpatch.ground.text.cpp.preprocessor import Token
from tfpatch.model.layout.header_words import HeaderWords
from tfpatch.plan.subject import Subject


def headers(subject: Subject) -> HeaderWords:
    """Return the reader of the tree's headers, which all files of a check share."""
    if HeaderWords not in subject.memo:
        subject.memo[HeaderWords] = HeaderWords(subject.tree)
    reader: HeaderWords = subject.memo[HeaderWords]
    return reader


def unconditional_tokens(data: bytes) -> list[Token]:
    """Return the code that every build reads, with the file's own macros expanded."""
    source = preprocessor.parse(data)
    guard = re.search(rb"^#ifndef (\w+)\s+#define \1\b", data, re.MULTILINE)
    harmless = {f"!{guard[1].decode()}"} if guard else set()
    tokens = []
    for token in preprocessor.expand(source, {}):
        is_conditional = not harmless.issuperset(source.conditions.get(token.line, ()))
        # A macro that has several definitions may have one for each release.
        if not is_conditional and not (token.made_by and _varies(data, token.made_by)):
            tokens.append(token)
    return tokens


def _varies(data: bytes, macros: frozenset[str]) -> bool:
    if b"#el" not in data and b"#ifndef" not in data:
        return False
    return any(data.count(f"define {name}".encode()) > 1 for name in macros)
