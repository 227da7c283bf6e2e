"""`tfpatch cache`."""

import click

from tfpatch.actions.cache import CacheUsage, clear_cache, measure_cache
from tfpatch.cli import output
from tfpatch.cli.options import common
from tfpatch.cli.output import Json
from tfpatch.cli.verb import Verb
from tfpatch.ground.system import cache

_SIZE_WIDTH = 10


@click.command("cache", cls=Verb)
@click.argument("parts", metavar="[PART]...", nargs=-1, type=click.Choice(list(cache.PARTS)))
@click.option(
    "--clear",
    is_flag=True,
    help="Delete those parts, or all but the releases, which may hold your edits.",
)
@common.as_json
def command(*, parts: tuple[str, ...], clear: bool, as_json: bool) -> None:
    """Show the cache's size, or clear it.

    \b
    Examples:
      tfpatch cache
      tfpatch cache --clear precompiled objects
    """
    if clear:
        usage = clear_cache(parts, reporter=output.REPORTER)
    else:
        usage = measure_cache(parts)

    if as_json:
        output.print_json(_usage_json(usage))
    else:
        _show(usage)


def _show(usage: CacheUsage) -> None:
    rows = []
    for part, size in usage.bytes_by_part.items():
        if size:
            rows.append((part, _in_megabytes(size).rjust(_SIZE_WIDTH), cache.PARTS[part]))
    output.table(rows)

    total = _in_megabytes(sum(usage.bytes_by_part.values()))
    if usage.cleared:
        click.echo(f"Freed {total} in {usage.path}")
    else:
        click.echo(f"{total} in {usage.path}")


def _in_megabytes(size: int) -> str:
    return f"{size / 1e6:,.0f} MB"


def _usage_json(usage: CacheUsage) -> Json:
    return {"path": str(usage.path), "cleared": usage.cleared, "bytes": usage.bytes_by_part}
