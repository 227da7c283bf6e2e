"""`tfpatch list`."""

from pathlib import Path

import click

from tfpatch.actions.list_sets import SetListing, list_sets
from tfpatch.cli import output
from tfpatch.cli.options import common, sets
from tfpatch.cli.output import Json
from tfpatch.cli.verb import Verb
from tfpatch.ground.system.errors import ExitStatus
from tfpatch.model.sets import locations
from tfpatch.model.sets.model import PatchSet


@click.command("list", cls=Verb)
@sets.patches
@common.as_json
def command(*, patches: Path | None, as_json: bool) -> int:
    """List the sets that can be named.

    \b
    Example:
      tfpatch list --patches ~/my-sets
    """
    listing = list_sets(patches=patches)
    for error in listing.unreadable.values():
        # The listing's own JSON names these, and stdout can hold only one document.
        output.error(error, as_json=False)

    if as_json:
        output.print_json(_listing_json(listing))
    else:
        _show(listing)

    if listing.unreadable:
        return ExitStatus.BAD_INPUT
    return ExitStatus.SUCCESS


def _show(listing: SetListing) -> None:
    if not listing.sets:
        click.echo(f"No sets in {listing.folder}.")
        return

    rows = [("SET", "VERSION", "TENSORFLOW", "REQUIRES", "SUMMARY")]
    for patch_set in listing.sets:
        releases = str(patch_set.tensorflow) or "any"
        requires = ", ".join(str(requirement) for requirement in patch_set.requires)
        rows.append((patch_set.name, patch_set.version, releases, requires, patch_set.summary))
    output.table(rows)


def _listing_json(listing: SetListing) -> Json:
    unreadable = []
    for folder, error in listing.unreadable.items():
        unreadable.append({"path": str(folder), "message": error.message})
    return {
        "patches": str(listing.folder.resolve()),
        "sets": [_set_json(patch_set) for patch_set in listing.sets],
        "unreadable": unreadable,
    }


def _set_json(patch_set: PatchSet) -> Json:
    return {
        "name": patch_set.name,
        "version": patch_set.version,
        "tensorflow": str(patch_set.tensorflow),
        "requires": [str(requirement) for requirement in patch_set.requires],
        "summary": patch_set.summary,
        "path": str(locations.folder_of(patch_set.source)),
    }
