"""The little that wiring needs from C++: includes, and the calls that register ops and kernels."""

import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from tfpatch.edits import text

_TOKEN = re.compile(
    r"""//[^\n]*|/\*.*?\*/
      | (?P<token>R"(?P<fence>\w*)\(.*?\)(?P=fence)"|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|\w+|[^\s\\])""",
    re.VERBOSE | re.DOTALL,
)
_DIRECTIVE = re.compile(r"^[ \t]*#[ \t]*(\w+)[ \t]*(.*)", re.MULTILINE)
_GPU = re.compile(r"GOOGLE_CUDA|TENSORFLOW_USE_ROCM|GOOGLE_TENSORRT")


class Include(NamedTuple):
    path: str
    for_gpu: bool  # under a condition that only a GPU build meets


def includes(data: bytes) -> list[Include]:
    code = _TOKEN.sub(lambda match: match["token"] or "\n" * match[0].count("\n"), text.decode(data))
    found = []
    conditions: list[bool] = []
    for directive, rest in _DIRECTIVE.findall(code.replace("\\\n", " ")):
        if directive in ("if", "ifdef", "ifndef"):
            conditions.append(directive != "ifndef" and bool(_GPU.search(rest)) and not rest.startswith("!"))
        elif directive in ("else", "elif") and conditions:
            conditions[-1] = bool(_GPU.search(rest))
        elif directive == "endif" and conditions:
            conditions.pop()
        elif directive == "include" and (path := re.match(r'["<]([^">]+)', rest)):
            found.append(Include(path[1], any(conditions)))
    return found


@dataclass(frozen=True)
class OpDefinition:
    """The specs as REGISTER_OP has them, such as "x: T"."""

    name: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    attrs: tuple[str, ...]
    is_literal: bool  # False where a macro or a variable supplies a part


def _tokens(data: bytes) -> list[str]:
    return [match["token"] for match in _TOKEN.finditer(text.decode(data)) if match["token"]]


def _arguments(tokens: list[str], opening: int) -> tuple[list[str], int]:
    """The tokens within the parentheses that open here, and the index after them."""
    depth = 0
    for at in range(opening, len(tokens)):
        depth += (tokens[at] == "(") - (tokens[at] == ")")
        if depth == 0:
            return tokens[opening + 1 : at], at + 1
    return [], len(tokens)


def _literal(tokens: list[str]) -> str | None:
    if not tokens or not all(token.endswith('"') and len(token) > 1 for token in tokens):
        return None
    return "".join(
        token[token.index("(") + 1 : token.rindex(")")]
        if token[0] == "R"
        else re.sub(r"\\([\"'\\])", r"\1", token[1:-1])
        for token in tokens
    )


def _calls(tokens: list[str], name: str) -> Iterator[tuple[list[str], int]]:
    for at, token in enumerate(tokens[:-1]):
        if token == name and tokens[at + 1] == "(":
            yield _arguments(tokens, at + 1)


@functools.lru_cache(maxsize=64)
def op_definitions(data: bytes) -> dict[str, OpDefinition]:
    tokens = _tokens(data) if b"REGISTER_OP" in data else []
    found = {}
    for arguments, at in _calls(tokens, "REGISTER_OP"):
        specs: dict[str, list[str | None]] = {"Input": [], "Output": [], "Attr": []}
        while tokens[at : at + 1] == ["."]:
            method = "".join(tokens[at + 1 : at + 2])
            inner, at = _arguments(tokens, at + 2)
            if method in specs:
                specs[method].append(_literal(inner))
            elif method.isupper():
                specs["Attr"].append(None)
        inputs, outputs, attrs = (tuple(filter(None, values)) for values in specs.values())
        is_literal = all(all(values) for values in specs.values()) and tokens[at : at + 1] == [";"]
        if name := _literal(arguments):
            found[name] = OpDefinition(name, inputs, outputs, attrs, is_literal)
    return found


def mentions(data: bytes, op: str) -> bool:
    """Whether the op's name is a string in the code. Registrations through macros count that way too."""
    return f'"{op}"'.encode() in data and f'"{op}"' in _tokens(data)


def spec_name(spec: str) -> str:
    return spec.partition(":")[0].strip()
