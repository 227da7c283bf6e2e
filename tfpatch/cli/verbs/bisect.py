"""`tfpatch bisect`."""

import textwrap
from pathlib import Path

import click

from tfpatch.actions.bisect import Culprit, bisect_sets
from tfpatch.actions.set_choice import SetChoice
from tfpatch.cli import output
from tfpatch.cli.options import common, sets, trees
from tfpatch.cli.output import Json
from tfpatch.cli.verb import Verb


@click.command("bisect", cls=Verb)
@sets.choice
@trees.tree
@click.option(
    "--good",
    metavar="REV",
    required=True,
    help="A revision on which the sets pass `check`.",
)
@click.option("--bad", metavar="REV", required=True, help="A later one on which they fail.")
@common.as_json
def command(*, choice: SetChoice, tree: Path | None, good: str, bad: str, as_json: bool) -> None:
    """Find the upstream commit that broke a set.

    It reads git objects, so your checkout and `git bisect` are left alone.

    \b
    Example:
      tfpatch bisect ./my_op --good v2.15.1 --bad v2.16.1 --tree ~/tensorflow
    """
    culprit = bisect_sets(tree, choice, good=good, bad=bad, reporter=output.REPORTER)
    if as_json:
        output.print_json(_culprit_json(culprit))
    else:
        click.echo(f"The first commit that fails is {culprit.commit}\n  {culprit.subject}\n")
        click.echo(textwrap.indent(culprit.cause, "  "))


def _culprit_json(culprit: Culprit) -> Json:
    return {
        "commit": culprit.commit,
        "subject": culprit.subject,
        "cause": culprit.cause,
        "checked": culprit.checked,
    }
