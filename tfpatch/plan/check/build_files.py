"""Checks BUILD files: each as a whole, and each rule that matters to an op or has changed."""

import ast
import posixpath
import re
from collections.abc import Iterator

from tfpatch.ground.system.errors import did_you_mean
from tfpatch.ground.text import syntax
from tfpatch.ground.text.starlark.build_file import BuildFile
from tfpatch.model.layout import naming, places
from tfpatch.model.layout.packages import Rule
from tfpatch.plan.check import labels, twice
from tfpatch.plan.findings import Finding, Severity
from tfpatch.plan.subject import Subject

# The rules and functions that Bazel knows without a `load`.
_BUILT_IN = re.compile(
    r"(cc|py|sh|java|objc|android|proto)_(\w+_)?"
    r"(library|binary|test|import|toolchain|toolchain_suite|runtime)"
    r"|proto_library|alias|filegroup|genrule|genquery|test_suite|config_setting|label_flag"
    r"|constraint_\w+|platform|toolchain\w*|environment\w*"
    r"|package|package_group|package_name|repository_name|licenses|exports_files"
    r"|glob|select|subpackages|depset|Label"
    r"|all|any|bool|dict|enumerate|int|len|list|max|min|range|sorted|str|tuple|type|zip"
)
_STRING_LITERAL = rb"""(?s)[rb]?("{3}.*?"{3}|'{3}.*?'{3}|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')"""
_QUOTES_WITH_NOTHING_BETWEEN = rb"""["'](\s|#[^\n]*\n)+["']"""
_PRIVATE_WRAPPER_ENDING = "wrapper_private_py"


def has_line(rule: Rule, line: int) -> bool:
    """Return whether a line of the rule's file is one of the rule's own."""
    node = rule.call.node
    return node.lineno <= line <= (node.end_lineno or 0)


def line_ends(subject: Subject, path: str) -> Iterator[Finding]:
    """Find a script, such as one that a rule runs, that was saved with CRLF."""
    data = subject.read(path)
    is_script = data.startswith(b"#!") or path.endswith(".sh")
    if is_script and b"\r\n" in data:
        yield Finding(
            code="crlf-script",
            file=path,
            line=1,
            cause="a shell cannot run a script with CRLF",
            fix="Save it with LF.",
            severity=Severity.WARNING,
        )


def whole_file(subject: Subject, path: str) -> Iterator[Finding]:
    """Find the mistakes that break every rule of a package, wherever in the file they are."""
    build = subject.packages.build_file(path)
    yield from twice.in_build_file(subject, path)

    for call in build.calls:
        is_wrapper = call.kind.endswith(_PRIVATE_WRAPPER_ENDING)
        if is_wrapper and call.name and not naming.is_wrapper_rule(call.name):
            yield Finding(
                code="wrapper-rule-name",
                file=path,
                line=call.node.lineno,
                cause=f"the name of a {call.kind} must end in _gen, and {call.name} does not",
                fix="Name it after the op's file, plus _gen.",
            )
        is_plain_name = "." not in call.kind
        if is_plain_name and not _is_defined(build, call.kind):
            yield _not_loaded(subject, path, name=call.kind, line=call.node.lineno)

    yield from _joined_strings(build, path)


def _joined_strings(build: BuildFile, path: str) -> Iterator[Finding]:
    """Find strings with no comma between them. Python's parser joins them, and Bazel's refuses."""
    # They are rare enough to look for in the text first, which spares walking the whole file.
    offsets = [gap.start() for gap in re.finditer(_QUOTES_WITH_NOTHING_BETWEEN, build.data)]
    if not offsets:
        return
    source = build.source
    for statement in source.statements:
        span = range(source.start(statement), source.end(statement))
        if not any(offset in span for offset in offsets):
            continue
        for node in syntax.walk(statement):
            if isinstance(node, ast.Constant) and _is_joined(source, node):
                yield Finding(
                    code="joined-strings",
                    file=path,
                    line=node.lineno,
                    cause=f"two strings have no comma between them, and read as {node.value!r}",
                    fix="Add the comma.",
                )


def _is_joined(source: syntax.Source, node: ast.Constant) -> bool:
    """Return whether a constant is a string that goes on after its first literal."""
    if not isinstance(node.value, str):
        return False
    text = source.text_of(node)
    first_literal = re.match(_STRING_LITERAL, text)
    return first_literal is not None and first_literal.end() < len(text)


def one_rule(subject: Subject, rule: Rule) -> Iterator[Finding]:
    """Find the mistakes in one rule: the names that it uses, its attributes and its labels."""
    yield from _names_are_defined(subject, rule)
    yield from _macro_is_in_its_file(subject, rule)
    yield from _deps_attribute_is_right(subject, rule)
    yield from labels.in_rule(subject, rule)
    is_wrapper = rule.kind.endswith(_PRIVATE_WRAPPER_ENDING)
    if is_wrapper and naming.is_wrapper_rule(rule.label.name) and not rule.deps:
        yield from labels.default_library_exists(subject, rule)


def _names_are_defined(subject: Subject, rule: Rule) -> Iterator[Finding]:
    names = [node for node in syntax.walk(rule.call.node) if isinstance(node, ast.Name)]
    loop_variables = {node.id for node in names if isinstance(node.ctx, ast.Store)}
    for node in names:
        if node.id not in loop_variables and not _is_defined(rule.build, node.id):
            yield _not_loaded(subject, rule.build_path, name=node.id, line=node.lineno)


def _macro_is_in_its_file(subject: Subject, rule: Rule) -> Iterator[Finding]:
    """Find a rule whose macro is loaded from a file that does not define it."""
    for load in rule.build.load_calls:
        file_name, *symbols = map(syntax.string_of, load.args)
        if rule.kind not in symbols:
            continue
        file = rule.label.sibling(file_name or "")
        path = subject.packages.file_path(file)  # None in an outside repository
        if path and not _defines(subject, path, rule.kind):
            yield Finding(
                code="not-loaded",
                file=rule.build_path,
                line=load.lineno,
                cause=f"{file} does not define {rule.kind}",
                fix=_how_to_load(subject, rule.kind),
            )


def _deps_attribute_is_right(subject: Subject, rule: Rule) -> Iterator[Finding]:
    if not places.is_py_test_macro(rule.kind):
        return
    right = places.py_test_deps_attribute(subject.packages)
    for attribute in ("deps", "additional_deps"):
        if attribute != right and attribute in rule.call.attributes:
            yield Finding(
                code="wrong-attribute",
                file=rule.build_path,
                line=rule.call.attributes[attribute].lineno,
                cause=f"{rule.kind} does not take {attribute} in this release",
                fix=f"Write {right}.",
            )


def _is_defined(build: BuildFile, name: str) -> bool:
    return name in build.loads or name in build.variables or bool(_BUILT_IN.fullmatch(name))


def _not_loaded(subject: Subject, path: str, *, name: str, line: int) -> Finding:
    loaded_names = subject.packages.build_file(path).loads
    return Finding(
        code="not-loaded",
        file=path,
        line=line,
        cause=f"{name} is not loaded{did_you_mean(name, loaded_names)}",
        fix=_how_to_load(subject, name),
    )


def _how_to_load(subject: Subject, name: str) -> str:
    for path in places.MACRO_FILES:
        if _defines(subject, path, name):
            folder, file = posixpath.split(path)
            return f'Add load("//{folder}:{file}", "{name}").'
    return "Load it, or use one that is."


def _defines(subject: Subject, path: str, name: str) -> bool:
    """Return whether a .bzl file defines a function of this name, or assigns to it."""
    key = (_defines, path, name)  # hundreds of rules may use one macro of a large file
    if key not in subject.memo:
        word = re.escape(name)
        pattern = rf"^(def {word}\(|(\w+, *)*{word}(, *\w+)* *=)"
        subject.memo[key] = re.search(pattern.encode(), subject.read(path), re.MULTILINE)
    return bool(subject.memo[key])
