"""`tfpatch new`."""

from pathlib import Path

import click

from tfpatch.actions.new import NewOp, OpRequest, write_new_op
from tfpatch.cli import output
from tfpatch.cli.options import common, trees
from tfpatch.cli.options.groups import group
from tfpatch.cli.output import Json
from tfpatch.cli.verb import Verb

_request = group(
    "request",
    OpRequest,
    click.argument("name"),
    click.option(
        "--kind",
        type=click.Choice(["user", "standard"], case_sensitive=False),
        default="standard",
        show_default=True,
        help="Where the C++ goes.",
    ),
    click.option(
        "--wrapper",
        type=click.Choice(["user", "standard", "none"], case_sensitive=False),
        help="Where the Python goes. Default: as --kind.",
    ),
    click.option(
        "--input",
        "inputs",
        metavar="SPEC",
        multiple=True,
        help='Such as "x: T". Repeatable.',
    ),
    click.option(
        "--output",
        "outputs",
        metavar="SPEC",
        multiple=True,
        help="Likewise. Default: like the first input.",
    ),
    click.option(
        "--attr",
        "attrs",
        metavar="SPEC",
        multiple=True,
        help='Such as "T: {float, double}". Repeatable.',
    ),
    click.option("--xla", is_flag=True, help="Also write an XLA kernel."),
    click.option("--gradient", is_flag=True, help="Also write a gradient."),
)


@click.command("new", cls=Verb)
@_request
@click.option(
    "--out",
    type=common.PATH,
    metavar="DIR",
    required=True,
    help="A new folder, or a set to add the op to.",
)
@trees.tree_or_release
@trees.rev
@common.as_json
def command(
    *, request: OpRequest, out: Path, tree: Path | None, rev: str | None, as_json: bool
) -> None:
    """Write a working set for a new op.

    Each output starts as a copy of the first input of its type, or else as zeros.

    \b
    Example:
      tfpatch new Twice --input "x: T" --attr "T: {float, double}" --gradient --out twice
    """
    new_op = write_new_op(request, out=out, tree=tree, rev=rev, reporter=output.REPORTER)
    if as_json:
        output.print_json(_new_op_json(new_op))
        return
    for path in new_op.files:
        click.echo(f"  {new_op.folder / path}")
    click.echo(f"Wrote {new_op.op} to the set {new_op.set_name}.")


def _new_op_json(new_op: NewOp) -> Json:
    return {
        "name": new_op.set_name,
        "op": new_op.op,
        "path": str(new_op.folder.resolve()),
        "files": new_op.files,
    }
