"""`tfpatch adopt`."""

from pathlib import Path

import click

from tfpatch.actions.adopt_folder import adopt_folder
from tfpatch.cli.options import adopting, common
from tfpatch.cli.verb import Verb
from tfpatch.cli.views import adopted
from tfpatch.model.sets.adopted.guessing import Choices


@click.command("adopt", cls=Verb)
@click.argument("folder", type=common.PATH)
@click.option(
    "--out",
    type=common.PATH,
    metavar="DIR",
    help="A new folder for the set. Default: only add a manifest to FOLDER.",
)
@adopting.choices
@common.as_json
def command(*, folder: Path, out: Path | None, choices: Choices, as_json: bool) -> None:
    """Make a set of an op that exists already.

    FOLDER holds out-of-tree source in any layout. None of its files is changed.

    \b
    Example:
      tfpatch adopt ./zero_out
    """
    adopted.show(adopt_folder(folder, choices, out=out), as_json=as_json)
