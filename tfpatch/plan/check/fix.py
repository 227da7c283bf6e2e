"""Plans `check --fix`: the wiring that ops in a tree lack.

It makes up the set that would have added those ops, and satisfies the wiring rules for that set.
The rules add only what is missing.
"""

from collections.abc import Sequence
from dataclasses import replace

from tfpatch.model.layout import places, versions
from tfpatch.model.ops import roles
from tfpatch.model.ops.anatomy import Anatomy
from tfpatch.model.sets.model import Op, OpKind, PatchSet, WrapperKind, XlaKernel
from tfpatch.plan.check import codes
from tfpatch.plan.check.result import CheckResult
from tfpatch.plan.draft import Draft
from tfpatch.plan.findings import Finding
from tfpatch.plan.planning import planner
from tfpatch.plan.set_plan import SetPlan
from tfpatch.plan.subject import Subject


def can_mend(result: CheckResult, finding: Finding) -> bool:
    """Return whether `plan` would try to mend a finding. It must concern an op."""
    return finding.code in codes.fixable() and bool(result.findings[finding])


def plan(result: CheckResult) -> SetPlan:
    """Return the edits that mend the result's findings about wiring, or raise DoesNotFit."""
    subject = result.subject
    fixable_codes = codes.fixable()
    findings = [finding for finding in result.findings if finding.code in fixable_codes]

    names = set()
    for finding in findings:
        names.update(result.findings[finding])
    ops = [op for op in result.ops if op.name in names]

    # Wiring leaves alone what the tree already built, so the files at fault must count as new.
    rewired: set[str] = set()
    for op in ops:
        rewired.update(path for path in op.files if _is_at_fault(subject, path, findings))

    made_up_set = PatchSet(
        name="fix",
        ops=tuple(map(_op_entry, ops)),
        xla_kernels=tuple(_xla_entry(op) for op in ops if op.xla_kernels),
    )
    draft = Draft(made_up_set, subject.tree, rewired=rewired)
    planner.wire(draft, versions.release(subject.tree))
    if draft.problems:
        problems = [replace(problem, set_name=None) for problem in dict.fromkeys(draft.problems)]
        message = "the wiring cannot be added; nothing was changed"
        raise planner.DoesNotFit(message, problems=problems)
    return draft.plan()


def _is_at_fault(subject: Subject, path: str, findings: Sequence[Finding]) -> bool:
    """Return whether a file is new, has a finding, or is one that is not linked or imported."""
    if subject.is_new(path):
        return True
    rule = subject.packages.compiler_of(path)
    for finding in findings:
        if path in (finding.file, finding.unimported):
            return True
        if rule and finding.unlinked == rule.label:
            return True
    return False


def _op_entry(op: Anatomy) -> Op:
    """Describe an op as a manifest would, naming every file."""
    kind = OpKind.STANDARD
    if op.path.startswith(places.USER_OPS):
        kind = OpKind.USER

    module = None
    if not op.wrappers:
        wrapper = WrapperKind.NONE
    elif op.wrappers[0] == places.USER_OPS_PY:
        wrapper = WrapperKind.USER
    else:
        wrapper = WrapperKind.STANDARD
        module = op.wrappers[0]

    kernel_files = [*op.kernels, *op.kernel_companions]
    return Op(
        origin=f"op {op.name}",
        name=op.name,
        kind=kind,
        wrapper=wrapper,
        definition=op.path,
        kernels=tuple(path for path in kernel_files if path != op.path),
        module=module,
        gradient=next(iter(op.gradients), None),
        tests=tuple(path for path in op.tests if not roles.is_xla_test(path)),
    )


def _xla_entry(op: Anatomy) -> XlaKernel:
    return XlaKernel(
        origin=f"op {op.name}",
        op=op.name,
        kernels=tuple(op.xla_kernels),
        tests=tuple(filter(roles.is_xla_test, op.tests)),
    )
