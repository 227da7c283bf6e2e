"""Checking the tree as it is, or would be, with sets applied."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from packaging.version import Version

from tfpatch.model.layout import versions
from tfpatch.model.sets import locations
from tfpatch.model.sets.folder import MANIFEST
from tfpatch.model.sets.model import PatchSet
from tfpatch.model.tree import view
from tfpatch.model.tree.history import History
from tfpatch.model.tree.view import Tree
from tfpatch.plan.check import findings, run
from tfpatch.plan.check.findings import WARNING, WIRING, Finding
from tfpatch.plan.check.run import Result
from tfpatch.plan.check.subject import Subject
from tfpatch.plan.planning.planner import plan_as_far_as_possible
from tfpatch.plan.set_plan import SetPlan, combine

_OLDEST_KNOWN = Version("1.14")  # ops were wired in other ways before
_FOLLOW_FROM_A_MISFIT = (
    *WIRING,
    "unknown-module",
    "unknown-import",
    "library-not-built",
    "not-exported",
    "gradient-exclusions",
)
_MISFIT = re.compile(rf"([^:]*): (?:.*?\({re.escape(MANIFEST)}:(\d+)\))?")


def check_planned(sets: Sequence[PatchSet], base: Tree, history: History) -> Result:
    """A misfit is a finding too. What it kept wiring from adding is not reported."""
    plans, misfits = plan_as_far_as_possible(sets, base, history)
    changes = combine(plans)
    result = check_applied(
        Subject(view.after(base, changes), base, (c.path for c in changes)), sets, plans
    )
    if misfits:
        result.keep(lambda finding, _: finding.code not in _FOLLOW_FROM_A_MISFIT)
        result.add(_misfit(problem, {found.name: found for found in sets}) for problem in misfits)
    return result


def check_applied(
    subject: Subject,
    sets: Sequence[PatchSet],
    plans: Sequence[SetPlan],
    only_ops: Sequence[str] = (),
    as_gate: bool = False,
) -> Result:
    release = versions.release(subject.tree)
    ops = {
        found.name: [op.name for op in found.ops if op.serves(release)]
        + [kernel.op for kernel in found.xla_kernels if kernel.serves(release)]
        for found in sets
    }
    named = (op for names in ops.values() for op in names)
    result = (
        run.check_ops(subject, only_ops) if only_ops else run.check_changes(subject, named, as_gate)
    )
    if release < _OLDEST_KNOWN:
        result.findings = {
            replace(finding, severity=WARNING): ops for finding, ops in result.findings.items()
        }
    paths = {plan.name: {change.path for change in plan.changes} for plan in plans}
    for finding, concerned in result.findings.items():
        own = [
            name
            for name, files in paths.items()
            if finding.file in files and subject.is_new(finding.file)
        ]
        own = own or [name for name in ops if {*ops[name]} & {*concerned}][:1]
        result.sets[finding] = own or [
            name for name, files in paths.items() if finding.file in files
        ]
    silence(result, sets)
    result.sources = {
        file.file: str(locations.folder_of(found.source) / file.source)
        for found in sets
        for file in found.files
        if file.serves(release) and subject.tree.read(file.file) == file.contents
    }
    return result


def silence(result: Result, sets: Sequence[PatchSet]) -> None:
    for found in sets:
        findings.require_known(found.ignore, f"{found.name}: `ignore`")
    ignored = {(found.name, code) for found in sets for code in found.ignore}
    result.keep(
        lambda finding, _: (
            not any((name, finding.code) in ignored for name in result.sets.get(finding, ()))
        )
    )


def _misfit(problem: str, sets: Mapping[str, PatchSet]) -> Finding:
    match = _MISFIT.match(problem)
    assert match
    source = locations.folder_of(sets[match[1]].source)
    file = source / MANIFEST if MANIFEST in sets[match[1]].contents else source
    fix = (
        "Mend the set. If the entry is meant for other releases only, give it a `tensorflow` range."
    )
    return Finding("does-not-fit", str(file), int(match[2] or 1), problem, fix)
