"""The options that say which TensorFlow a verb works on."""

from pathlib import Path

import click
from click.core import ParameterSource

from tfpatch.cli import output
from tfpatch.cli.options.common import PATH
from tfpatch.cli.options.groups import group

tree = click.option(
    "--tree",
    type=PATH,
    metavar="DIR",
    envvar="TFPATCH_TREE",
    help="TensorFlow's source, or another project's root. "
    "Default: TFPATCH_TREE, else found upwards from here.",
)
rev = click.option(
    "--rev",
    metavar="REV",
    help="Read this git revision, not the files. --tree may then be bare.",
)
pins_file = click.option(
    "--pins",
    "pins_file",
    type=PATH,
    metavar="FILE",
    envvar="TFPATCH_PINS",
    help="The pinned releases. Default: TFPATCH_PINS, else the bundled file.",
)
repository = click.option(
    "--repository",
    metavar="URL",
    envvar="TFPATCH_REPOSITORY",
    help="Where releases come from: an address or a folder. "
    "Default: TFPATCH_REPOSITORY, else as the pins say.",
)
release = click.option(
    "--release",
    metavar="VERSION",
    help="Instead of --tree: this pinned release, got on first use.",
)


def is_tree_typed() -> bool:
    """Tell whether --tree is on the command line. TFPATCH_TREE gives way to other options."""
    source = click.get_current_context().get_parameter_source("tree")
    return source == ParameterSource.COMMANDLINE


def _choose_tree(
    *, tree: Path | None, release: str | None, pins_file: Path | None, repository: str | None
) -> Path | None:
    """Return the checkout of the release, if one is named, and otherwise the given tree."""
    if not release:
        return tree
    if is_tree_typed():
        raise click.UsageError("--tree and --release do not go together.")

    # Most commands name no release, and should not wait for the modules that fetch one.
    from tfpatch.actions.releases import check_out_release

    checkout = check_out_release(
        release, pins_file=pins_file, repository=repository, reporter=output.REPORTER
    )
    output.note(f"the tree is {checkout.tree}")
    return checkout.tree


# This gives the verb `tree: Path | None`.
tree_or_release = group("tree", _choose_tree, tree, release, pins_file, repository)
