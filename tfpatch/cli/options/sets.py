"""The options that say which sets a verb works on."""

import click

from tfpatch.actions.set_choice import SetChoice
from tfpatch.cli.options.common import PATH
from tfpatch.cli.options.groups import group
from tfpatch.model.sets.bare import BareOptions

_words = click.argument("words", metavar="[SET]...", nargs=-1)
_modes = click.option(
    "--mode",
    "modes",
    multiple=True,
    type=click.Choice(["user", "standard", "xla", "all"], case_sensitive=False),
    help="The set user_ops, standard_ops or xla, or all three. Repeatable.",
)
patches = click.option(
    "--patches",
    type=PATH,
    metavar="DIR",
    help="Where named sets are. Default: TFPATCH_PATCHES, else ./patches, else the bundled ones.",
)

_bare = group(
    "bare",
    BareOptions,
    click.option("--name", help="The set's name. Default: its stem."),
    click.option("--base", metavar="REV", help="The revision that they were made on."),
    click.option(
        "--strip", type=click.IntRange(0), help="Leading folders to drop. Default: detected."
    ),
    click.option("--fuzz", type=click.IntRange(0, 3), help="Lines of context that may differ."),
    click.option(
        "--nearest", is_flag=True, default=None, help="Take the nearest of several matches."
    ),
)

# Each of these gives the verb `choice: SetChoice`.
choice = group("choice", SetChoice, _words, _modes, patches)
choice_with_bare_patches = group("choice", SetChoice, _words, _modes, patches, _bare)
