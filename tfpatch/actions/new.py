"""Writing a working set for a new op."""

from dataclasses import dataclass, replace
from pathlib import Path

from tfpatch.actions.reporter import Reporter
from tfpatch.effects.authoring import set_folder
from tfpatch.effects.authoring.new import write
from tfpatch.effects.authoring.new.design import design_op
from tfpatch.effects.checkout import access
from tfpatch.ground.system.errors import BadInput, Problem, Refused
from tfpatch.model.layout.root import find_root
from tfpatch.model.sets.model import OpKind, PatchSet, WrapperKind
from tfpatch.model.tree.history import History
from tfpatch.model.tree.revision import RevisionTree
from tfpatch.plan.check.sets import check_planned
from tfpatch.plan.findings import Finding


@dataclass(frozen=True, kw_only=True)
class OpRequest:
    """The op that a user asks for."""

    name: str
    kind: str = OpKind.STANDARD  # where the C++ goes
    wrapper: str | None = None  # where the Python goes. The default is as `kind`
    # These three are written as in REGISTER_OP, such as "x: T".
    inputs: tuple[str, ...] = ()
    outputs: tuple[str, ...] = ()
    attrs: tuple[str, ...] = ()
    xla: bool = False
    gradient: bool = False


@dataclass(frozen=True, kw_only=True)
class NewOp:
    """An op that was written to a set."""

    op: str
    set_name: str
    folder: Path
    files: list[str]  # those that were written, from the set's folder


def write_new_op(
    request: OpRequest,
    *,
    out: Path,
    tree: Path | None = None,
    rev: str | None = None,
    reporter: Reporter,
) -> NewOp:
    """Write the op into a new set at `out`, or into the set that is there.

    Where there is a tree to ask, an op that would clash with one of TensorFlow's is refused.
    """
    op = design_op(
        request.name,
        kind=OpKind(request.kind),
        wrapper=WrapperKind(request.wrapper or request.kind),
        inputs=request.inputs,
        outputs=request.outputs,
        attributes=request.attrs,
        has_xla=request.xla,
        has_gradient=request.gradient,
    )
    old_set = write.existing_set(out)
    new_set = write.with_op(old_set, op, out)

    root = _find_optional_tree(tree, rev, reporter)
    if root:
        # Only the new op is checked. A mistake in the rest of the set is no reason to refuse it.
        op_alone = write.with_op(None, op, out)
        errors = _errors_on_tree(op_alone, root, rev, reporter)
        if errors:
            raise Refused(
                f"{request.name} does not fit this TensorFlow; nothing was written",
                problems=_reasons(errors),
                hint="Choose another name.",
            )

    if old_set:
        files = set_folder.update(out, old=old_set.contents, new=new_set.contents)
    else:
        set_folder.create(out, new_set.contents)
        files = sorted(new_set.contents)
    return NewOp(op=request.name, set_name=new_set.name, folder=out, files=files)


def _find_optional_tree(tree: Path | None, rev: str | None, reporter: Reporter) -> Path | None:
    """Find TensorFlow. Writing an op needs none, unless the user has named a tree or a revision."""
    try:
        return find_root(tree, or_repository=rev is not None)
    except BadInput:
        if tree or rev:
            raise
        reporter.note("with no --tree, whether TensorFlow already has this name is not checked")
        return None


def _errors_on_tree(
    patch_set: PatchSet, root: Path, rev: str | None, reporter: Reporter
) -> list[Finding]:
    with History(root) as history:
        if rev:
            with RevisionTree(root, rev) as revision:
                return check_planned([patch_set], revision, history).errors
        with access.opened(root, reporter.note) as checkout:
            return check_planned([patch_set], checkout.disk, history).errors


def _reasons(errors: list[Finding]) -> list[Problem]:
    """Say why the op does not fit. Where its name is taken, the other errors follow from that."""
    clashes = [error for error in errors if error.code.endswith("-twice")]
    reasons = []
    for error in clashes or errors:
        if error.problem:
            # The set has not been written, so its name would tell the user nothing.
            reasons.append(replace(error.problem, set_name=None))
        else:
            reasons.append(Problem(error.cause))
    return reasons
