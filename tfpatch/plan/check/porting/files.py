"""Chooses the porting checks that suit a file."""

from collections.abc import Iterator
from dataclasses import replace

from tfpatch.ground.text import python2, syntax
from tfpatch.model.layout import python_code
from tfpatch.model.ops import roles
from tfpatch.plan.check.porting import (
    cpp_names,
    cpp_spellings,
    guards,
    old_python,
    old_tensorflow,
    python_names,
)
from tfpatch.plan.findings import Finding, Severity
from tfpatch.plan.subject import Subject


def check(subject: Subject, path: str) -> Iterator[Finding]:
    """Find what a new or changed file needs in vain."""
    if roles.is_cpp(path):
        yield from cpp_spellings.broken(subject, path)
        if subject.is_new(path) and not roles.is_gpu_code(path) and not roles.is_test_code(path):
            yield from cpp_names.unknown(subject, path)
    elif roles.is_python(path) and subject.is_new(path):
        yield from _outdated_python(subject, path)
        yield from python_names.unknown(subject, path)


def _outdated_python(subject: Subject, path: str) -> Iterator[Finding]:
    """Find what a module takes over from Python 2 or TensorFlow 1.

    It is examined as it will be once it is respelt, so that one check names every edit.
    """
    translation = python2.translate(subject.read(path))
    yield from old_python.syntax_errors(translation, path)
    if not syntax.parses(translation.data):
        return

    module = python_code.module(translation.data)
    findings = [*old_python.names(module, path), *old_tensorflow.uses(subject, module, path)]
    guarded_lines = guards.guarded_lines(module) if findings else set()
    for finding in findings:
        if finding.line not in guarded_lines:
            yield replace(finding, severity=Severity.WARNING)  # its line may never run
