import click

from tfpatch.cli import options, output
from tfpatch.cli.headings import Verb
from tfpatch.ground.system import cache, progress


@click.command("cache", cls=Verb)
@click.argument("parts", metavar="[PART]...", nargs=-1, type=click.Choice(list(cache.PARTS)))
@click.option(
    "--clear",
    is_flag=True,
    help="Delete those parts, or all but the releases, which may hold your edits.",
)
@options.as_json
def command(parts: tuple[str, ...], clear: bool, as_json: bool) -> None:
    """Show the cache's size, or clear it.

    \b
    Examples:
      tfpatch cache
      tfpatch cache --clear precompiled objects
    """
    chosen = parts or [part for part in cache.PARTS if not (clear and part == "releases")]
    sizes = {}
    with progress.step(
        "clearing the cache" if clear else "measuring the cache", len(chosen)
    ) as step:
        for part in chosen:
            sizes[part] = cache.size(part)
            if clear:
                cache.clear(part, output.say)
            step.advance()
    if as_json:
        output.document({"path": str(cache.folder()), "cleared": clear, "bytes": sizes})
        return
    output.table(
        [
            (part, f"{size / 1e6:,.0f} MB".rjust(10), cache.PARTS[part])
            for part, size in sizes.items()
            if size
        ]
    )
    click.echo(f"{'Freed ' * clear}{sum(sizes.values()) / 1e6:,.0f} MB in {cache.folder()}")
