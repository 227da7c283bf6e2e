"""`tfpatch revert`."""

from pathlib import Path

import click

from tfpatch.actions.revert import revert_sets
from tfpatch.actions.set_choice import SetChoice
from tfpatch.cli import output
from tfpatch.cli.options import common, sets, trees
from tfpatch.cli.verb import Verb
from tfpatch.cli.views import changes as changes_view


@click.command("revert", cls=Verb)
@sets.choice_without_names
@trees.tree_or_release
@common.dry_run
@click.option(
    "--forget",
    is_flag=True,
    help="Leave every file as it is, and drop the record of all sets.",
)
@common.as_json
def command(
    *, choice: SetChoice, tree: Path | None, dry_run: bool, forget: bool, as_json: bool
) -> None:
    """Undo sets, or all of them. Your own edits stay.

    \b
    Examples:
      tfpatch revert
      tfpatch revert user_ops
    """
    reversal = revert_sets(tree, choice, dry_run=dry_run, forget=forget, reporter=output.REPORTER)
    if as_json:
        output.print_json(changes_view.as_json(reversal.changes))
    elif reversal.had_sets:
        changes_view.show(reversal.changes)
    else:
        click.echo("No sets are applied.")
