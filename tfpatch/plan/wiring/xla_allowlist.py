"""The rule that an op with an XLA kernel is in XLA's allowlist."""

import functools
import re
from collections.abc import Iterator

from tfpatch.ground.text import plain_text
from tfpatch.model.layout import places
from tfpatch.model.ops.anatomy import Anatomy
from tfpatch.model.sets.model import XlaKernel
from tfpatch.plan.draft import Draft
from tfpatch.plan.findings import Finding, line_of
from tfpatch.plan.subject import Subject
from tfpatch.plan.wiring.parts import XlaParts
from tfpatch.plan.wiring.rule import Code, WiringRule

# Releases before 2.2 have no list, and 2.2 and 2.3 call it a whitelist.
_ANY_SIGN_OF_A_LIST = re.compile(rb"XLA(White|Allow)list")
_FUNCTION = re.compile(rb"GetKnownXLA(?:White|Allow)listOp")
_LIST_OPENING = re.compile(_FUNCTION.pattern + rb"\(\)\s*\{.*?result\s*\{", re.DOTALL)
_COMMENT = re.compile(rb"/(?:/[^\n]*|\*.*?\*/)", re.DOTALL)
_NAME = re.compile(rb'"([\w>]+)"')


class XlaKernelIsAllowed(WiringRule):
    """An op with an XLA kernel is in the list of known ops, or in the table beside it.

    Only upstream's compilation_passes_test reads that list. The kernel works without it.
    """

    code = Code("xla-allowlist", "An op with an XLA kernel is not in the allowlist")

    def satisfy_xla(self, draft: Draft, kernel: XlaKernel, parts: XlaParts) -> None:
        path = places.XLA_ALLOWLIST
        if _span_of_list(draft.read(path)):
            draft.edit(path, f"allow {kernel.op}", functools.partial(_with_op, op=kernel.op))
        elif _ANY_SIGN_OF_A_LIST.search(draft.read(path)):
            raise places.unknown_layout(f"list in GetKnownXLAAllowlistOp of {path}")

    def check_op(self, subject: Subject, op: Anatomy) -> Iterator[Finding]:
        if not any(path.startswith(places.XLA_KERNELS) for path in op.xla_kernels):
            return
        data = subject.read(places.XLA_ALLOWLIST)
        function = _FUNCTION.search(data)
        if not function or _is_listed(data, op.name):
            return
        function_name = function[0].decode()
        effect = "compilation_passes_test fails"
        yield self.finding(
            file=places.XLA_ALLOWLIST,
            line=line_of(data, function_name),
            cause=f"{op.name} has an XLA kernel and is not listed, so {effect}",
            fix=f'Add "{op.name}" to {function_name}.',
        )


def _span_of_list(data: bytes) -> tuple[int, int] | None:
    """Return where the names between the list's braces start and end, if there is a list."""
    opening = _LIST_OPENING.search(data)
    if not opening:
        return None
    end = data.find(b"};", opening.end())
    if end < 0:
        return None
    return opening.end(), end


@functools.lru_cache(maxsize=2)  # a check asks about each op
def _without_comments(data: bytes) -> bytes:
    return _COMMENT.sub(b"", data)


def _is_listed(data: bytes, op: str) -> bool:
    """Return whether the file has the op's name as a string, outside its comments."""
    name = f'"{op}"'.encode()
    return name in data and name in _without_comments(data)


def _with_op(data: bytes, op: str) -> bytes:
    """Put the op on a line of its own, before the first name that sorts after it."""
    if _is_listed(data, op):
        return data
    span = _span_of_list(data)
    assert span

    # Where no name is later, it goes before the last: the closing brace may share that line.
    offset = None
    for name in _NAME.finditer(data, *span):
        offset = name.start()
        if name[1].decode() > op:
            break
    if offset is None:
        raise places.unknown_layout("name in GetKnownXLAAllowlistOp")
    indent = " " * (offset - plain_text.line_start(data, offset))
    return plain_text.splice(data, offset, offset, f'"{op}",\n{indent}')
