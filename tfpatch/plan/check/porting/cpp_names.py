"""Finds the C++ names that a new source uses, and that this release does not declare."""

import re
from collections.abc import Iterator, Sequence

from tfpatch.ground.text.cpp import preprocessor
from tfpatch.ground.text.cpp.preprocessor import Macro
from tfpatch.model.layout import places
from tfpatch.model.ops import roles
from tfpatch.plan.check.porting import cpp_reading, cpp_spellings
from tfpatch.plan.findings import Finding, Severity
from tfpatch.plan.subject import Subject

# Only names in TensorFlow's style are judged: the system and other libraries have the rest.
_TENSORFLOWS_STYLE = re.compile(r"[A-Z]+[a-z][A-Za-z0-9]*|(TF|OP|DT|REGISTER)_[A-Za-z0-9_]+")
_OWN_NAMESPACES = {"tensorflow", "tsl", "errors", "functor", "shape_inference", "data", "lookup"}
# Their static methods are all declared in the tree's headers, unlike those of a proto.
_OWN_CLASSES = {"ResourceHandle", "Tensor", "TensorShape", "TensorShapeUtils", "PartialTensorShape"}
_CONTEXTS = {"c", "ctx", "context"}
_BEFORE_A_USE = {"return", "new", "const", "public", "else", "static", "constexpr", "case"}
_AFTER_A_USE = {"(", "<", ":"}
_ENDS_OF_A_TYPE = {">", "*", "&"}
_AFTER_A_DECLARATION = {"=", "}", ";"}
# These declare nothing outside their namespaces, but for macros with prefixes of their own.
_TIDY_LIBRARIES = ("absl/", "Eigen/", "unsupported/Eigen/", places.EIGEN)


def unknown(subject: Subject, path: str) -> Iterator[Finding]:
    """Find each name that the file uses, and that neither it nor any header in reach declares."""
    headers = cpp_reading.headers(subject)
    if not _sees_all_headers(subject, path):
        return
    data = subject.read(path)
    first_uses = _undeclared_names(data)
    included = filter(None, headers.includes(path).values())
    absent = headers.absent(first_uses.keys() - cpp_spellings.NAMES, included)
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
    headers = cpp_reading.headers(subject)
    if not subject.tree.read(places.STATUS_HEADER) or roles.is_header(path):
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
    declared = _declared_names(data)
    tokens = cpp_reading.unconditional_tokens(data)
    words = [token.text for token in tokens]
    first_uses: dict[str, int] = {}
    for position, word in enumerate(words[:-1]):
        if word not in declared and _is_judged(words, position):
            first_uses.setdefault(word, tokens[position].line)
    return first_uses


def _declared_names(data: bytes) -> set[str]:
    """Return the words that a file may declare. A word too many only hides a warning."""
    source = preprocessor.parse(data)
    declared = {item.name for item in source.items if isinstance(item, Macro)}
    words = ["", *(token.text for token in preprocessor.expand(source, {})), ""]
    for before, word, after in zip(words, words[1:], words[2:], strict=False):
        if before in ("class", "struct") and after == "<":
            continue  # a specialisation needs its template
        if before == ">" and after == "(" and _is_member(data, word):
            continue  # a call through a pointer
        follows_a_name = before.isidentifier() and before not in _BEFORE_A_USE
        if follows_a_name or before in _ENDS_OF_A_TYPE or after in _AFTER_A_DECLARATION:
            declared.add(word)
    return declared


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
