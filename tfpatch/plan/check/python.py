"""Checks an op's Python: that tests run, gradients have an op, and goldens show the arguments."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from tfpatch.model.layout import goldens
from tfpatch.model.ops import frameworks, roles
from tfpatch.plan import exports
from tfpatch.plan.check import native
from tfpatch.plan.exports import Exported
from tfpatch.plan.findings import Finding, Severity
from tfpatch.plan.subject import Subject


def test_runs(subject: Subject, path: str) -> Iterator[Finding]:
    """Find a test that is its rule's main file, and never starts a test runner."""
    rule = subject.packages.test_of(path)
    main = rule.call.string("main") if rule else None
    if main is not None and main != subject.packages.label_of(path).name:
        return
    is_for_pytest = frameworks.is_for_pytest(subject.read(path), is_adopted=False)
    may_have_a_runner = subject.module(path).runs_its_tests
    if is_for_pytest or not may_have_a_runner:
        runner = "sys.exit(pytest.main([__file__]))" if is_for_pytest else "test.main()"
        last_line = subject.read(path).rstrip().count(b"\n") + 1
        yield Finding(
            code="test-never-runs",
            file=path,
            line=last_line,
            cause="it never calls main(), so Bazel prints PASSED although no case ran",
            fix=f'End it with `if __name__ == "__main__":` and `{runner}`.',
            severity=Severity.WARNING if may_have_a_runner else Severity.ERROR,
        )


def ops_of_gradients_exist(subject: Subject, path: str) -> Iterator[Finding]:
    """Find a new gradient in this file for an op that nothing registers."""
    for op, function in subject.module(path).gradients.items():
        if op.encode() in subject.read_base(path):
            continue
        line = function.lineno
        for finding in native.op_exists(subject, op, path=path, line=line, user="a gradient"):
            # It may be meant for gradient_override_map, which takes any name.
            yield replace(finding, severity=Severity.WARNING)


def goldens_have_the_arguments(subject: Subject, names: Iterable[Exported]) -> Iterator[Finding]:
    """Find each name from a changed file whose entry in the API goldens has other arguments."""
    for path, export in names:
        if not export.signature or not subject.is_changed(path):
            continue
        if not exports.lists_namespace(subject.tree, export.api_version, export.namespace):
            continue  # that is reported first

        entry = goldens.entry(subject.tree, export)
        wanted = f'argspec: "{goldens.argspec(export.signature)}"'
        if not entry or not entry.startswith("argspec") or entry == wanted:
            continue

        severity = Severity.ERROR
        if roles.is_python(path):  # a decorator may change a function's arguments
            severity = Severity.WARNING
        yield Finding(
            code="golden-differs",
            file=path,
            line=export.line,
            cause=f"the arguments of tf.{export.name} are not those in {goldens.path_of(export)}",
            fix=f"Write {wanted} there.",
            severity=severity,
        )
