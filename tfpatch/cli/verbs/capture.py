"""`tfpatch capture`."""

from pathlib import Path

import click

from tfpatch.actions.capture import CaptureResult, capture_edits
from tfpatch.actions.wording import count
from tfpatch.cli import output
from tfpatch.cli.options import common, trees
from tfpatch.cli.output import Json
from tfpatch.cli.verb import Verb


@click.command("capture", cls=Verb)
@click.argument("paths", metavar="[PATH]...", nargs=-1)
@click.option(
    "--into",
    metavar="SET[:PATCH]",
    help="The applied set, and its patch, that gets the edits.",
)
@click.option(
    "--skip",
    multiple=True,
    metavar="PATH",
    help="After `apply --markers`: leave this file out of the patch. Repeatable.",
)
@click.option("--out", type=common.PATH, metavar="DIR", help="Make a new set here.")
@click.option(
    "--copy-to",
    type=common.PATH,
    metavar="DIR",
    help="Copy a bundled set to DIR/NAME, and capture there.",
)
@click.option(
    "--literal",
    is_flag=True,
    help="Keep a new op's wiring as you wrote it, and write no [[op]].",
)
@trees.tree_or_release
@common.dry_run
@common.as_json
def command(
    *,
    paths: tuple[str, ...],
    into: str | None,
    skip: tuple[str, ...],
    out: Path | None,
    copy_to: Path | None,
    literal: bool,
    tree: Path | None,
    dry_run: bool,
    as_json: bool,
) -> None:
    """Save edits made in a checkout to a set.

    Each goes to the set and patch that own its file. Edits from before `apply` are left out.
    If a set is applied only in part, they go to its last applied patch.
    An op that you wired by hand becomes an [[op]], and derived wiring replaces yours.

    \b
    Examples:
      tfpatch capture
      tfpatch capture --into fork:0003-fix-gcc.patch tensorflow/core/BUILD
      tfpatch capture --out ~/sets/my_fix
    """
    result = capture_edits(
        tree,
        paths=paths,
        into=into,
        skip=skip,
        out=out,
        copy_to=copy_to,
        literal=literal,
        dry_run=dry_run,
        reporter=output.REPORTER,
    )
    for note in result.notes:
        output.note(note)

    if as_json:
        output.print_json(_result_json(result))
    elif result.edits:
        _show(result)
    else:
        click.echo("There are no edits to capture.")


def _show(result: CaptureResult) -> None:
    rows = [(edit.path, f"-> {edit.set_name}: {edit.into}") for edit in result.edits]
    output.table(rows, indent="  ")

    if result.replaced:
        click.echo(f"Replaced by the wiring that is derived for {', '.join(result.ops)}:")
        for path, parts in result.replaced.items():
            click.echo(f"  {path}: {'; '.join(parts)}")

    verb = "Would capture" if result.dry_run else "Captured"
    folders = ", ".join(str(folder) for folder in result.folders_by_set.values())
    click.echo(f"{verb} {count(result.file_count, 'file')} into {folders}.")


def _result_json(result: CaptureResult) -> Json:
    files = []
    for edit in result.edits:
        files.append({"path": edit.path, "set": edit.set_name, "into": edit.into})

    sets = []
    for name, folder in result.folders_by_set.items():
        sets.append({"name": name, "path": str(folder)})

    losses = []
    for loss in result.losses:
        losses.append({"set": loss.name, "revision": loss.revision, "reason": loss.reason})

    replaced = []
    for path, parts in result.replaced.items():
        replaced.append({"path": path, "parts": parts})

    return {
        "tree": str(result.tree),
        "dry_run": result.dry_run,
        "files": files,
        "sets": sets,
        "no_longer_served": losses,
        "ops": result.ops,
        "replaced": replaced,
        "notes": result.notes,
    }
