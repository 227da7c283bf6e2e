import textwrap
from dataclasses import asdict
from pathlib import Path

import click

from tfpatch.actions.matrix import bisect
from tfpatch.cli import options, output
from tfpatch.cli.headings import Verb
from tfpatch.model.layout.root import find_root
from tfpatch.model.sets import library, locations


@click.command("bisect", cls=Verb)
@options.sets
@options.mode
@options.patches
@options.tree_only
@click.option(
    "--good", metavar="REV", required=True, help="A revision on which the sets pass `check`."
)
@click.option("--bad", metavar="REV", required=True, help="A later one on which they fail.")
@options.as_json
def command(
    words: tuple[str, ...],
    modes: tuple[str, ...],
    patches: Path | None,
    tree: Path | None,
    good: str,
    bad: str,
    as_json: bool,
) -> None:
    """Find the upstream commit that broke a set.

    It reads git objects, so your checkout and `git bisect` are left alone.

    \b
    Example:
      tfpatch bisect ./my_op --good v2.15.1 --bad v2.16.1 --tree ~/tensorflow
    """
    if not words and not modes:
        raise click.UsageError("Name a set, or give --mode.")
    sets = library.resolve(words, modes, locations.choose_library(patches))
    culprit = bisect.find(sets, find_root(tree, or_repository=True), good, bad, output.say)
    if as_json:
        output.document(asdict(culprit))
    else:
        click.echo(f"The first commit that fails is {culprit.commit}\n  {culprit.subject}\n")
        click.echo(textwrap.indent(culprit.cause, "  "))
