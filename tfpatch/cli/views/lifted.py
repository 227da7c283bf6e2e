"""Shows what `adopt --op` took from a tree, and what it left."""

import click

from tfpatch.actions.lift import LiftedSet
from tfpatch.cli import output
from tfpatch.cli.output import Json
from tfpatch.effects.authoring.lift.result import Form, Taken


def show(lifted_set: LiftedSet, *, as_json: bool) -> None:
    """Print the set's files with their origins, and then all that was left."""
    if as_json:
        output.print_json(_as_json(lifted_set))
        return
    lifted = lifted_set.lifted
    for taken in lifted.taken:
        _show_file(taken)
    for op, origin in lifted.companions.items():
        click.echo(f"{op} was lifted too: the target lacks it, and {origin} needs it.")
    if lifted.left:
        click.echo("Not taken:")
    for left in lifted.left:
        click.echo(f"  {left.path}: {left.reason}")
    click.echo(f"Wrote {', '.join(lifted.ops)} to the set {lifted_set.name}.")
    click.echo(f"`tfpatch check {lifted_set.folder}` on another release names what that one lacks.")


def _show_file(taken: Taken) -> None:
    remarks = []
    if taken.form is Form.APPENDED:
        remarks.append("a patch appends to the target's own file")
    elif taken.form is Form.CUT:
        remarks.append(f"cut from {taken.origin}")
    elif taken.form is Form.WRITTEN:
        remarks.append("written from the op's definition, since the source has none")
    elif taken.origin != taken.path:
        remarks.append(f"moved from {taken.origin}")
    remarks += taken.respellings

    line = f"  {taken.path}"
    if remarks:
        line += f" ({'; '.join(remarks)})"
    click.echo(line)
    for lender in taken.lenders:
        click.echo(f"    with pieces of {lender}")
    if taken.revised:
        click.echo(f"    with a newer {', '.join(taken.revised)}, beside the target's own")


def _as_json(lifted_set: LiftedSet) -> Json:
    lifted = lifted_set.lifted
    taken_files = []
    for taken in lifted.taken:
        taken_files.append(
            {
                "file": taken.path,
                "from": taken.origin,
                "also_from": list(taken.lenders),
                "whole": taken.form is Form.WHOLE,
                "appended": taken.form is Form.APPENDED,
                "revised": list(taken.revised),
                "respelt": bool(taken.respellings),
            }
        )
    return {
        "name": lifted_set.name,
        "ops": lifted.ops,
        "companions": list(lifted.companions),
        "path": str(lifted_set.folder.resolve()),
        "taken": taken_files,
        "left": [{"file": left.path, "reason": left.reason} for left in lifted.left],
    }
