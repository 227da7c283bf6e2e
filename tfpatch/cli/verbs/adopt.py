"""`tfpatch adopt`."""

from pathlib import Path

import click

from tfpatch.actions.adopt_folder import adopt_folder
from tfpatch.actions.lift import lift_ops
from tfpatch.cli import output
from tfpatch.cli.options import adopting, common, trees
from tfpatch.cli.verb import Verb
from tfpatch.cli.views import adopted, lifted
from tfpatch.model.sets.adopted.guessing import Choices


@click.command("adopt", cls=Verb)
@click.argument("folder", type=common.PATH, required=False)
@click.option(
    "--op",
    "ops",
    metavar="NAME",
    multiple=True,
    help="Instead of FOLDER: lift this op out of a tree. Repeatable.",
)
@click.option(
    "--for",
    "target_rev",
    metavar="REV",
    help="With --op: also copy the helpers that this git revision lacks.",
)
@click.option(
    "--out",
    type=common.PATH,
    metavar="DIR",
    help="A new folder for the set. Default: only add a manifest to FOLDER.",
)
@adopting.choices
@trees.tree
@trees.rev
@common.as_json
def command(
    *,
    folder: Path | None,
    ops: tuple[str, ...],
    target_rev: str | None,
    out: Path | None,
    choices: Choices,
    tree: Path | None,
    rev: str | None,
    as_json: bool,
) -> None:
    """Make a set of an op that exists already.

    FOLDER holds out-of-tree source in any layout. None of its files is changed.
    With --op, the op is cut out of a checkout, a fork or another release.

    \b
    Examples:
      tfpatch adopt ./zero_out
      tfpatch adopt --op StatelessShuffle --rev v2.10.0 --for v2.9.1 --out shuffle
    """
    if not ops:
        if folder is None:
            raise click.UsageError("Give a FOLDER, or --op NAME.")
        if trees.is_tree_typed() or rev is not None or target_rev is not None:
            raise click.UsageError("--tree, --rev and --for go only with --op.")
        adopted.show(adopt_folder(folder, choices, out=out), as_json=as_json)
        return

    if folder is not None or choices != Choices():
        raise click.UsageError("--op does not go with a FOLDER, or with the options for one.")
    if out is None:
        raise click.UsageError("--op needs --out.")
    lifted_set = lift_ops(
        ops, out=out, tree=tree, rev=rev, target_rev=target_rev, reporter=output.REPORTER
    )
    lifted.show(lifted_set, as_json=as_json)
