"""The benchmark's command line. `ci/benchmark` runs it."""

import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

from benchmarks import edit_loop, existing_code, growth, timing, trees
from benchmarks.timing import Row
from tfpatch.cli import output
from tfpatch.effects.wheel import install
from tfpatch.ground.system import progress

_COMPARISONS = ("edit", "fix", "series", "ops", "applied", "matrix")  # the parts of the first table
_GROWTH = "growth"  # the second table
_PARTS = (*_COMPARISONS, _GROWTH)
_PATH = click.Path(exists=True, path_type=Path, resolve_path=True)


@dataclass(frozen=True, kw_only=True)
class _Options:
    """The values of the options of `main`."""

    wheel: str
    tree: Path | None
    series: Path | None
    repository: Path | None
    pins: Path | None


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(_PARTS))
@click.option("--wheel", default="2.21.0", show_default=True, help="For edit.")
@click.option("--tree", type=_PATH, help="For fix, series, ops and applied: a clean checkout.")
@click.option("--series", type=_PATH, help="For series: a quilt folder that fits it.")
@click.option("--repository", type=_PATH, help="For matrix: a repository with the pinned tags.")
@click.option("--pins", type=_PATH, help="For matrix: pins that match it.")
def main(parts: tuple[str, ...], **values: Any) -> None:
    """Measure tfpatch beside its peers, and print Markdown tables. By default, do every part."""
    options = _Options(**values)
    parts = parts or _PARTS
    with tempfile.TemporaryDirectory() as scratch:
        click.echo(timing.TABLE_HEAD)
        for part in parts:
            if part in _COMPARISONS:
                for row in _rows(part, options, scratch=Path(scratch)):
                    click.echo(row)
        if _GROWTH in parts:
            click.echo(f"\n{growth.TABLE_HEAD}")
            for line in growth.lines(Path(scratch)):
                click.echo(line)


def _rows(part: str, options: _Options, *, scratch: Path) -> Iterable[Row]:
    """Measure one part, if the options that it needs are given."""
    if part == "edit":
        with progress.shown():
            python = install.python_with(install.parse_release(options.wheel), say=output.say)
        return edit_loop.rows(str(python), scratch=scratch)
    if part == "fix" and options.tree:
        return existing_code.rows(options.tree, scratch=scratch)
    if part == "series" and options.tree and options.series:
        return trees.series(options.tree, options.series)
    if part == "ops" and options.tree:
        return trees.many_ops(options.tree, scratch=scratch)
    if part == "applied" and options.tree:
        return trees.applied_sets(options.tree)
    if part == "matrix" and options.repository:
        return trees.matrix(options.repository, options.pins, scratch=scratch)
    output.note(f"{part} was not measured; see --help for what it needs")
    return []


main()
