"""The options that choose tests on a tree."""

import click
from click.core import ParameterSource

from tfpatch.cli.options.groups import group
from tfpatch.plan.swap.choices import Breadth, Request

# By the names of their parameters.
_FLAGS = {
    "baseline": "--baseline",
    "expression": "-k",
    "paths": "--tests",
    "scope": "--scope",
}


def _make_request(
    *, baseline: bool, expression: str | None, paths: tuple[str, ...], scope: str
) -> Request:
    return Request(breadth=Breadth(scope), paths=paths, expression=expression, baseline=baseline)


def given_flags() -> list[str]:
    """List the options on the command line that mean nothing without a tree."""
    context = click.get_current_context()
    flags = []
    for name, flag in _FLAGS.items():
        if context.get_parameter_source(name) == ParameterSource.COMMANDLINE:
            flags.append(flag)
    return flags


# This gives the verb `request: Request`.
request = group(
    "request",
    _make_request,
    click.option(
        "--baseline",
        is_flag=True,
        help="Also run the same cases without the change, and say what it mends and breaks.",
    ),
    click.option(
        "-k",
        "expression",
        metavar="EXPRESSION",
        help="Only the cases whose names match, as with pytest: 'Empty and not Gpu'.",
    ),
    click.option(
        "--tests",
        "paths",
        metavar="PATH",
        multiple=True,
        help="Run this test file of the tree too. Repeatable.",
    ),
    click.option(
        "--scope",
        type=click.Choice([breadth.value for breadth in Breadth], case_sensitive=False),
        default=Breadth.OWN.value,
        show_default=True,
        help="own: the cases that the change adds or edits. "
        "upstream: also the rest of those files, and the tests of the changed ops. "
        "all: every test that names a changed op or function.",
    ),
)
