"""What `adopt FOLDER` found and wrote."""

from collections import defaultdict

import click

from tfpatch.actions.adopt_folder import Adoption
from tfpatch.cli import output
from tfpatch.cli.output import Json

_MOST_PATHS_SHOWN = 12


def show(adoption: Adoption, *, as_json: bool) -> None:
    """Print each file with its role, and those that are left out."""
    if as_json:
        output.print_json(_as_json(adoption))
        return

    output.table(_rows(adoption.roles))
    if adoption.left_out:
        click.echo("Left out:")
        output.table([(f"  {path}", why) for why, path in _rows(adoption.left_out)])
    for warning in adoption.warnings:
        output.REPORTER.warn(warning)
    if adoption.import_as:
        click.echo(f"Python imports it as {adoption.import_as}.")
    click.echo(
        f"Wrote the set {adoption.name} in {adoption.folder}, with {', '.join(adoption.ops)}."
    )


def _rows(labels: dict[str, str]) -> list[tuple[str, str]]:
    """Group paths by their label, and cut each long group short."""
    groups = defaultdict(list)
    for path, label in labels.items():
        groups[label].append(path)

    rows = []
    for label, paths in sorted(groups.items()):
        rows += [(label, path) for path in paths[:_MOST_PATHS_SHOWN]]
        if len(paths) > _MOST_PATHS_SHOWN:
            rows.append((label, f"and {len(paths) - _MOST_PATHS_SHOWN} more"))
    return rows


def _as_json(adoption: Adoption) -> Json:
    return {
        "name": adoption.name,
        "path": str(adoption.folder.resolve()),
        "ops": adoption.ops,
        "import_as": adoption.import_as,
        "roles": adoption.roles,
        "left_out": adoption.left_out,
        "warnings": adoption.warnings,
    }
