from pathlib import Path

import click

from tfpatch.cli import options, output
from tfpatch.cli.headings import Verb
from tfpatch.effects.releases import pins, store


@click.command("checkout", cls=Verb)
@click.argument("version")
@options.pins
@options.repository
@options.as_json
def command(version: str, pins_file: Path | None, repository: str | None, as_json: bool) -> None:
    """Get a pinned release, and print its folder.

    It is fetched once, without history, into the cache. A checkout that is there keeps your edits.

    \b
    Examples:
      cd "$(tfpatch checkout 2.16)"
      tfpatch apply --mode all --release 2.16.1
    """
    found = pins.load(pins_file, repository)
    pin = found.find(version)
    root, commit = store.checkout(pin, found.repository, output.say)
    if as_json:
        output.document({"release": pin.tag, "commit": commit, "tree": str(root)})
    else:
        click.echo(root)
