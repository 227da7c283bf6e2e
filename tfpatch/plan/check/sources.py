"""Checks that the right rule takes a source file, and that the headers which it includes exist.

That some rule builds it, and has its deps, are wiring rules.
"""

import posixpath
from collections.abc import Iterator

from tfpatch.ground.system.errors import did_you_mean
from tfpatch.model.layout import naming, places
from tfpatch.model.layout.packages import Rule
from tfpatch.model.ops import roles
from tfpatch.plan.findings import Finding, Severity
from tfpatch.plan.subject import Subject
from tfpatch.plan.wiring import building, dep_lists


def placement(subject: Subject, path: str) -> Iterator[Finding]:
    """Find a C++ source that a glob or a prefix takes by mistake, or misses by mistake."""
    if not roles.is_standard_source(path):
        return
    compilers = subject.compilers_of(path)

    if not building.is_ordinary_source(path):
        if any(map(_is_user_library, compilers)):
            yield _taken_by_user_glob(path)
    elif building.is_user_op_source(path) and not compilers:
        yield _hidden_from_user_glob(subject, path)
    else:
        for rule in compilers:
            yield from _taken_by_prefix(subject, path, rule)


def _is_user_library(rule: Rule) -> bool:
    return rule.label.name == naming.USER_OP_LIBRARY and rule.compiles


def _taken_by_user_glob(path: str) -> Finding:
    effect = "compiles it as ordinary code"
    return Finding(
        code="taken-by-user-glob",
        file=path,
        line=1,
        cause=f"the glob of {naming.USER_OP_LIBRARY} takes this file, and {effect}",
        fix=f"Move it to {places.KERNELS}.",
    )


def _hidden_from_user_glob(subject: Subject, path: str) -> Finding:
    package = subject.packages.label_of(path).package
    if any(map(_is_user_library, subject.packages.rules(package).values())):
        obstacle = "its subfolder"
        fix = f"Put it directly in {places.USER_OPS}."
    else:  # a glob never reaches into another package
        obstacle = f"{package}/BUILD"
        fix = "Remove that BUILD file."
    return Finding(
        code="user-op-hidden",
        file=path,
        line=1,
        cause=f"{obstacle} hides it from the glob of {naming.USER_OP_LIBRARY}",
        fix=fix,
    )


def _taken_by_prefix(subject: Subject, path: str, rule: Rule) -> Iterator[Finding]:
    """Find a file that a rule takes only because its name starts with another kernel's."""
    name = subject.packages.label_of(path).name
    prefix = rule.call.string("prefix")
    if not prefix or not name.startswith(prefix):
        return
    own_source = prefix + roles.SOURCE_ENDING
    if name == own_source:
        return

    cause = f"the prefix {prefix!r} of {rule.label} takes this file"
    if _is_linked_twice(subject, path, rule):
        cause += " too, so its kernels are registered twice"
        severity = Severity.ERROR
    elif subject.is_new(path) and not subject.is_new(f"{rule.label.package}/{own_source}"):
        severity = Severity.WARNING
    else:
        return
    yield Finding(
        code="taken-by-prefix",
        file=path,
        line=1,
        cause=cause,
        fix="Rename the file, or list that rule's srcs.",
        severity=severity,
    )


def _is_linked_twice(subject: Subject, path: str, rule: Rule) -> bool:
    """Return whether a file with registrations is linked through this rule and another one."""
    linked = []
    for compiler in subject.compilers_of(path):
        if subject.reaches(subject.kernel_roots(), [compiler.label], under=places.KERNELS):
            linked.append(compiler.label)
    return len(linked) > 1 and rule.label in linked and b"REGISTER_" in subject.read(path)


def includes_exist(subject: Subject, path: str) -> Iterator[Finding]:
    """Find a new include that the tree lacks: under tensorflow/, or of its forwarders to Eigen."""
    for include, line in dep_lists.new_includes(subject, path).items():
        if include.startswith(f"{places.EIGEN}/") and not subject.tree.read(include):
            yield Finding(
                code="unknown-include",
                file=path,
                line=line,
                cause=f"{include} is not in this tree",
                fix=f'Write `#include "{posixpath.relpath(include, places.EIGEN)}"`.',
                severity=Severity.WARNING,
            )
        if not include.startswith(f"{places.TOP}/") or subject.owners.header_path(include, path):
            continue
        folder, name = posixpath.split(include)
        hint = did_you_mean(name, subject.tree.entries(folder))
        yield Finding(
            code="unknown-include",
            file=path,
            line=line,
            cause=f"{include} is not in this tree{hint}",
            fix="Mend the path, unless it is generated.",
            severity=Severity.WARNING,
        )
