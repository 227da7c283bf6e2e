"""The options of the verbs that run Bazel. Nothing slow is imported here, since `apply` has them too."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import click

from tfpatch.cli import options

Command = TypeVar("Command", bound=Callable[..., Any])

configure = click.option(
    "--configure", is_flag=True, help="First run ./configure for a CPU build, with no questions."
)
python = click.option(
    "--python",
    metavar="PATH",
    help="With --prebuilt, a Python that has TensorFlow. With --configure, the Python to build for.",
)


def for_tests(command: Command) -> Command:
    for option in (
        click.option("--junit", type=options.PATH, metavar="FILE", help="Write the results as JUnit XML."),
        click.option(
            "--wheel", metavar="VERSION", help="With --prebuilt, this release's wheel. Default: the tree's."
        ),
        python,
        configure,
        options.bazel,
        options.scope,
        click.option(
            "--prebuilt", is_flag=True, help="Build only the sets' own rules, against TensorFlow's pip wheel."
        ),
    ):
        command = option(command)
    return command


def check(given: Mapping[str, Any], enabled: bool = True) -> None:
    used = {name for name, value in given.items() if value and (name, value) != ("scope", "own")}
    if used and not enabled:
        raise click.UsageError(f"--{min(used).replace('bazel_arguments', '')} needs --test.")
    for first, second in (("prebuilt", "scope"), ("prebuilt", "configure"), ("python", "wheel")):
        if {first, second} <= used:
            raise click.UsageError(f"--{first} and --{second} do not go together.")
    if "wheel" in used and "prebuilt" not in used:
        raise click.UsageError("--wheel needs --prebuilt.")
    if "python" in used and not used & {"prebuilt", "configure"}:
        raise click.UsageError(f"--python needs {'--prebuilt or ' * ('prebuilt' in given)}--configure.")


class PassingThrough(click.Command):
    """Hands the arguments after `--` to the verb as `bazel_arguments`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        split = [*args, "--"].index("--")
        rest = super().parse_args(ctx, args[:split])
        ctx.params["bazel_arguments"] = tuple(args[split + 1 :])
        return rest

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "[-- BAZEL_ARGUMENTS]"]
