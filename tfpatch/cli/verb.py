"""What every verb's command does in the same way: its help, and its usage errors."""

from typing import Any

import click

from tfpatch.actions.boundary import WrongUsage
from tfpatch.cli import headings


class Verb(click.Command):
    """A command whose help lists its options under headings."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        headings.format_options(self, ctx, formatter)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except WrongUsage as error:
            # An action's complaint about its options looks like one of the parser's.
            raise click.UsageError(error.message, ctx) from error


class BazelVerb(Verb):
    """A verb that gets the arguments after `--` unparsed, as `arguments`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        own_arguments, bazel_arguments = split_at_dashes(args)
        unparsed = super().parse_args(ctx, own_arguments)
        ctx.params["arguments"] = tuple(bazel_arguments)
        return unparsed

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "[-- BAZEL_ARGUMENTS]"]


def split_at_dashes(arguments: list[str]) -> tuple[list[str], list[str]]:
    """Return the arguments before the first `--`, and those after it."""
    if "--" not in arguments:
        return list(arguments), []
    position = arguments.index("--")
    return arguments[:position], arguments[position + 1 :]
