"""The plan that adds the wiring which a hand-made op lacks."""

from packaging.specifiers import SpecifierSet

from tfpatch.model.layout import places, versions
from tfpatch.model.ops.anatomy import Anatomy
from tfpatch.model.sets.model import Op, PatchSet, XlaKernel
from tfpatch.plan.check.findings import WIRING
from tfpatch.plan.check.run import Result
from tfpatch.plan.draft import Draft
from tfpatch.plan.planning import planner
from tfpatch.plan.set_plan import SetPlan


def plan(result: Result) -> SetPlan:
    """Files that have a finding are wired as if they were new. That adds only what is missing."""
    subject = result.subject
    mendable = {finding: ops for finding, ops in result.findings.items() if finding.code in WIRING}
    ops = [op for op in result.ops if any(op.name in names for names in mendable.values())]
    adopted = set()
    for path in (path for op in ops for path in op.files):
        rule, module = (
            subject.packages.compiler_of(path),
            path.rpartition("/")[2].removesuffix(".py"),
        )
        names = (f"reach {rule.label}," if rule else "\0", f"imports {module},")
        if subject.is_new(path) or any(
            f.file == path or any(n in f.cause for n in names) for f in mendable
        ):
            adopted.add(path)
    kernels = (_xla_entry(op) for op in ops if op.xla_kernels)
    entries = tuple(_entry(op, _headers(result, op)) for op in ops)
    made_up = PatchSet(
        "fix", "0", "", SpecifierSet(), (), (), (), entries, tuple(kernels), (), "", {}
    )
    draft = Draft(made_up, subject.tree, adopted)
    planner.wire(draft, versions.release(subject.tree))
    if draft.misfits:
        problems = [misfit.removeprefix("fix: ") for misfit in draft.misfits]
        raise planner.DoesNotFit(
            "the wiring cannot be added; nothing was changed", problems=problems
        )
    return draft.plan()


def _xla_entry(op: Anatomy) -> XlaKernel:
    tests = tuple(path for path in op.tests if path.endswith("_xla_test.py"))
    return XlaKernel(
        op.name,
        (*op.xla_kernels,),
        tests,
        {},
        origin=f"op {op.name}",
        line=0,
        tensorflow=SpecifierSet(),
    )


def _headers(result: Result, op: Anatomy) -> list[str]:
    """The files that go with a kernel's own, and register nothing."""
    stems = [path.removesuffix(".cc") for path in op.kernels]
    beside = (stem + ending for stem in stems for ending in (".h", ".cu.cc", "_gpu.cu.cc"))
    return list(filter(result.subject.tree.read, beside))


def _entry(op: Anatomy, headers: list[str]) -> Op:
    module = next(iter(op.wrappers), None)
    wrapper = "none" if module is None else "user" if module == places.USER_OPS_PY else "standard"
    return Op(
        name=op.name,
        kind="user" if op.path.startswith(places.USER_OPS) else "standard",
        wrapper=wrapper,
        definition=op.path,
        kernels=tuple(path for path in (*op.kernels, *headers) if path != op.path),
        module=module if wrapper == "standard" else None,
        user_wrapper=None,
        gradient=next(iter(op.gradients), None),
        tests=tuple(path for path in op.tests if not path.endswith("_xla_test.py")),
        deps={},
        unused_inputs=None,
        unused_outputs=None,
        origin=f"op {op.name}",
        line=0,
        tensorflow=SpecifierSet(),
    )
