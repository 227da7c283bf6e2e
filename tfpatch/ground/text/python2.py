"""Finds the syntax that only Python 2 takes, and says how Python 3 spells it.

Python's own parser stops at the first such place. This finds them all, and gives a text that
parses, so that the rest of a module can be examined too.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass

from tfpatch.ground.system.errors import Misfit
from tfpatch.ground.text import syntax

_STRING_OR_COMMENT = re.compile(
    r"""\#[^\r\n]*
    | (?P<long>'''|\"\"\") (?:\\.|.)*? (?P=long)
    | (?P<short>['"]) (?:\\\r\n|\\.|[^\n])*? (?P=short)""",
    re.DOTALL | re.VERBOSE,
)
# In an outline, this stands for the text of a string, and for a comma or line break in brackets.
_HIDDEN = "\0"
_START = r"(?:^|(?<=[:;]))[ \t]*"  # of a statement
_OPERAND = r"[^,;\r\n]*[^,;\s]"
_OPERANDS = r"[^;\r\n]*[^;\s]"
_INDENT_WITH_A_TAB = r"^ *\t[ \t]*\S"
_LONGEST_SHOWN = 70  # characters


@dataclass(frozen=True, kw_only=True)
class OldSpelling:
    """One place that Python 3 does not take."""

    line: int
    what: str  # such as "the print statement"
    fix: str  # a sentence


@dataclass(frozen=True, kw_only=True)
class Translation:
    """A module's old spellings, and its text without them. No line has moved in that."""

    spellings: list[OldSpelling]
    data: bytes


@dataclass(frozen=True, kw_only=True)
class _Form:
    """One kind of old syntax."""

    what: str
    pattern: str  # for the outline; the group `old` is replaced
    respell: Callable[[dict[str, str]], str]  # it gets the module's own text for each group


def _print_call(parts: dict[str, str]) -> str:
    arguments = []
    if parts["values"]:
        arguments.append(parts["values"].removesuffix(","))
    if parts["values"].endswith(","):
        arguments.append('end=" "')
    if parts["file"]:
        arguments.append(f"file={parts['file']}")
    return f"print({', '.join(arguments)})"


def _raise_of_instance(parts: dict[str, str]) -> str:
    statement = f"raise {parts['type']}({parts['value']})"
    if parts["traceback"]:
        statement += f".with_traceback({parts['traceback']})"
    return statement


# Expressions come first, so that the statements around them are shown in their final form.
_FORMS = (
    _Form(what="the operator <>", pattern="(?P<old><>)", respell=lambda _: "!="),
    _Form(
        what="an expression in backticks",
        pattern=r"(?P<old>`(?P<value>[^`\n]+)`)",
        respell="repr({value})".format_map,
    ),
    _Form(
        what="a number that ends in L",
        pattern=r"(?<![\w.])(?P<old>(?P<number>\d+|0[xX][\da-fA-F]+)[lL])\b",
        respell="{number}".format_map,
    ),
    _Form(
        what="an octal number without 0o",
        pattern=r"(?<![\w.])(?<!\d[eE][+-])(?P<old>0+(?P<digits>[1-7][0-7]*))(?![\w.])",
        respell="0o{digits}".format_map,
    ),
    _Form(what="the prefix ur", pattern=r"\b(?P<old>[uU][rR])(?=['\"])", respell=lambda _: "r"),
    _Form(
        what="the print statement",
        pattern=rf"{_START}(?P<old>print[ \t]*>>[ \t]*(?P<file>{_OPERAND})"
        rf"(?:[ \t]*,[ \t]*(?P<values>{_OPERANDS}))?)",
        respell=_print_call,
    ),
    _Form(
        what="the print statement",
        pattern=rf"{_START}(?P<old>print\b[ \t]*(?P<file>)"
        rf"(?!(?:if|else|and|or|for|in|is)\b)(?=[\w'\"{{])(?P<values>{_OPERANDS}))",
        respell=_print_call,
    ),
    _Form(
        what="the exec statement",
        pattern=rf"{_START}(?P<old>exec\b[ \t]*(?=[\w'\"])(?P<code>{_OPERANDS}))",
        respell=lambda parts: f"exec({', '.join(parts['code'].rsplit(' in ', 1))})",
    ),
    _Form(
        what="a comma after except",
        pattern=r"^[ \t]*(?P<old>except\b[ \t]*(?P<types>[^,:\n]+),[ \t]*(?P<name>\w+))[ \t]*:",
        respell="except {types} as {name}".format_map,
    ),
    _Form(
        what="a comma after raise",
        pattern=rf"{_START}(?P<old>raise[ \t]+(?P<type>{_OPERAND})"
        rf"[ \t]*,[ \t]*(?P<value>{_OPERAND})"
        rf"(?:[ \t]*,[ \t]*(?P<traceback>{_OPERAND}))?)",
        respell=_raise_of_instance,
    ),
)


def translate(data: bytes) -> Translation:
    """Respell a module for Python 3. It may still have a syntax error of another kind."""
    if syntax.parses(data):
        return Translation(spellings=[], data=data)

    text = data.decode(errors="surrogateescape")
    spellings = []
    for form in _FORMS:
        matches = list(re.finditer(form.pattern, _outline(text), re.MULTILINE))
        for match in reversed(matches):  # so that the earlier ones keep their offsets
            # A group that took no part has the span (-1, -1), which gives an empty text.
            parts = {name: text[slice(*match.span(name))] for name in match.groupdict()}
            new = form.respell(parts)
            start, end = match.span("old")
            line = text.count("\n", 0, start) + 1
            spellings.append(OldSpelling(line=line, what=form.what, fix=_advice(new)))
            text = text[:start] + new + text[end:]

    tab = re.search(_INDENT_WITH_A_TAB, _outline(text), re.MULTILINE)
    if tab and _mixes_tabs_and_spaces(text):
        line = text.count("\n", 0, tab.start()) + 1
        fix = "Indent the whole file with spaces. A tab stood for up to eight."
        spellings.append(OldSpelling(line=line, what="a mix of tabs and spaces", fix=fix))
        text = text.expandtabs()

    spellings.sort(key=lambda spelling: spelling.line)
    return Translation(spellings=spellings, data=text.encode(errors="surrogateescape"))


def _mixes_tabs_and_spaces(text: str) -> bool:
    try:
        syntax.parse(text.encode(errors="surrogateescape"))
    except Misfit as error:
        return isinstance(error.__cause__, TabError)
    return False


def _advice(new: str) -> str:
    one_line = re.sub(r"\\?\r?\n\s*", " ", new).encode(errors="replace").decode()
    if len(one_line) > _LONGEST_SHOWN:
        one_line = f"{one_line[: _LONGEST_SHOWN // 2]} ... {one_line[-_LONGEST_SHOWN // 2 :]}"
    return f"Write `{one_line}`."


def _outline(text: str) -> str:
    """Return a text of the same length, in which only a statement's own punctuation is left."""

    def hide(match: re.Match[str]) -> str:
        if match[0].startswith("#"):
            return " " * len(match[0])
        return '"' + _HIDDEN * (len(match[0]) - 1)

    code = _STRING_OR_COMMENT.sub(hide, text)
    code = re.sub(r"\\\r?\n", lambda match: _HIDDEN * len(match[0]), code)
    characters = []
    depth = 0
    for character in code:
        if character in "([{":
            depth += 1
        elif character in ")]}":
            depth = max(depth - 1, 0)
        is_inner = depth > 0 and character in ",:;\r\n"
        characters.append(_HIDDEN if is_inner else character)
    return "".join(characters)
