"""`tfpatch pins`."""

from pathlib import Path

import click

from tfpatch.actions.releases import PinListing, list_pins
from tfpatch.actions.set_choice import SetChoice
from tfpatch.actions.wording import count
from tfpatch.cli import output
from tfpatch.cli.options import common, sets, trees
from tfpatch.cli.output import Json
from tfpatch.cli.verb import Verb
from tfpatch.effects.releases.pins import Pin


@click.command("pins", cls=Verb)
@sets.choice_without_names
@trees.pins_file
@trees.repository
@click.option(
    "--verify",
    is_flag=True,
    help="Ask the repository whether each tag is still at its commit.",
)
@click.option(
    "--write",
    is_flag=True,
    help="Write the commits that the cache remembers into the --pins file.",
)
@common.as_json
def command(
    *,
    choice: SetChoice,
    pins_file: Path | None,
    repository: str | None,
    verify: bool,
    write: bool,
    as_json: bool,
) -> None:
    """List the pinned releases that some sets serve: by default, those in the folder of sets.

    \b
    Examples:
      tfpatch pins ./my_op
      tfpatch checkout 2.21 --pins pins.toml && tfpatch pins --pins pins.toml --write
    """
    listing = list_pins(
        choice,
        pins_file=pins_file,
        repository=repository,
        verify=verify,
        write=write,
        reporter=output.REPORTER,
    )
    if as_json:
        output.print_json(_listing_json(listing))
        return

    if listing.releases:
        _show_releases(listing)
    if write:
        click.echo(f"Wrote {count(len(listing.written), 'commit')} to {listing.path}")


def _show_releases(listing: PinListing) -> None:
    rows = [["Tag", "Commit", "Bazel", "Python", "Wheel"]]
    for pin in listing.releases:
        values = (pin.tag, pin.commit, pin.bazel, pin.python, pin.wheel)
        rows.append([str(value or "-") for value in values])
    output.table(rows)


def _listing_json(listing: PinListing) -> Json:
    return {
        "path": str(listing.path),
        "repository": listing.repository,
        "releases": [_pin_json(pin) for pin in listing.releases],
        "written": listing.written,
    }


def _pin_json(pin: Pin) -> Json:
    return {
        "tag": pin.tag,
        "commit": pin.commit,
        "bazel": pin.bazel,
        "python": pin.python,
        "wheel": str(pin.wheel) if pin.wheel else None,
    }
