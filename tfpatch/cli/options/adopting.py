"""The options of `adopt FOLDER`. Each sets a key of the manifest."""

import click

from tfpatch.cli.options.groups import group
from tfpatch.model.sets.adopted.guessing import Choices

choices = group(
    "choices",
    Choices,
    click.option("--name", metavar="NAME", help="The set's name. Default: the folder's."),
    click.option(
        "--import-as",
        metavar="PACKAGE",
        help="The dotted name by which Python imports FOLDER. Default: as its own code does.",
    ),
    click.option(
        "--exclude",
        metavar="PATTERN",
        multiple=True,
        help="Leave out these files of FOLDER. Repeatable.",
    ),
    click.option(
        "--tests",
        metavar="PATTERN",
        multiple=True,
        help="Take only these tests of FOLDER. Repeatable.",
    ),
    click.option(
        "--requirement",
        "requirements",
        metavar="PACKAGE",
        multiple=True,
        help='What its Python needs, such as "scipy>=1.7". Repeatable.',
    ),
    click.option(
        "--test-requirement",
        "test_requirements",
        metavar="PACKAGE",
        multiple=True,
        help="What only its tests need. Repeatable.",
    ),
)
