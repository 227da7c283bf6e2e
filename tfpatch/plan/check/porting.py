"""Finds what new code uses and this release lacks, by reading the release's own headers.

Source is not compiled here, so every finding is a warning. C++ under an `#if` is passed over,
since that is how a set gives each release its own spelling.
"""

import ast
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tfpatch.ground.text.cpp import preprocessor
from tfpatch.ground.text.cpp.preprocessor import Macro, Token
from tfpatch.model.layout import naming, places
from tfpatch.model.layout.header_words import HeaderWords
from tfpatch.model.ops import roles
from tfpatch.plan.check import loading, old_python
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


_STATUS_HEADER = f"{places.CORE}/lib/core/status.h"
_STATUS_IS_ABSEILS = rb"using Status\b[^;=]*= *(::)?absl::Status;|typedef absl::Status Status"
_USES_ABSEILS_STATUS = r"absl : : Status(Or)?\b|FromAbslStatus"
_WRITE_STATUS = "Write `Status()`, which suits every release."
_BREAKS = (
    _Break(
        use=r"(?<!: : )\bStatus : : OK \(|(?<=tensorflow : : )Status : : OK \(",
        shown="Status::OK()",
        header=_STATUS_HEADER,
        sign=rb"static Status OK\(",
        fix=_WRITE_STATUS,
    ),
    _Break(
        use=r"(?<!: : )\bOkStatus \(|(?<=tensorflow : : )OkStatus \(",
        shown="OkStatus()",
        header=_STATUS_HEADER,
        sign=rb"\bOkStatus\b",
        unless=r"Status OkStatus|using [\w :]*OkStatus",
        fix=_WRITE_STATUS,
    ),
    _Break(
        use=r"absl : : OkStatus \(",
        shown="absl::OkStatus()",
        header=_STATUS_HEADER,
        sign=_STATUS_IS_ABSEILS,
        unless=_USES_ABSEILS_STATUS,
        reason="is no tensorflow::Status in this release",
        fix=_WRITE_STATUS,
    ),
    _Break(
        use=r"absl : : (InvalidArgument|Internal|Unimplemented|FailedPrecondition)Error \(",
        shown="an error of Abseil's",
        header=_STATUS_HEADER,
        sign=_STATUS_IS_ABSEILS,
        unless=_USES_ABSEILS_STATUS,
        reason="is no tensorflow::Status in this release",
        fix="Write `errors::InvalidArgument(...)` or its like, which suits every release.",
    ),
    _Break(
        use=r"\b(s|status|status \( \)) \. error_message \(",
        shown="Status::error_message()",
        header=_STATUS_HEADER,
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
_NAMES_IN_BREAKS = {"OK", "OkStatus"}

# Only names in TensorFlow's style are judged: the system and other libraries have the rest.
_TENSORFLOWS_STYLE = re.compile(r"[A-Z]+[a-z][A-Za-z0-9]*|(TF|OP|DT|REGISTER)_[A-Za-z0-9_]+")
_OWN_NAMESPACES = {"tensorflow", "tsl", "errors", "functor", "shape_inference", "data", "lookup"}
# Their static methods are all declared in the tree's headers, unlike those of a proto.
_OWN_CLASSES = {"ResourceHandle", "Tensor", "TensorShape", "TensorShapeUtils", "PartialTensorShape"}
_CONTEXTS = {"c", "ctx", "context"}
_BEFORE_A_USE = {"return", "new", "const", "public", "else", "static", "constexpr", "case"}
_AFTER_A_USE = {"(", "<", ":"}
# These declare nothing outside their namespaces, but for macros with prefixes of their own.
_TIDY_LIBRARIES = ("absl/", "Eigen/", "unsupported/Eigen/", places.EIGEN)


def in_file(subject: Subject, path: str) -> Iterator[Finding]:
    """Find what a new or changed file needs in vain."""
    if roles.is_cpp(path):
        yield from _api_breaks(subject, path)
        if subject.is_new(path) and not roles.is_gpu_code(path) and not roles.is_test_code(path):
            yield from _unknown_cpp_names(subject, path)
    elif roles.is_python(path) and subject.is_new(path):
        yield from old_python.in_file(subject, path)
        yield from _unknown_python_names(subject, path)


def _headers(subject: Subject) -> HeaderWords:
    if HeaderWords not in subject.memo:
        subject.memo[HeaderWords] = HeaderWords(subject.tree)
    headers: HeaderWords = subject.memo[HeaderWords]
    return headers


def _unconditional_tokens(data: bytes) -> list[Token]:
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


def _api_breaks(subject: Subject, path: str) -> Iterator[Finding]:
    tokens = _unconditional_tokens(subject.read(path))
    code = _joined(tokens)
    old_code = _joined(_unconditional_tokens(subject.read_base(path)))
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
    headers = _headers(subject)
    reached = headers.reached_from([api_break.header])
    has_sign = any(re.search(api_break.sign, headers.code(path)) for path in reached)
    return has_sign == api_break.sign_means_broken


def _unknown_cpp_names(subject: Subject, path: str) -> Iterator[Finding]:
    """Find each name that the file uses, and that neither it nor any header in reach declares."""
    headers = _headers(subject)
    if not _sees_all_headers(subject, path):
        return
    data = subject.read(path)
    first_uses = _undeclared_names(data)
    included = filter(None, headers.includes(path).values())
    absent = headers.absent(first_uses.keys() - _NAMES_IN_BREAKS, included)
    for name in sorted(absent, key=lambda name: (first_uses[name], name)):
        yield Finding(
            code="unknown-name",
            file=path,
            line=first_uses[name],
            cause=f"in this release, no header that the file includes has {name}",
            fix="Include its header, add it to the set, or do without it.",
            severity=Severity.WARNING,
        )


def _sees_all_headers(subject: Subject, path: str) -> bool:
    """Tell whether the tree has all that a file includes. Any name may be in a header it lacks."""
    headers = _headers(subject)
    if not subject.tree.read(_STATUS_HEADER) or roles.is_header(path):
        return False  # a header may count on what its includer has included
    for file in filter(subject.is_new, headers.reached_from([path])):
        located = headers.includes(file)
        for include in preprocessor.parse(subject.read(file)).includes:
            is_standard = "." not in include.path
            is_known = located.get(include.path) or include.path.startswith(_TIDY_LIBRARIES)
            if not is_standard and not is_known and not include.conditions:
                return False
    return True


def _undeclared_names(data: bytes) -> dict[str, int]:
    """Return the names that a file uses and does not seem to declare, with their first lines."""
    source = preprocessor.parse(data)
    declared = {item.name for item in source.items if isinstance(item, Macro)}
    all_words = ["", *(token.text for token in preprocessor.expand(source, {})), ""]
    for before, word, after in zip(all_words, all_words[1:], all_words[2:], strict=False):
        follows_a_type = before.isidentifier() and before not in _BEFORE_A_USE
        if before in ("class", "struct") and after == "<":
            continue  # a specialisation needs its template
        may_be_declared = follows_a_type or before in (">", "*", "&") or after in ("=", "}", ";")
        if may_be_declared and not (before == ">" and after == "(" and _is_member(data, word)):
            declared.add(word)

    tokens = _unconditional_tokens(data)
    words = [token.text for token in tokens]
    first_uses: dict[str, int] = {}
    for position, word in enumerate(words[:-1]):
        if word not in declared and _is_judged(words, position):
            first_uses.setdefault(word, tokens[position].line)
    return first_uses


def _is_member(data: bytes, word: str) -> bool:
    """Tell whether each `>` before a word is that of an arrow, and not the end of a type."""
    return not re.search(rb"[^-]>\s*%s\b" % re.escape(word.encode()), data)


def _is_judged(words: Sequence[str], position: int) -> bool:
    """Tell whether the word at this position is a use of a name that TensorFlow must declare."""
    word = words[position]
    before = list(words[max(position - 3, 0) : position])
    after = words[position + 1]
    if before[1:] == ["-", ">"]:
        return before[0] in _CONTEXTS and after == "(" and word.isidentifier()
    if not _TENSORFLOWS_STYLE.fullmatch(word) or before[-1:] == ["."]:
        return False
    if word.startswith("Is"):  # a macro pastes together errors::IsNotFound and its like
        return False
    if "RE2" in word:  # TensorFlow's headers include that library, whose names are global
        return False
    if before[1:] == [":", ":"]:
        return before[0] in _OWN_NAMESPACES or before[0] in _OWN_CLASSES
    return after in _AFTER_A_USE or after.isidentifier() or word.startswith("DT_")


def _is_hidden_by_its_package(subject: Subject, path: str) -> bool:
    """Tell whether a module's package takes a member from it that has the module's own name."""
    folder, file_name = posixpath.split(path)
    name = file_name.removesuffix(".py")
    package = subject.module(f"{folder}/__init__.py")
    return any(imported.endswith(f".{name}.{name}") for imported in package.imports)


def _unknown_python_names(subject: Subject, path: str) -> Iterator[Finding]:
    """Find each `module.member` for which the tree's module has no such member."""
    module = subject.module(path)
    paths_by_alias = {}
    for statement in module.statements:
        if isinstance(statement, ast.ImportFrom) and statement.module:
            for alias in statement.names:
                imported = naming.module_file(f"{statement.module}.{alias.name}")
                if subject.tree.read(imported) and not _is_hidden_by_its_package(subject, imported):
                    paths_by_alias[alias.asname or alias.name] = imported

    data = subject.read(path)
    if re.search(rb"hasattr|AttributeError", data):  # it may allow for what is absent
        return
    lines_by_use = defaultdict(list)
    for statement in module.statements:
        for node in ast.walk(statement):
            if isinstance(node, ast.arg):
                paths_by_alias.pop(node.arg, None)
            elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                paths_by_alias.pop(node.id, None)
            elif isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
                is_read = isinstance(node.ctx, ast.Load)
                if is_read and not node.attr.startswith("__"):
                    lines_by_use[node.value.id, node.attr].append(node.lineno)

    for (name, member), lines in lines_by_use.items():
        if name not in paths_by_alias:
            continue
        cause = loading.certain_lack(subject, paths_by_alias[name], member)
        if cause:
            yield Finding(
                code="unknown-name",
                file=path,
                line=min(lines),
                cause=cause,
                fix="Add it to the set, or do without it.",
                severity=Severity.WARNING,
            )
