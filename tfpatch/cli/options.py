"""The options that several verbs share."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import click

from tfpatch.cli import output

Command = TypeVar("Command", bound=Callable[..., Any])

PATH = click.Path(path_type=Path)

sets = click.argument("words", metavar="[SET]...", nargs=-1)
mode = click.option(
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
tree_only = click.option(
    "--tree",
    type=PATH,
    metavar="DIR",
    envvar="TFPATCH_TREE",
    help="TensorFlow's source. Default: TFPATCH_TREE, else found upwards from here.",
)
pins = click.option(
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
    help="Where releases come from: an address or a folder. Default: TFPATCH_REPOSITORY, else as the pins say.",
)
_release = click.option(
    "--release", metavar="VERSION", help="Instead of --tree: this pinned release, got on first use."
)


def tree(command: Command) -> Command:
    """The verb gets a release's checkout as its `tree`."""

    @functools.wraps(command)
    def with_tree(
        release: str | None, pins_file: Path | None, repository: str | None, **given: Any
    ) -> Any:
        if release:
            if (
                click.get_current_context().get_parameter_source("tree")
                == click.core.ParameterSource.COMMANDLINE
            ):
                raise click.UsageError("--tree and --release do not go together.")
            from tfpatch.effects.releases import pins, store

            found = pins.load(pins_file, repository)
            given["tree"], _ = store.checkout(found.find(release), found.repository, output.say)
            output.note(f"the tree is {given['tree']}")
        return command(**given)

    return cast(Command, tree_only(_release(pins(repository(with_tree)))))


rev = click.option(
    "--rev", metavar="REV", help="Read this git revision, not the files. --tree may then be bare."
)
_BARE = (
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
BARE_NAMES = ("name", "base", "strip", "fuzz", "nearest")


def bare(command: Command) -> Command:
    for option in reversed(_BARE):
        command = option(command)
    return command


no_check = click.option("--no-check", is_flag=True, help="Do not run `check` first.")
as_json = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
dry_run = click.option("--dry-run", is_flag=True, help="Show what would change, and write nothing.")
scope = click.option(
    "--scope",
    type=click.Choice(["compile", "own", "upstream", "all"], case_sensitive=False),
    default="own",
    show_default=True,
    help="compile: only the sets' own C++. own: their rules and tests. "
    "upstream: also TensorFlow's tests that a new op can break. "
    "all: every reverse dependency.",
)
junit = click.option("--junit", type=PATH, metavar="FILE", help="Write the results as JUnit XML.")
compiler = click.option(
    "--compiler", metavar="PATH", envvar="CXX", help="Default: CXX, else clang++, else g++."
)
bazel = click.option(
    "--bazel", metavar="PATH", help="The Bazel to run. Default: bazelisk or bazel on PATH."
)
