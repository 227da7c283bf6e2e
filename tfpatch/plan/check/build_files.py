"""Mistakes in BUILD files."""

import ast
import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace

from tfpatch.ground.system.errors import did_you_mean
from tfpatch.ground.text import syntax
from tfpatch.ground.text.starlark.build_file import BuildFile
from tfpatch.ground.text.starlark.labels import Label
from tfpatch.model.layout import declared, places
from tfpatch.model.layout.packages import DEP_ATTRIBUTES, FILE_ATTRIBUTES, Rule
from tfpatch.plan.check import twice
from tfpatch.plan.check.findings import WARNING, Finding
from tfpatch.plan.check.subject import Subject

_BUILT_IN = re.compile(
    r"(cc|py|sh|java|objc|android|proto)_(\w+_)?(library|binary|test|import|toolchain|toolchain_suite|runtime)"
    r"|proto_library|alias|filegroup|genrule|genquery|test_suite|config_setting|constraint_\w+|platform|toolchain\w*"
    r"|package|package_group|package_name|repository_name|licenses|exports_files|glob|select|subpackages|depset|Label"
    r"|label_flag|environment\w*|all|any|bool|dict|enumerate|int|len|list|max|min|range|sorted|str|tuple|type|zip"
)
_STRING = re.compile(
    rb"""[rb]?("{3}.*?"{3}|'{3}.*?'{3}|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')""", re.DOTALL
)


def whole_file(subject: Subject, path: str) -> Iterator[Finding]:
    build = subject.packages.build_file(path)
    yield from twice.in_build_file(subject, path)
    for call in build.calls:
        is_private = call.kind.endswith("wrapper_private_py")
        if is_private and call.name and not call.name.endswith("_gen"):
            cause = f"the name of a {call.kind} must end in _gen, and {call.name} does not"
            yield Finding(
                "wrapper-rule-name",
                path,
                call.node.lineno,
                cause,
                "Name it after the op's file, plus _gen.",
            )
        if "." not in call.kind and not _is_defined(build, call.kind):
            yield _not_loaded(subject, path, call.kind, call.node.lineno)
    # Two strings with only space and comments between them are rare enough to look for in the text first.
    if re.search(rb"""["'](\s|#[^\n]*\n)+["']""", build.source.data):
        for node in (node for statement in build.source.statements for node in ast.walk(statement)):
            if (
                isinstance(node, ast.Constant)
                and isinstance(node.value, str)
                and _is_joined(build, node)
            ):
                cause = f"two strings have no comma between them, and read as {node.value!r}"
                yield Finding("joined-strings", path, node.lineno, cause, "Add the comma.")


def _is_joined(build: BuildFile, node: ast.Constant) -> bool:
    first = _STRING.match(build.source.data, build.source.start(node))
    return bool(first and first.end() < build.source.end(node))


def _is_defined(build: BuildFile, name: str) -> bool:
    return name in build.loads or name in build.variables or bool(_BUILT_IN.fullmatch(name))


def _not_loaded(subject: Subject, path: str, name: str, line: int) -> Finding:
    build = subject.packages.build_file(path)
    usual = (
        "tensorflow/tensorflow.default.bzl",
        "tensorflow/tensorflow.bzl",
        "tensorflow/strict.default.bzl",
    )
    home = next((file for file in usual if _defines(subject.read(file), name)), None)
    fix = (
        f'Add load("//tensorflow:{posixpath.basename(home)}", "{name}").'
        if home
        else "Load it, or use one that is."
    )
    return Finding(
        "not-loaded", path, line, f"{name} is not loaded{did_you_mean(name, build.loads)}", fix
    )


def _defines(data: bytes, name: str) -> bool:
    return bool(
        re.search(
            rb"^(def %s\(|(\w+, *)*%s(, *\w+)* *=)" % ((name.encode(),) * 2), data, re.MULTILINE
        )
    )


def one_rule(subject: Subject, rule: Rule) -> Iterator[Finding]:
    yield from _symbols(subject, rule)
    if places.is_py_test_macro(rule.kind):
        right = places.py_test_deps_attribute(subject.packages)
        for wrong in {"deps", "additional_deps"} - {right} & rule.call.attributes.keys():
            cause = f"{rule.kind} does not take {wrong} in this release"
            line = rule.call.attributes[wrong].lineno
            yield Finding("wrong-attribute", rule.build_path, line, cause, f"Write {right}.")
    if rule.call.name is None and not subject.tree.read(
        f"{rule.label.package}/{[*rule.file_items()][-1]}"
    ):
        cause = f"op_lib_names has {rule.label.name.removesuffix('_op_lib')}, and there is no such source file"
        yield Finding(
            "unknown-label",
            rule.build_path,
            _line(rule, rule.label.name[:-7]),
            cause,
            "Mend the name.",
        )
    for attribute in (*FILE_ATTRIBUTES, *DEP_ATTRIBUTES):
        certain = set(rule.build.certain_strings(rule.call.attributes.get(attribute)))
        for item in rule.build.strings(rule.call, attribute):
            yield from _label(
                subject, rule, item, is_certain=item in certain or attribute == "actual"
            )
    if (
        rule.kind.endswith("wrapper_private_py")
        and not rule.deps
        and rule.label.name.endswith("_gen")
    ):
        library = Label("", "tensorflow/core", f"{rule.label.name.removesuffix('_gen')}_op_lib")
        if declared.exists(subject.packages, library) is False:
            cause = f"with no deps, {rule.label.name} wraps {library}, which does not exist"
            fix = "List the op's library under deps, or mend the rule's name."
            yield Finding("unknown-label", rule.build_path, rule.call.node.lineno, cause, fix)


def _symbols(subject: Subject, rule: Rule) -> Iterator[Finding]:
    names = [node for node in ast.walk(rule.call.node) if isinstance(node, ast.Name)]
    local = {node.id for node in names if isinstance(node.ctx, ast.Store)}
    for node in names:
        if node.id not in local and not _is_defined(rule.build, node.id):
            yield _not_loaded(subject, rule.build_path, node.id, node.lineno)
    for load in rule.build.load_calls:
        if rule.kind in map(syntax.string_of, load.args[1:]):
            file = rule.label.sibling(syntax.string_of(load.args[0]) or "")
            folder = subject.packages.folder(file.repository, file.package)
            if folder is not None and not _defines(
                subject.read(posixpath.join(folder, file.name)), rule.kind
            ):
                fix = _not_loaded(subject, rule.build_path, rule.kind, 0).fix
                yield Finding(
                    "not-loaded",
                    rule.build_path,
                    load.lineno,
                    f"{file} does not define {rule.kind}",
                    fix,
                )


def _line(rule: Rule, item: str) -> int:
    nodes = (node for node in ast.walk(rule.call.node) if syntax.string_of(node) == item)
    return next(
        (node.lineno for node in nodes if isinstance(node, ast.Constant)), rule.call.node.lineno
    )


def _label(subject: Subject, rule: Rule, item: str, is_certain: bool) -> Iterator[Finding]:
    packages, label, user = subject.packages, rule.label.sibling(item), rule.call.name or rule.kind
    if packages.folder(label.repository, label.package) is None:
        known = {
            other.repository for other in subject.owners.known_labels
        } | packages.vendored.keys()
        if label.repository not in known and not packages.names_repository(label.repository):
            cause = f"nothing sets up the repository @{label.repository}{did_you_mean(label.repository, known)}"
            yield Finding(
                "unknown-label",
                rule.build_path,
                _line(rule, item),
                cause,
                "Mend the label.",
                WARNING,
            )
    elif declared.exists(packages, label) is False:
        finding = _unknown(subject, rule, item, f"{user} lists {item}, which does not exist")
        # Some BUILD files there are for a downloaded repository, whose files the tree does not hold.
        if is_certain and not rule.label.package.startswith("third_party/"):
            yield finding
        elif (
            rule.build_path in subject.changed
        ):  # upstream leaves dead labels under conditions that are never met
            yield replace(finding, severity=WARNING)
    elif is_certain and not rule.label.repository:
        other = packages.rule(label)
        if (
            other
            and declared.is_plain(other.call)
            and not packages.is_visible(other, rule.label.package)
        ):
            cause = f"{user} lists {label}, which is not visible to its package"
            fix = f'Add "//{rule.label.package}:__pkg__" to its visibility in {other.build_path}.'
            yield Finding("not-visible", rule.build_path, _line(rule, item), cause, fix)


def _unknown(subject: Subject, rule: Rule, item: str, cause: str) -> Finding:
    label = rule.label.sibling(item)
    folder = subject.packages.folder(label.repository, label.package) or ""
    fix = "Mend the label."
    if elsewhere := [path for path in subject.changed if path.endswith(f"/{label.name}")]:
        fix = f"The file is {elsewhere[0]}. Put the rule in the BUILD file of its package."
    elif subject.packages.build_path(folder):
        cause += did_you_mean(
            label.name, [*subject.packages.rules(*label[1::-1]), *subject.tree.entries(folder)]
        )
    else:
        parent, name = posixpath.split(folder)
        cause += f": {folder} has no BUILD file{did_you_mean(name, subject.tree.entries(parent))}"
    return Finding("unknown-label", rule.build_path, _line(rule, item), cause, fix)
