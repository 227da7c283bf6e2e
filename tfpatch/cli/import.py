import contextlib
from pathlib import Path

import click

from tfpatch.cli import options, output
from tfpatch.cli.headings import Verb
from tfpatch.effects.authoring import importing, set_files
from tfpatch.ground.system.errors import BadInput
from tfpatch.model.layout.root import find_root
from tfpatch.model.sets import bare, whole
from tfpatch.model.tree.history import History


@click.command("import", cls=Verb)
@click.argument("source")
@click.option(
    "--out", type=options.PATH, metavar="DIR", required=True, help="The folder of the new set."
)
@click.option("--name", help="The set's name. Default: that of its folder.")
@click.option(
    "--base",
    metavar="REV",
    help="The revision that the patches were made on. A range of commits tells it.",
)
@click.option(
    "--tensorflow",
    "releases",
    metavar="RANGE",
    help='The releases that it is for, such as "==2.16.*".',
)
@options.tree
@options.as_json
def command(
    source: str,
    out: Path,
    name: str | None,
    base: str | None,
    releases: str | None,
    tree: Path | None,
    as_json: bool,
) -> None:
    """Make a set from a series of patches.

    SOURCE is a quilt series, a folder of patches, a mailbox, or a range of commits.

    \b
    Examples:
      tfpatch import debian/patches --base v2.16.1 --out sets/debian
      tfpatch import v2.16.1..my-fork --tree ~/tensorflow --out sets/fork
    """
    if Path(source).exists():
        series = importing.from_path(Path(source))
        if Path(source).is_dir() and not (Path(source) / bare.SERIES).exists():
            output.note(
                "the folder has no series file, so the patches are in the order of their names"
            )
        with contextlib.suppress(BadInput):  # importing needs no tree
            if base and not History(root := find_root(tree, or_repository=tree is not None)).tree(
                base
            ):
                output.note(
                    f"{root} has no revision {base}, so hunks are placed there by their context"
                )
    elif ".." in source and not source.startswith("."):
        series = importing.from_commits(find_root(tree, or_repository=True), source)
        base = base or series.base
    else:
        raise BadInput(f"{source} is neither a path nor a range of commits such as v2.16.1..HEAD")
    found = importing.as_set(
        series.patches, name or bare.safe_name(out.resolve().name), base, releases, out
    )
    set_files.create(out, found.contents)
    for passed_over, reason in series.passed_over.items():
        output.note(f"passed over {passed_over}: {reason}")
    for note in whole.notes(found):
        output.note(note)
    if not base:
        output.note(
            "with no --base, hunks are placed by their context wherever the old file cannot be found"
        )
    if as_json:
        output.document(
            {
                "name": found.name,
                "path": str(out.resolve()),
                "base": base,
                "patches": [patch.source for patch in found.patches],
                "passed_over": series.passed_over,
            }
        )
    else:
        count = len(series.patches)
        click.echo(f"Wrote {found.name} to {out}: {count} {'patch' if count == 1 else 'patches'}.")
