"""`tfpatch import`."""

from pathlib import Path

import click

from tfpatch.actions.import_series import ImportedSet, import_series
from tfpatch.actions.wording import count
from tfpatch.cli import output
from tfpatch.cli.options import common, trees
from tfpatch.cli.output import Json
from tfpatch.cli.verb import Verb


@click.command("import", cls=Verb)
@click.argument("source")
@click.option(
    "--out",
    type=common.PATH,
    metavar="DIR",
    required=True,
    help="The folder of the new set.",
)
@click.option("--name", help="The set's name. Default: that of its folder.")
@click.option(
    "--base",
    metavar="REV",
    help="The revision that the patches were made on. A range or a recipe may tell it.",
)
@click.option(
    "--fuzz",
    type=click.IntRange(0, 3),
    help="Lines of context that may differ. Default: 2 for a recipe, as in conda, and else 0.",
)
@click.option(
    "--tensorflow",
    "releases",
    metavar="RANGE",
    help='The releases that it is for, such as "==2.16.*".',
)
@click.option(
    "--exclude",
    "excluded",
    multiple=True,
    metavar="PATH",
    help="With a range of commits: leave out this file, folder or pattern. Repeatable.",
)
@trees.tree_or_release
@common.as_json
def command(
    *,
    source: str,
    out: Path,
    name: str | None,
    base: str | None,
    fuzz: int | None,
    releases: str | None,
    excluded: tuple[str, ...],
    tree: Path | None,
    as_json: bool,
) -> None:
    """Make a set from a series of patches.

    SOURCE is a quilt series, a conda recipe, a folder of patches, a mailbox, or a
    range of commits.

    \b
    Examples:
      tfpatch import debian/patches --base v2.16.1 --out sets/debian
      tfpatch import feedstock/recipe/meta.yaml --out sets/conda
      tfpatch import v2.16.1..my-fork --exclude RELEASE.md --out sets/fork
    """
    imported = import_series(
        source,
        out=out,
        name=name,
        base=base,
        fuzz=fuzz,
        releases=releases,
        tree=tree,
        excluded=excluded,
        reporter=output.REPORTER,
    )
    if as_json:
        output.print_json(_imported_json(imported))
    else:
        patch_count = count(len(imported.patches), "patch", plural="patches")
        click.echo(f"Wrote {imported.name} to {imported.folder}: {patch_count}.")


def _imported_json(imported: ImportedSet) -> Json:
    return {
        "name": imported.name,
        "path": str(imported.folder.resolve()),
        "base": imported.base,
        "patches": imported.patches,
        "passed_over": imported.passed_over,
    }
