from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from tfpatch.actions import check_checkout
from tfpatch.cli import findings, options, output
from tfpatch.cli.headings import Verb
from tfpatch.effects.checkout import access, journal, state, transition
from tfpatch.effects.checkout.state import Checkout
from tfpatch.model.layout.root import find_root
from tfpatch.model.sets import library, locations
from tfpatch.model.sets.model import PatchSet
from tfpatch.model.tree.history import History
from tfpatch.model.tree.revision import RevisionTree
from tfpatch.model.tree.view import Tree
from tfpatch.plan.check import fix, run
from tfpatch.plan.check.findings import require_known
from tfpatch.plan.check.run import Result
from tfpatch.plan.check.sets import check_planned
from tfpatch.plan.check.subject import Subject


@click.command("check", cls=Verb)
@options.sets
@click.option(
    "--op", "ops", metavar="NAME", multiple=True, help="Check this op as it stands. Repeatable."
)
@options.mode
@options.patches
@options.tree
@options.rev
@options.bare
@click.option("--fix", "mend", is_flag=True, help="Add the wiring that an op in the tree lacks.")
@options.dry_run
@click.option(
    "--ignore", metavar="CODE", multiple=True, help="Leave out findings with this code. Repeatable."
)
@click.option(
    "--format",
    "form",
    type=click.Choice(["text", "json", "github"], case_sensitive=False),
    default="text",
    help="github prints annotations for GitHub Actions.",
)
@options.as_json
def command(
    words: tuple[str, ...],
    ops: tuple[str, ...],
    modes: tuple[str, ...],
    patches: Path | None,
    tree: Path | None,
    rev: str | None,
    mend: bool,
    dry_run: bool,
    ignore: tuple[str, ...],
    form: str,
    as_json: bool,
    **for_bare: Any,
) -> int:
    """Find wiring mistakes, with no Bazel or compiler.

    With no set and no --op, it takes the applied sets and any op in uncommitted changes.

    \b
    Examples:
      tfpatch check ./my_op --rev v2.8.4
      tfpatch check --op MatMul
      tfpatch check --op MyOp --fix
    """
    if mend and (words or modes or rev):
        raise click.UsageError("--fix is for ops in a checkout, so it takes no set and no --rev.")
    if dry_run and not mend:
        raise click.UsageError("--dry-run needs --fix.")
    if rev and not (words or modes or ops):
        raise click.UsageError("With --rev, name a set or give --op.")
    require_known(ignore, "--ignore")
    sets = library.resolve(words, modes, locations.choose_library(patches), **for_bare)
    root = find_root(tree, or_repository=rev is not None)
    fixes: list[dict[str, str]] = []
    if rev is not None:
        result = _against(RevisionTree(root, rev), root, sets, ops)
    else:
        with access.opened(root, output.note) as checkout:
            result = (
                _against(transition.base(checkout), root, sets, ops)
                if sets
                else _as_it_stands(checkout, ops)
            )
            if mend:
                result.keep(lambda finding, _: finding.code not in ignore)
                plan = fix.plan(result)
                fixes = [{"path": step.path, "edit": step.summary} for step in plan.steps]
                if plan.changes and not dry_run:
                    journal.commit(checkout, plan.changes)
                    result = _as_it_stands(state.load(root, checkout.state_folder), ops)
    result.keep(lambda finding, _: finding.code not in ignore)
    if as_json or form == "json":
        output.document({**findings.as_document(result), "fixes": fixes})
    elif form == "github":
        findings.annotate(result)
    else:
        output.table(
            [("would fix" if dry_run else "fixed", row["path"], row["edit"]) for row in fixes]
        )
        findings.show(result, can_fix=not (sets or rev or mend))
    return 1 if result.errors else 0


def _against(base: Tree, root: Path, sets: Sequence[PatchSet], ops: Sequence[str]) -> Result:
    if not sets:
        return run.check_ops(Subject(base, base, ()), ops)
    result = check_planned(sets, base, History(root))
    more = run.check_ops(
        result.subject, (op for op in ops if all(op != other.name for other in result.ops))
    )
    result.findings |= more.findings
    result.ops += more.ops
    return result


def _as_it_stands(checkout: Checkout, ops: Sequence[str]) -> Result:
    subject = check_checkout.with_uncommitted(checkout)
    return check_checkout.check_subject(subject, checkout.sets, ops)
