"""`tfpatch check`."""

from pathlib import Path

import click

from tfpatch.actions.check import fix_wiring, run_check
from tfpatch.actions.set_choice import SetChoice
from tfpatch.cli import output
from tfpatch.cli.options import common, sets, trees
from tfpatch.cli.verb import Verb
from tfpatch.cli.views import findings as findings_view
from tfpatch.ground.system.errors import ExitStatus


@click.command("check", cls=Verb)
@sets.choice_with_bare_patches
@click.option(
    "--op",
    "ops",
    metavar="NAME",
    multiple=True,
    help="Check this op as it stands. Repeatable.",
)
@trees.tree_or_release
@trees.rev
@click.option("--fix", is_flag=True, help="Add the wiring that an op in the tree lacks.")
@common.dry_run
@click.option(
    "--ignore",
    metavar="CODE",
    multiple=True,
    help="Leave out findings with this code. Repeatable.",
)
@click.option(
    "--format",
    "output_format",
    type=click.Choice(["text", "json", "github"], case_sensitive=False),
    default="text",
    help="github prints annotations for GitHub Actions.",
)
@common.as_json
def command(
    *,
    choice: SetChoice,
    ops: tuple[str, ...],
    tree: Path | None,
    rev: str | None,
    fix: bool,
    dry_run: bool,
    ignore: tuple[str, ...],
    output_format: str,
    as_json: bool,
) -> int:
    """Find wiring mistakes, with no Bazel or compiler.

    With no set and no --op, it takes the applied sets and any op in uncommitted changes.

    \b
    Examples:
      tfpatch check ./my_op --rev v2.8.4
      tfpatch check --op MatMul
      tfpatch check --op MyOp --fix
    """
    is_of_checkout = choice.is_empty and rev is None
    if fix and not is_of_checkout:
        raise click.UsageError("--fix is for ops in a checkout, so it takes no set and no --rev.")
    if dry_run and not fix:
        raise click.UsageError("--dry-run needs --fix.")

    if fix:
        # There is no set to read, but an option that is meant for one must be refused.
        choice.named_sets(output.REPORTER)
        report = fix_wiring(tree, ops=ops, ignore=ignore, dry_run=dry_run, reporter=output.REPORTER)
    else:
        report = run_check(tree, choice, ops=ops, ignore=ignore, rev=rev, reporter=output.REPORTER)

    if as_json or output_format == "json":
        output.print_json(findings_view.as_json(report))
    elif output_format == "github":
        findings_view.annotate(report)
    else:
        findings_view.show(report, dry_run=dry_run, may_suggest_fix=is_of_checkout and not fix)

    if report.has_errors:
        return ExitStatus.REFUSED
    return ExitStatus.SUCCESS
