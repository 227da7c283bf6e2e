from pathlib import Path

import click

from tfpatch.actions.matrix import matrix
from tfpatch.cli import options, output
from tfpatch.cli.headings import Verb
from tfpatch.effects.authoring import set_files
from tfpatch.effects.releases import pins, store
from tfpatch.ground.system.files import File
from tfpatch.model.sets import library, locations


@click.command("pins", cls=Verb)
@options.sets
@options.mode
@options.patches
@options.pins
@options.repository
@click.option(
    "--verify", is_flag=True, help="Ask the repository whether each tag is still at its commit."
)
@click.option(
    "--write", is_flag=True, help="Write the commits that the cache remembers into the --pins file."
)
@options.as_json
def command(
    words: tuple[str, ...],
    modes: tuple[str, ...],
    patches: Path | None,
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
    if write and not pins_file:
        raise click.UsageError("--write needs --pins, with a file of your own.")
    found = pins.load(pins_file, repository)
    listed = matrix.served(
        found.releases, library.resolve_or_all(words, modes, locations.choose_library(patches))
    )
    commits = {pin.tag: pin.commit or store.remembered(pin, found.repository) for pin in listed}
    if verify:
        store.verify(commits, found.repository)
    written = {
        pin.tag: commit
        for pin in listed
        if write and not pin.commit and (commit := commits[pin.tag])
    }
    if written:
        set_files.update(
            found.path.parent, {}, {found.path.name: File(pins.with_commits(found, written))}
        )
    rows = [
        {
            "tag": p.tag,
            "commit": commits[p.tag],
            "bazel": p.bazel,
            "python": p.python,
            "wheel": p.wheel and str(p.wheel),
        }
        for p in listed
    ]
    if as_json:
        place = {"path": str(found.path), "repository": store.shown(found.repository)}
        output.document({**place, "releases": rows, "written": list(written)})
        return
    output.table(
        [
            [key.title() for key in rows[0]],
            *([value or "-" for value in row.values()] for row in rows),
        ]
        if rows
        else []
    )
    if write:
        click.echo(f"Wrote {output.count(len(written), 'commit')} to {found.path}")
