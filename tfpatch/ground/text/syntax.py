"""Python and Starlark source with byte positions, for splicing."""

import ast
import functools
import itertools
import warnings

from tfpatch.ground.system.errors import Misfit
from tfpatch.ground.text.plain_text import BOM

_ASCII_ONLY = bytes(range(128)) + b"_" * 128

Node = ast.expr | ast.stmt | ast.keyword


class Source:
    def __init__(self, data: bytes) -> None:
        self.data = data
        body = data.removeprefix(BOM)
        try:
            code = body.decode()
        except UnicodeDecodeError:
            code = body.translate(_ASCII_ONLY).decode()  # same length, so positions hold
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # old releases have escapes such as "\."
                self.statements = ast.parse(code).body
        except SyntaxError as error:
            raise Misfit(f"syntax error on line {error.lineno or 1}: {error.msg}") from error
        except (ValueError, RecursionError, MemoryError) as error:
            raise Misfit(f"cannot be parsed: {error or 'nested too deeply'}") from error
        lengths = map(len, body.splitlines(keepends=True))
        self._line_offsets = list(itertools.accumulate(lengths, initial=len(data) - len(body)))

    def start(self, node: Node) -> int:
        return self._line_offsets[node.lineno - 1] + node.col_offset

    def end(self, node: Node) -> int:
        assert node.end_lineno is not None and node.end_col_offset is not None
        return self._line_offsets[node.end_lineno - 1] + node.end_col_offset


@functools.lru_cache(maxsize=32)
def parse(data: bytes) -> Source:
    return Source(data)


def parses(data: bytes) -> bool:
    try:
        return bool(parse(data))
    except Misfit:
        return False


def string_of(node: ast.AST | None) -> str | None:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None


def strings_in(node: ast.AST) -> list[str]:
    return [value for child in ast.walk(node) if (value := string_of(child)) is not None]
