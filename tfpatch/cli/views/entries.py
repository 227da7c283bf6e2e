"""The entries of sets, as a table and as JSON."""

import click

from tfpatch.actions.list_entries import EntryListing, ListedEntry
from tfpatch.actions.wording import in_words
from tfpatch.cli import output
from tfpatch.cli.output import Json
from tfpatch.ground.system.errors import in_brief

_HEADINGS = ("RESULT", "ENTRY", "TENSORFLOW", "WHEN", "AUTHOR", "SUBJECT")


def show(listing: EntryListing) -> None:
    """Print a table for each set, and below it the reason for each conflict."""
    for position, patch_set in enumerate(listing.sets):
        if position:
            click.echo()
        heading = f"{patch_set.name} {patch_set.version}"
        if patch_set.tensorflow:
            heading += f", for TensorFlow {patch_set.tensorflow}"
        if listing.release:
            heading += f", on {listing.release}"
        click.echo(heading)

        entries = listing.entries[patch_set.name]
        if not entries:
            click.echo("No entries.")
            continue
        _show_table(entries)
        for listed in entries:
            if listed.on_tree and listed.on_tree.misfits:
                click.echo(f"\n{_title(listed)}:")
                for misfit in listed.on_tree.misfits:
                    click.echo(f"  {in_brief(misfit).text}")


def _title(listed: ListedEntry) -> str:
    if listed.kind == "patch":
        return listed.name
    return f"{listed.kind} {listed.name}"


def _show_table(entries: list[ListedEntry]) -> None:
    rows = []
    for listed in entries:
        result = in_words(listed.on_tree.fit) if listed.on_tree else ""
        author_name = listed.author.partition(" <")[0].strip('"')
        releases = str(listed.entry.tensorflow)
        when = str(listed.entry.when or "")
        rows.append((result, _title(listed), releases, when, author_name, listed.subject))

    # A column with nothing in it would only take room.
    columns = []
    for heading, cells in zip(_HEADINGS, zip(*rows, strict=True), strict=True):
        if any(cells):
            columns.append([heading, *map(_printable, cells)])
    output.table(list(zip(*columns, strict=True)))


def _printable(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)


def as_json(listed: ListedEntry) -> Json:
    fit = listed.on_tree
    return {
        "kind": listed.kind,
        "name": listed.name,
        "subject": listed.subject,
        "author": listed.author,
        "tensorflow": str(listed.entry.tensorflow),
        "when": listed.entry.when.text if listed.entry.when else None,
        "paths": listed.paths,
        "result": fit.fit if fit else None,
        "problems": [misfit.text for misfit in fit.misfits] if fit else [],
    }
