"""`tfpatch list`."""

from pathlib import Path

import click

from tfpatch.actions.list_entries import EntryListing, list_entries
from tfpatch.actions.list_sets import SetListing, list_sets
from tfpatch.actions.set_choice import SetChoice
from tfpatch.cli import output
from tfpatch.cli.options import common, sets, trees
from tfpatch.cli.output import Json
from tfpatch.cli.verb import Verb
from tfpatch.cli.views import entries as entries_view
from tfpatch.ground.system.errors import ExitStatus
from tfpatch.model.sets import locations
from tfpatch.model.sets.model import PatchSet


@click.command("list", cls=Verb)
@sets.choice_with_bare_patches
@trees.tree_or_release
@trees.rev
@click.option(
    "--touching",
    multiple=True,
    metavar="PATH",
    help="Only the entries that touch this file, folder or pattern. Repeatable.",
)
@common.as_json
def command(
    *,
    choice: SetChoice,
    tree: Path | None,
    rev: str | None,
    touching: tuple[str, ...],
    as_json: bool,
) -> int:
    """List the sets that can be named, or the entries of a set.

    In a checkout, or with a tree, it also says whether each entry fits there.

    \b
    Examples:
      tfpatch list --patches ~/my-sets
      tfpatch list ./pkg --rev v2.16.1 --with cuda
      tfpatch list ./pkg --touching setup.py
    """
    if not choice.is_empty:
        entry_listing = list_entries(
            tree, choice, rev=rev, touching=touching, reporter=output.REPORTER
        )
        if as_json:
            output.print_json(_entry_listing_json(entry_listing))
        else:
            entries_view.show(entry_listing)
        return ExitStatus.SUCCESS

    has_options_for_a_set = choice != SetChoice(patches=choice.patches)
    if has_options_for_a_set or rev or touching or trees.is_tree_typed():
        raise click.UsageError("Name a set. With none, `list` takes only --patches and --json.")
    listing = list_sets(patches=choice.patches)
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


def _entry_listing_json(listing: EntryListing) -> Json:
    described_sets = []
    for patch_set in listing.sets:
        entries = [entries_view.as_json(listed) for listed in listing.entries[patch_set.name]]
        described_sets.append({**_set_json(patch_set), "entries": entries})
    return {
        "patches": str(listing.folder.resolve()),
        "sets": described_sets,
        "unreadable": [],
        "release": listing.release,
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
