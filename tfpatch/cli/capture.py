import os
from pathlib import Path

import click

from tfpatch.cli import options, output
from tfpatch.cli.headings import Verb
from tfpatch.effects.authoring import capture
from tfpatch.effects.authoring.edits_made import (
    WITHOUT_GIT,
    cleaned_away,
    edits_made,
    refuse_conflicts,
    with_edits_on_top,
)
from tfpatch.effects.checkout import access
from tfpatch.effects.checkout.state import Checkout
from tfpatch.ground.system.errors import BadInput
from tfpatch.model.layout.root import find_root
from tfpatch.model.sets import locations


@click.command("capture", cls=Verb)
@click.argument("paths", metavar="[PATH]...", nargs=-1)
@click.option(
    "--into", metavar="SET[:PATCH]", help="The applied set, and its patch, that gets the edits."
)
@click.option("--out", type=options.PATH, metavar="DIR", help="Make a new set here.")
@click.option(
    "--copy-to",
    type=options.PATH,
    metavar="DIR",
    help="Copy a bundled set to DIR/NAME, and capture there.",
)
@options.tree
@options.dry_run
@options.as_json
def command(
    paths: tuple[str, ...],
    into: str | None,
    out: Path | None,
    copy_to: Path | None,
    tree: Path | None,
    dry_run: bool,
    as_json: bool,
) -> None:
    """Save edits made in a checkout to a set.

    Each goes to the set and patch that own its file. Edits from before `apply` are left out.

    \b
    Examples:
      tfpatch capture
      tfpatch capture --into fork:0003-fix-gcc.patch tensorflow/core/BUILD
      tfpatch capture --out ~/sets/my_fix
    """
    if into and out:
        raise click.UsageError("--into and --out do not go together.")
    with access.opened(find_root(tree), output.note) as checkout:
        checkout = with_edits_on_top(checkout)
        named = [_in_tree(checkout.root, path) for path in paths]
        edits = edits_made(checkout, named)
        left_out = cleaned_away(checkout, named)
        refuse_conflicts(checkout, edits)
        result = (
            capture.prepare(checkout, edits, into, out, copy_to) if edits else capture.Capture({})
        )
        if not dry_run:
            capture.carry_out(checkout, result)
    notes = _notes(checkout, result, left_out, dry_run)
    for message in notes:
        output.note(message)
    folders = {found.name: str(locations.folder_of(found.source)) for found in result.changed}
    if as_json:
        files = [{"path": path, "set": name, "into": where} for path, name, where in result.rows]
        sets = [{"name": name, "path": folder} for name, folder in folders.items()]
        losses = [
            {"set": loss.name, "revision": loss.revision, "reason": loss.reason}
            for loss in result.losses
        ]
        report = {"tree": str(checkout.root), "dry_run": dry_run, "files": files, "sets": sets}
        output.document({**report, "no_longer_served": losses, "notes": notes})
    elif result.rows:
        output.table([(path, f"-> {name}: {where}") for path, name, where in result.rows], "  ")
        verb = "Would capture" if dry_run else "Captured"
        click.echo(f"{verb} {output.count(len(edits), 'file')} into {', '.join(folders.values())}.")
    else:
        click.echo("There are no edits to capture.")


def _notes(
    checkout: Checkout, result: capture.Capture, left_out: list[str], dry_run: bool
) -> list[str]:
    notes = []
    if left_out:
        notes.append(
            f"missing, as after `git clean`, and kept in the set: {', '.join(left_out)}; "
            "`tfpatch apply` restores such a file, and naming it here captures its deletion",
        )
    if not checkout.head.commit:
        notes.append(f"{WITHOUT_GIT}; edits of other files were not looked for")
    for loss in result.losses:
        verb = "would no longer serve" if dry_run else "no longer serves"
        if not loss.is_certain:
            verb = "may no longer serve"
        notes.append(f"{loss.name} {verb} {loss.revision}: {loss.reason}")
    if result.losses:
        notes.append(
            "`tfpatch rebase SET --from HEAD --onto REV` ports a set to a revision that it has lost"
        )
    return notes


def _in_tree(root: Path, word: str) -> str:
    """Relative to the current folder where that is in the tree, and otherwise to the tree's root."""
    for start in (Path.cwd(), root):
        path = Path(os.path.normpath(start / word))
        for candidate in (path.parent.resolve() / path.name, path.resolve()):
            if candidate.is_relative_to(root):
                return "/".join(candidate.relative_to(root).parts)
    raise BadInput(f"{word} is not in {root}")
