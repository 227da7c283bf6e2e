"""The options that say which sets a verb works on."""

import click

from tfpatch.actions.set_choice import SetChoice
from tfpatch.cli.options.common import PATH
from tfpatch.cli.options.groups import group
from tfpatch.model.sets import conditions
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
names = click.option(
    "--with",
    "names",
    multiple=True,
    metavar="NAME[=VALUE]",
    callback=lambda _context, _option, words: conditions.parse_names(words),
    help="Set a name for the entries' `when`. Repeatable. Default: what the checkout remembers.",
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
choice = group("choice", SetChoice, _words, _modes, patches, names)
choice_with_bare_patches = group("choice", SetChoice, _words, _modes, patches, names, _bare)
choice_without_names = group("choice", SetChoice, _words, _modes, patches)  # if it plans nothing
