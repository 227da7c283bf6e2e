"""A check's findings in their public form, and the words in which one is shown."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from tfpatch.actions.reporter import Reporter
from tfpatch.actions.results.findings import Finding, Severity
from tfpatch.actions.wording import count
from tfpatch.ground.system.errors import Problem, Refused

if TYPE_CHECKING:  # remembered findings are shown without loading the checks
    from tfpatch.plan.check.result import CheckResult


def in_order(result: "CheckResult") -> tuple[Finding, ...]:
    """List the findings, each with all that the result knows of it. Errors come first."""
    findings = []
    for finding, op_names in result.findings.items():
        source, source_line = result.own_place(finding) or (None, None)
        public_finding = Finding(
            code=finding.code,
            severity=Severity(finding.severity),
            file=finding.file,
            line=finding.line,
            cause=finding.cause,
            fix=finding.fix,
            source=source,
            source_line=source_line,
            ops=tuple(op_names),
            sets=tuple(result.sets.get(finding, ())),
        )
        findings.append(public_finding)
    return tuple(sorted(findings, key=_sort_key))


def _sort_key(finding: Finding) -> tuple[bool, str, int, str, str]:
    is_warning = finding.severity is Severity.WARNING
    return is_warning, finding.file, finding.line, finding.code, finding.cause


def path_to_edit(finding: Finding) -> str:
    """Name the file in which to mend a finding: a set's own, where the tree's is a copy of that."""
    path = Path(finding.source or finding.file)
    if path.is_absolute() and path.is_relative_to(Path.cwd()):
        return os.path.relpath(path)
    return str(path)


def line_to_edit(finding: Finding) -> int:
    """Give the line of a finding in the file that `path_to_edit` names."""
    return finding.source_line or finding.line


def describe(finding: Finding, *, label: Callable[[str], str] = str) -> str:
    """Word a finding as a compiler would, with its fix below. `label` styles the severity."""
    place = f"{path_to_edit(finding)}:{line_to_edit(finding)}"
    severity = label(f"{finding.severity}:")
    return f"{place}: {severity} {finding.cause} [{finding.code}]\n  {finding.fix}"


def stop_on_errors(findings: Iterable[Finding], *, consequence: str, reporter: Reporter) -> None:
    """Report each warning, and raise the errors as one refusal."""
    errors = []
    for finding in findings:
        if finding.severity is Severity.ERROR:
            errors.append(Problem(describe(finding), path=finding.file, line=finding.line))
        else:
            reporter.say(describe(finding, label=reporter.label))

    if errors:
        raise Refused(
            f"the check found {count(len(errors), 'error')}; {consequence}",
            problems=errors,
            hint="Mend them, list a code under `ignore` in the manifest, or pass --no-check.",
        )
