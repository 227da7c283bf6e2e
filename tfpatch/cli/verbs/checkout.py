"""`tfpatch checkout`."""

from pathlib import Path

import click

from tfpatch.actions.releases import ReleaseCheckout, check_out_release
from tfpatch.cli import output
from tfpatch.cli.options import common, trees
from tfpatch.cli.output import Json
from tfpatch.cli.verb import Verb


@click.command("checkout", cls=Verb)
@click.argument("version")
@trees.pins_file
@trees.repository
@common.as_json
def command(*, version: str, pins_file: Path | None, repository: str | None, as_json: bool) -> None:
    """Get a pinned release, and print its folder.

    It is fetched once, without history, into the cache. A checkout that is there keeps your edits.

    \b
    Examples:
      cd "$(tfpatch checkout 2.16)"
      tfpatch apply --mode all --release 2.16.1
    """
    checkout = check_out_release(
        version, pins_file=pins_file, repository=repository, reporter=output.REPORTER
    )
    if as_json:
        output.print_json(_checkout_json(checkout))
    else:
        click.echo(checkout.tree)


def _checkout_json(checkout: ReleaseCheckout) -> Json:
    return {"release": checkout.release, "commit": checkout.commit, "tree": str(checkout.tree)}
