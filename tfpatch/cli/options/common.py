"""Single options that verbs of all kinds share."""

from pathlib import Path

import click

PATH = click.Path(path_type=Path)

as_json = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
dry_run = click.option("--dry-run", is_flag=True, help="Show what would change, and write nothing.")
no_check = click.option("--no-check", is_flag=True, help="Do not run `check` first.")
junit = click.option("--junit", type=PATH, metavar="FILE", help="Write the results as JUnit XML.")
compiler = click.option(
    "--compiler",
    metavar="PATH",
    envvar="CXX",
    help="Default: CXX, else clang++, else g++.",
)
