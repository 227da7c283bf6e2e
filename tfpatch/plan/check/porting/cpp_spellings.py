"""The C++ spellings that only some releases take, each with one that all of them do."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tfpatch.ground.text.cpp.preprocessor import Token
from tfpatch.model.layout import places
from tfpatch.plan.check.porting import cpp_reading
from tfpatch.plan.findings import Finding, Severity
from tfpatch.plan.subject import Subject


@dataclass(frozen=True, kw_only=True)
class _Break:
    """A spelling that only some releases take."""

    use: str  # a pattern for the code, whose tokens are joined by spaces
    shown: str
    header: str  # with those that it includes, it tells whether the release takes the spelling
    sign: bytes  # a pattern for those headers
    sign_means_broken: bool = False
    unless: str = ""  # a pattern for code in which the spelling may mean something else
    reason: str = "is not in this release"
    fix: str


_STATUS_IS_ABSEILS = rb"using Status\b[^;=]*= *(::)?absl::Status;|typedef absl::Status Status"
_USES_ABSEILS_STATUS = r"absl : : Status(Or)?\b|FromAbslStatus"
_WRITE_STATUS = "Write `Status()`, which suits every release."
_BREAKS = (
    _Break(
        use=r"(?<!: : )\bStatus : : OK \(|(?<=tensorflow : : )Status : : OK \(",
        shown="Status::OK()",
        header=places.STATUS_HEADER,
        sign=rb"static Status OK\(",
        fix=_WRITE_STATUS,
    ),
    _Break(
        use=r"(?<!: : )\bOkStatus \(|(?<=tensorflow : : )OkStatus \(",
        shown="OkStatus()",
        header=places.STATUS_HEADER,
        sign=rb"\bOkStatus\b",
        unless=r"Status OkStatus|using [\w :]*OkStatus",
        fix=_WRITE_STATUS,
    ),
    _Break(
        use=r"absl : : OkStatus \(",
        shown="absl::OkStatus()",
        header=places.STATUS_HEADER,
        sign=_STATUS_IS_ABSEILS,
        unless=_USES_ABSEILS_STATUS,
        reason="is no tensorflow::Status in this release",
        fix=_WRITE_STATUS,
    ),
    _Break(
        use=r"absl : : (InvalidArgument|Internal|Unimplemented|FailedPrecondition)Error \(",
        shown="an error of Abseil's",
        header=places.STATUS_HEADER,
        sign=_STATUS_IS_ABSEILS,
        unless=_USES_ABSEILS_STATUS,
        reason="is no tensorflow::Status in this release",
        fix="Write `errors::InvalidArgument(...)` or its like, which suits every release.",
    ),
    _Break(
        use=r"\b(s|status|status \( \)) \. error_message \(",
        shown="Status::error_message()",
        header=places.STATUS_HEADER,
        sign=rb"\berror_message\(\) const",
        unless=r"grpc|StatusProto",
        fix="Write `ToString()`, which suits every release, and puts the code before the message.",
    ),
    _Break(
        use=r"\b(TypeConstraint|flat|vec|matrix|scalar|tensor) < int64_t\b",
        shown="int64_t",
        header=f"{places.CORE}/platform/types.h",
        sign=rb"typedef long long int64;",
        sign_means_broken=True,
        reason="is no type of a tensor on Linux in this release",
        fix="Write `tensorflow::int64` throughout, which suits every release.",
    ),
)
# The names in those spellings, which no other check should report again.
NAMES = frozenset(["OK", "OkStatus"])


def broken(subject: Subject, path: str) -> Iterator[Finding]:
    """Find each spelling that a file has gained, and that this release does not take."""
    tokens = cpp_reading.unconditional_tokens(subject.read(path))
    code = _joined(tokens)
    old_code = _joined(cpp_reading.unconditional_tokens(subject.read_base(path)))
    for api_break in _BREAKS:
        uses = list(re.finditer(api_break.use, code))
        if not uses or re.search(api_break.use, old_code):
            continue
        if api_break.unless and re.search(api_break.unless, code):
            continue
        if not _is_broken(subject, api_break):
            continue
        lines = sorted({tokens[code.count(" ", 0, use.start())].line for use in uses})
        cause = f"{api_break.shown} {api_break.reason}"
        if len(lines) > 1:
            cause += f"; also at line {', '.join(map(str, lines[1:]))}"
        yield Finding(
            code="api-break",
            file=path,
            line=lines[0],
            cause=cause,
            fix=api_break.fix,
            severity=Severity.WARNING,
        )


def _joined(tokens: Sequence[Token]) -> str:
    """Join tokens with one space each. The text of a literal is left out."""
    return " ".join('""' if token.text[-1] in "\"'" else token.text for token in tokens)


def _is_broken(subject: Subject, api_break: _Break) -> bool:
    if not subject.tree.read(api_break.header):  # then nothing is known
        return False
    headers = cpp_reading.headers(subject)
    reached = headers.reached_from([api_break.header])
    has_sign = any(re.search(api_break.sign, headers.code(path)) for path in reached)
    return has_sign == api_break.sign_means_broken
