"""Shows what `adopt --op` took from a tree, and what it left."""

import click

from tfpatch.actions.lift import LiftedSet
from tfpatch.cli import output
from tfpatch.cli.output import Json


def show(lifted_set: LiftedSet, *, as_json: bool) -> None:
    """Print the set's files with their origins, and then all that was left."""
    if as_json:
        output.print_json(_as_json(lifted_set))
        return
    lifted = lifted_set.lifted
    for taken in lifted.taken:
        remarks = []
        if not taken.is_whole:
            remarks.append(f"cut from {taken.origin}")
        elif taken.origin != taken.path:
            remarks.append(f"moved from {taken.origin}")
        if taken.path in lifted.respelt:
            remarks.append("success is now written Status()")
        suffix = f" ({'; '.join(remarks)})" if remarks else ""
        click.echo(f"  {taken.path}{suffix}")
        for lender in taken.lenders:
            click.echo(f"    with pieces of {lender}")
    if lifted.left:
        click.echo("Not taken:")
    for left in lifted.left:
        click.echo(f"  {left.path}: {left.reason}")
    click.echo(f"Wrote {', '.join(lifted_set.ops)} to the set {lifted_set.name}.")
    click.echo(f"`tfpatch check {lifted_set.folder}` on another release names what that one lacks.")


def _as_json(lifted_set: LiftedSet) -> Json:
    lifted = lifted_set.lifted
    taken_files = []
    for taken in lifted.taken:
        taken_files.append(
            {
                "file": taken.path,
                "from": taken.origin,
                "also_from": list(taken.lenders),
                "whole": taken.is_whole,
                "respelt": taken.path in lifted.respelt,
            }
        )
    return {
        "name": lifted_set.name,
        "ops": lifted_set.ops,
        "path": str(lifted_set.folder.resolve()),
        "taken": taken_files,
        "left": [{"file": left.path, "reason": left.reason} for left in lifted.left],
    }
