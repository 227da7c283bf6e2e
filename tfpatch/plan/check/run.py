"""Checks ops as they stand, or the changes that were made to a tree."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from tfpatch.ground.system import progress
from tfpatch.ground.system.errors import Refused, did_you_mean
from tfpatch.model.layout import cpp, places, versions
from tfpatch.model.ops import roles
from tfpatch.plan.check import codes
from tfpatch.plan.check.checker import Checker
from tfpatch.plan.check.result import CheckResult
from tfpatch.plan.findings import Finding
from tfpatch.plan.subject import Subject

# The codes that checking one rule gives, and checking its whole file does not.
_CODES_OF_ONE_RULE = ("unknown-label", "not-visible", "not-loaded", "wrong-attribute")
_CERTAIN_IN_ANY_PROJECT = ("syntax", "joined-strings", "duplicate")


@progress.step("checking the ops")
def check_ops(subject: Subject, names: Iterable[str]) -> CheckResult:
    """Check ops as they stand, however they got there. Raises Refused for an unknown one."""
    checker = Checker(subject)
    for name in dict.fromkeys(names):
        # This refuses another project, whose ops are wired in other ways.
        versions.release(subject.tree)
        if not checker.check_op(name):
            others = [other for other in subject.index.op_names if other != name]
            hint = did_you_mean(name, others)
            raise Refused(f"nothing in this tree registers the op {name}{hint}")
    return checker.result


@progress.step("checking the changes")
def check_changes(
    subject: Subject, *, named_ops: Iterable[str] = (), as_gate: bool = False
) -> CheckResult:
    """Check what the changes bring in. A finding that the base has too is left out.

    `named_ops` are checked beside those that the changes touch. `as_gate` is for the check before
    another verb: if there is no op, it skips the files that could only give warnings.
    """
    is_new_by_op = dict.fromkeys(named_ops, False) | _touched_ops(subject)
    is_quick = as_gate and not is_new_by_op

    checker = Checker(subject)
    for name in sorted(is_new_by_op):
        checker.check_op(name, is_new=is_new_by_op[name])
    if is_quick:
        checker.check_files(list(filter(_is_always_built, subject.changed)))
    else:
        checker.check_files(subject.changed)
    if not is_quick or _may_add_names(subject):
        checker.check_added_names()
    checker.check_gains_and_losses()
    if not as_gate:  # it reads hundreds of headers, and its only errors restate syntax errors
        checker.check_porting()

    result = checker.result
    old_ops = {name for name, is_new in is_new_by_op.items() if not is_new}
    _drop_what_the_base_has(result, old_ops)
    # Ordinary patches bring scripts, templates and files that are built in other ways.
    if not is_new_by_op:
        result.soften(unless=_is_certain_without_ops)
    return result


@progress.step("checking the changes")
def check_build_files(subject: Subject) -> CheckResult:
    """Check the changes to a tree that is not TensorFlow's. Only Bazel's own rules hold there."""
    checker = Checker(subject)
    checker.check_files(list(filter(roles.is_build_file, subject.changed)))
    result = checker.result
    result.files = subject.changed  # the others were seen to fit
    _drop_what_the_base_has(result, old_ops=set())
    # That project's macros may declare targets in ways that tfpatch has never seen.
    result.soften(unless=lambda finding: finding.code in _CERTAIN_IN_ANY_PROJECT)
    return result


def _is_always_built(path: str) -> bool:
    """Return whether Bazel reads a file just because it is there, so that its mistakes count."""
    return roles.is_build_file(path) or path.startswith(places.USER_OPS)


def _is_certain_without_ops(finding: Finding) -> bool:
    return _is_always_built(finding.file) or finding.code in codes.SELF_CONTAINED


def _may_add_names(subject: Subject) -> bool:
    """Return whether some module has a new call of tf_export. That is known without parsing it."""
    for path in filter(roles.is_python, subject.changed):
        if _export_calls(subject.read(path)) - _export_calls(subject.read_base(path)):
            return True
    return False


def _export_calls(data: bytes) -> Counter[bytes]:
    """Count a module's decorators that export. Each reaches up to the definition below it."""
    pattern = rb"^@[\w.]*tf_export\(.*?^(?=def|class)"
    return Counter(re.findall(pattern, data, re.MULTILINE | re.DOTALL))


def _touched_ops(subject: Subject) -> dict[str, bool]:
    """Return the ops that the changes add or alter, and whether each is new."""
    is_new_by_op: dict[str, bool] = {}
    for path in subject.differing:
        op_of_api_def = roles.op_of_api_def(path)
        if op_of_api_def:
            is_new_by_op.setdefault(op_of_api_def, False)
        if not roles.is_cpp_source(path) or roles.is_test_code(path):
            continue

        old_data = subject.read_base(path)
        new_data = subject.read(path)
        if not cpp.may_register(old_data) and not cpp.may_register(new_data):
            continue
        old = cpp.code(old_data)
        new = cpp.code(new_data)

        old_names = {op.name for op in old.ops}
        for op in new.ops:
            if op not in old.ops:
                is_new_by_op[op.name] = op.name not in old_names
        for kernel in set(new.kernels).symmetric_difference(old.kernels):
            is_new_by_op.setdefault(kernel.op, False)
    return is_new_by_op


class _Gist(NamedTuple):
    """What makes two findings the same mistake, although an edit has moved its line."""

    code: str
    file: str
    cause: str


def _gist(finding: Finding) -> _Gist:
    return _Gist(code=finding.code, file=finding.file, cause=finding.cause)


def _drop_what_the_base_has(result: CheckResult, old_ops: set[str]) -> None:
    """Check the base in just the places that have a finding, and drop those that it has too."""
    if not result.findings:
        return
    subject = result.subject
    base = Subject(subject.base, subject.base, paths=())
    checker = Checker(base)

    concerned_ops = set()
    for ops in result.findings.values():
        concerned_ops.update(ops)
    for name in concerned_ops & old_ops:
        if base.index.definitions(name):
            checker.check_op(name)

    for finding in result.findings:
        if subject.is_new(finding.file):
            continue
        checker.result.add(checker.in_file(finding.file))
        if finding.code in _CODES_OF_ONE_RULE:
            checker.result.add(checker.in_same_rule(finding, other=subject))

    earlier = set(map(_gist, checker.result.findings))
    result.keep(lambda finding, _: _gist(finding) not in earlier)
