from pathlib import Path

import click

from tfpatch.cli import options, output
from tfpatch.cli.headings import Verb
from tfpatch.ground.system.errors import BadInput
from tfpatch.model.sets import library, locations


@click.command("list", cls=Verb)
@options.patches
@options.as_json
def command(patches: Path | None, as_json: bool) -> int:
    """List the sets that can be named.

    \b
    Example:
      tfpatch list --patches ~/my-sets
    """
    folder = locations.choose_library(patches)
    sets = []
    unreadable = []
    for path in locations.set_folders(folder):
        try:
            sets.append(library.load(path))
        except BadInput as error:
            output.error(error, as_json=False)
            unreadable.append({"path": str(path), "message": error.message})
    rows = [
        {
            "name": found.name,
            "version": found.version,
            "tensorflow": str(found.tensorflow),
            "requires": [str(requirement) for requirement in found.requires],
            "summary": found.summary,
            "path": str(locations.folder_of(found.source)),
        }
        for found in sets
    ]
    if as_json:
        output.document({"patches": str(folder.resolve()), "sets": rows, "unreadable": unreadable})
    elif sets:
        lines = [
            (
                s.name,
                s.version,
                str(s.tensorflow) or "any",
                ", ".join(map(str, s.requires)),
                s.summary,
            )
            for s in sets
        ]
        output.table([("SET", "VERSION", "TENSORFLOW", "REQUIRES", "SUMMARY"), *lines])
    else:
        click.echo(f"No sets in {folder}.")
    return BadInput.exit_status if unreadable else 0
