"""A target, an attribute or a dep that a BUILD file gives twice. Bazel refuses each of them."""

import ast
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from tfpatch.ground.text import syntax
from tfpatch.ground.text.starlark.labels import Label
from tfpatch.model.layout import declared, macro_deps
from tfpatch.model.layout.packages import Rule
from tfpatch.plan.findings import Finding, Severity
from tfpatch.plan.subject import Subject

_CODE = "duplicate"
# These kinds hand their deps to Bazel as they are. The macros for Python tests drop a repeated one.
_KEEPS_REPEATS = re.compile(r".*_library|(tf_)?cc_(binary|test)|tf_gen_op_libs")


def in_build_file(subject: Subject, path: str) -> Iterator[Finding]:
    """Check every call of a BUILD file."""
    build = subject.packages.build_file(path)
    file_label = subject.packages.label_of(path)
    # The file's calls are read one by one, since `Packages` keeps only the last of each name.
    earlier_by_name: dict[str, list[Rule]] = defaultdict(list)
    for call in build.calls:
        label = file_label._replace(name=call.name or call.kind)
        rule = Rule(label=label, call=call, build=build, build_path=path)
        yield from _repeated_attributes(rule)
        if _KEEPS_REPEATS.fullmatch(call.kind):
            yield from _repeated_deps(subject, rule)
        if call.name:
            yield from _repeated_target(rule, earlier_by_name[call.name])
            earlier_by_name[call.name].append(rule)


def _repeated_attributes(rule: Rule) -> Iterator[Finding]:
    keywords = rule.call.node.keywords
    if len(keywords) == len(rule.call.attributes):
        return
    for attribute, count in Counter(keyword.arg for keyword in keywords).items():
        if attribute and count > 1:
            yield Finding(
                code=_CODE,
                file=rule.build_path,
                line=rule.call.node.lineno,
                cause=f"{attribute} in {rule.label.name} is given twice",
                fix="Remove one.",
            )


def _repeated_target(rule: Rule, namesakes: Sequence[Rule]) -> Iterator[Finding]:
    """Report a rule that declares the same target as an earlier call of its name.

    Two macros may share a name, since each can add a suffix of its own.
    """
    if any(_certainly_clash(rule, other) for other in namesakes):
        severity = Severity.ERROR
    elif any(_may_clash(rule, other) for other in namesakes):
        severity = Severity.WARNING
    else:
        return
    yield Finding(
        code=_CODE,
        file=rule.build_path,
        line=rule.call.node.lineno,
        cause=f"the target {rule.label.name} is given twice",
        fix="Remove or rename one.",
        severity=severity,
    )


def _certainly_clash(rule: Rule, other: Rule) -> bool:
    if declared.is_plain(rule.call) and declared.is_plain(other.call):
        return True
    # A macro for several targets, such as tf_cc_tests, may not use its name at all.
    return rule.kind == other.kind and not rule.kind.endswith("s")


def _may_clash(rule: Rule, other: Rule) -> bool:
    one_is_plain = declared.is_plain(rule.call) or declared.is_plain(other.call)
    return one_is_plain and rule.declares_its_name and other.declares_its_name


def _repeated_deps(subject: Subject, rule: Rule) -> Iterator[Finding]:
    """Report the deps that a rule lists twice, or that its macro adds too."""
    written = rule.call.attributes.get("deps")
    if written is None:
        return
    macro = _macro_deps(subject, rule)
    if macro.drops_repeats:
        return

    certain = list(rule.build.certain_strings(written))
    spellings: dict[Label, str] = {}
    for item in certain:
        label = rule.label.sibling(item)
        if spellings.get(label) == item:
            yield _repeated_dep(rule, item)
        elif label in spellings:
            yield _repeated_dep(rule, item, how=f", once as {spellings[label]}")
        elif label in macro.added:
            yield _repeated_dep(rule, item, how=f", since {rule.kind} adds it")
        spellings[label] = item

    # A repeat under a condition may never be met, so it is reported only in a changed file.
    if subject.is_changed(rule.build_path) and not isinstance(written, ast.List):
        for item in Counter(_items_of_all_lists(rule, written)) - Counter(certain):
            if rule.label.sibling(item) in spellings:
                finding = _repeated_dep(rule, item, how=" where its condition is met")
                yield replace(finding, severity=Severity.WARNING)


def _macro_deps(subject: Subject, rule: Rule) -> macro_deps.MacroDeps:
    """Return what a rule's macro does with its deps. A file's rules use only a few macros."""
    key = (_macro_deps, rule.build_path, rule.kind)
    if key not in subject.memo:
        subject.memo[key] = macro_deps.of_rule(subject.packages, rule)
    macro: macro_deps.MacroDeps = subject.memo[key]
    return macro


def _items_of_all_lists(rule: Rule, expression: ast.expr) -> list[str]:
    """Return the strings of every list in an expression, those under a condition too."""
    items: list[str] = []
    for node in syntax.walk(expression):
        if isinstance(node, ast.List):
            items += rule.build.certain_strings(node)
    return items


def _repeated_dep(rule: Rule, item: str, *, how: str = "") -> Finding:
    """Make the finding for a dep, at the last line of `deps` that spells it."""
    written = rule.call.attributes["deps"]
    line = written.lineno
    for node in syntax.walk(written):
        if isinstance(node, ast.Constant) and syntax.string_of(node) == item:
            line = max(line, node.lineno)
    return Finding(
        code=_CODE,
        file=rule.build_path,
        line=line,
        cause=f"{item} in {rule.label.name} is given twice{how}",
        fix="Remove it.",
    )
