import tempfile
from collections.abc import Iterator
from pathlib import Path

import click

from benchmarks import edit_loop, growth, trees
from benchmarks.timing import Row
from tfpatch.cli import output
from tfpatch.effects.wheel import install

_PARTS = ("edit", "series", "applied", "matrix", "growth")
_PATH = click.Path(exists=True, path_type=Path, resolve_path=True)


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(_PARTS))
@click.option("--wheel", default="2.21.0", show_default=True, help="For edit.")
@click.option("--tree", type=_PATH, help="For series and applied: a clean TensorFlow checkout.")
@click.option("--series", type=_PATH, help="For series: a quilt folder that fits it.")
@click.option("--repository", type=_PATH, help="For matrix: a repository with the pinned tags.")
@click.option("--pins", type=_PATH, help="For matrix: pins that match it.")
def main(
    parts: tuple[str, ...],
    wheel: str,
    tree: Path | None,
    series: Path | None,
    repository: Path | None,
    pins: Path | None,
) -> None:
    """Measure tfpatch beside its peers, and print Markdown tables."""

    def rows(part: str, scratch: Path) -> Iterator[Row]:
        if part == "edit":
            yield from edit_loop.rows(
                scratch, str(install.python_with(install.parse_release(wheel), output.say))
            )
        elif part == "series" and tree and series:
            yield from trees.series(tree, series)
        elif part == "applied" and tree:
            yield from trees.applied_sets(tree)
        elif part == "matrix" and repository:
            yield from trees.matrix(scratch, repository, pins)
        elif part != "growth":
            output.note(f"{part} was not measured; see --help for what it needs")

    with tempfile.TemporaryDirectory() as scratch:
        click.echo(
            "| Work | tfpatch | Peer | Its time | Ratio | Target |\n|---|---|---|---|---|---|"
        )
        for part in parts or _PARTS:
            for row in rows(part, Path(scratch)):
                click.echo(row)
        if "growth" in (parts or _PARTS):
            click.echo("\n| `apply` of | Time | Memory |\n|---|---|---|")
            for line in growth.lines(Path(scratch)):
                click.echo(line)


main()
