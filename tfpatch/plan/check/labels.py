"""Checks that the sources and deps which a Bazel rule lists exist, and that it may see them."""

import ast
import posixpath
from collections.abc import Iterator

from tfpatch.ground.system.errors import did_you_mean
from tfpatch.ground.text import syntax
from tfpatch.ground.text.starlark.labels import Label
from tfpatch.model.layout import declared, naming, places
from tfpatch.model.layout.packages import DEP_ATTRIBUTES, FILE_ATTRIBUTES, Rule
from tfpatch.plan.findings import Finding, Severity
from tfpatch.plan.subject import Subject

_MEND_THE_LABEL = "Mend the label."


def in_rule(subject: Subject, rule: Rule) -> Iterator[Finding]:
    """Find each source or dep of a rule that does not exist, or is not visible to it."""
    if rule.call.name is None:
        yield from _op_library_has_its_source(subject, rule)

    for attribute in (*FILE_ATTRIBUTES, *DEP_ATTRIBUTES):
        if attribute not in rule.call.attributes:
            continue
        certain = set(rule.build.certain_strings(rule.call.attributes[attribute]))
        for item in rule.build.strings(rule.call, attribute):
            is_certain = item in certain or attribute == "actual"  # an alias's is a bare string
            finding = _check_item(subject, rule, item, is_certain=is_certain)
            if finding:
                yield finding


def default_library_exists(subject: Subject, wrapper: Rule) -> Iterator[Finding]:
    """Find a wrapper rule with no deps whose name does not lead its macro to an op library."""
    library = places.default_op_library(wrapper)
    if declared.exists(subject.packages, library) is False:
        yield Finding(
            code="unknown-label",
            file=wrapper.build_path,
            line=wrapper.call.node.lineno,
            cause=f"with no deps, {wrapper.label.name} wraps {library}, which does not exist",
            fix="List the op's library under deps, or mend the rule's name.",
        )


def _op_library_has_its_source(subject: Subject, library: Rule) -> Iterator[Finding]:
    *_, source = library.file_items()  # the one that its macro adds comes last
    if subject.tree.read(f"{library.label.package}/{source}"):
        return
    group = naming.group_of_op_library(library.label.name)
    yield Finding(
        code="unknown-label",
        file=library.build_path,
        line=_line_of(library, group),
        cause=f"{naming.OP_LIB_NAMES} has {group}, and there is no such source file",
        fix="Mend the name.",
    )


def _check_item(subject: Subject, rule: Rule, item: str, *, is_certain: bool) -> Finding | None:
    """Check one label. `is_certain` says that the rule lists it in every configuration."""
    label = rule.label.sibling(item)
    if subject.packages.folder(label.repository, label.package) is None:
        return _check_repository(subject, rule, item)

    if declared.exists(subject.packages, label) is False:
        # Some BUILD files in third_party are for a download, whose files the tree does not hold.
        is_for_this_tree = not rule.label.package.startswith(f"{places.THIRD_PARTY}/")
        if is_certain and is_for_this_tree:
            return _unknown_label(subject, rule, item, Severity.ERROR)
        # Upstream leaves dead labels under conditions that are never met.
        if subject.is_changed(rule.build_path):
            return _unknown_label(subject, rule, item, Severity.WARNING)
        return None

    if is_certain and not rule.label.repository:
        return _check_visibility(subject, rule, item)
    return None


def _check_repository(subject: Subject, rule: Rule, item: str) -> Finding | None:
    """Check a label outside the tree. Only its repository's name can be judged."""
    if not subject.tree.read(places.TENSORFLOW_BZL):
        return None  # another project gets most of its repositories from macros that it downloads
    repository = rule.label.sibling(item).repository
    # Upstream's use of a repository shows that it exists. The change's own use shows nothing.
    known = {label.repository for label in subject.base_owners.known_labels}
    known.update(subject.packages.vendored)
    if repository in known or subject.packages.names_repository(repository):
        return None
    return Finding(
        code="unknown-label",
        file=rule.build_path,
        line=_line_of(rule, item),
        cause=f"nothing sets up the repository @{repository}{did_you_mean(repository, known)}",
        fix=_MEND_THE_LABEL,
        severity=Severity.WARNING,
    )


def _check_visibility(subject: Subject, rule: Rule, item: str) -> Finding | None:
    label = rule.label.sibling(item)
    dep = subject.packages.rule(label)
    if not dep or not declared.is_plain(dep.call):  # a macro may set the visibility itself
        return None
    if subject.packages.is_visible(dep, rule.label.package):
        return None
    return Finding(
        code="not-visible",
        file=rule.build_path,
        line=_line_of(rule, item),
        cause=f"{_title(rule)} lists {label}, which is not visible to its package",
        fix=f'Add "//{rule.label.package}:__pkg__" to its visibility in {dep.build_path}.',
    )


def _unknown_label(subject: Subject, rule: Rule, item: str, severity: Severity) -> Finding:
    label = rule.label.sibling(item)
    cause = f"{_title(rule)} lists {item}, which does not exist"
    namesakes = [path for path in subject.changed if path.endswith(f"/{label.name}")]
    if namesakes:
        fix = f"The file is {namesakes[0]}. Put the rule in the BUILD file of its package."
    else:
        cause += _hint(subject, label)
        fix = _MEND_THE_LABEL
    return Finding(
        code="unknown-label",
        file=rule.build_path,
        line=_line_of(rule, item),
        cause=cause,
        fix=fix,
        severity=severity,
    )


def _hint(subject: Subject, label: Label) -> str:
    """Return a clause that suggests another target, or else another package."""
    folder = subject.packages.folder(label.repository, label.package) or ""
    if subject.packages.build_path(folder):
        rules = subject.packages.rules(label.package, label.repository)
        return did_you_mean(label.name, [*rules, *subject.tree.entries(folder)])
    parent, name = posixpath.split(folder)
    return f": {folder} has no BUILD file{did_you_mean(name, subject.tree.entries(parent))}"


def _title(rule: Rule) -> str:
    return rule.call.name or rule.kind


def _line_of(rule: Rule, string: str) -> int:
    """Return the line of a string in a rule, or the rule's first line if a variable brings it."""
    for node in syntax.walk(rule.call.node):
        if isinstance(node, ast.Constant) and node.value == string:
            return node.lineno
    return rule.call.node.lineno
