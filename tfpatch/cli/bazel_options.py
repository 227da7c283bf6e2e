"""The options of the verbs that run Bazel. Nothing slow is imported here, since `apply` has them too."""

import shutil
from collections.abc import Mapping
from typing import Any

import click

from tfpatch.cli import options
from tfpatch.cli.headings import Verb
from tfpatch.cli.options import Command

_python = click.option(
    "--python",
    metavar="PATH",
    help="With --prebuilt, a Python that has TensorFlow. With --configure, the Python to build for.",
)


class _Lines(click.types.StringParamType):
    envvar_list_splitter = "\n"  # a header's value may hold spaces


_REMOTE: dict[str, tuple[str, dict[str, Any], str]] = {
    "disk_cache": ("DIR", {"type": options.PATH}, "Bazel's cache on disk."),
    "remote_cache": ("URL", {}, "Bazel's remote cache. A login in it stays out of logs."),
    "remote_executor": ("URL", {}, "Bazel's remote executor."),
    "remote_header": (
        "NAME=VALUE",
        {"multiple": True, "type": _Lines()},
        "For those two. It stays out of logs.",
    ),
}
REMOTE_NAMES = tuple(_REMOTE)


def for_remote(command: Command) -> Command:
    for name, (metavar, more, text) in reversed(_REMOTE.items()):
        variable = f"TFPATCH_{name.upper()}"
        flag = f"--{name.replace('_', '-')}"
        command = click.option(
            flag, metavar=metavar, envvar=variable, help=f"{text} Or {variable}.", **more
        )(command)
    return command


_FOR_BUILDS = (
    click.option(
        "--prebuilt", is_flag=True, help="Build only the sets' own rules, against the pip wheel."
    ),
    click.option(
        "--wheel", metavar="VERSION", help="With --prebuilt, this release. Default: the tree's."
    ),
    _python,
    options.scope,
    click.option(
        "--configure", is_flag=True, help="First configure the tree for a CPU, with no questions."
    ),
    options.bazel,
)
_CLASHES = (
    ("prebuilt", "scope"),
    ("prebuilt", "configure"),
    ("prebuilt", "pip-package"),
    ("python", "wheel"),
)


def for_builds(command: Command) -> Command:
    for option in reversed((*_FOR_BUILDS, for_remote)):
        command = option(command)
    return command


def for_tests(command: Command) -> Command:
    return for_builds(options.junit(command))


def check(given: Mapping[str, Any], enabled: bool = True) -> None:
    used = {
        name.replace("_", "-")
        for name, value in given.items()
        if value and (name, value) != ("scope", "own")
    }
    used -= {name.replace("_", "-") for name in REMOTE_NAMES}  # they may come from the environment
    if used and not enabled:
        raise click.UsageError(f"`--{min(used).removeprefix('bazel-arguments')}` needs --test.")
    for first, second in _CLASHES:
        if {first, second} <= used:
            raise click.UsageError(f"--{first} and --{second} do not go together.")
    if given.get("scope") == "compile" and "junit" in given:  # only the verbs that test have that
        raise click.UsageError("--scope compile has no tests. Use it with bazel-build.")
    if "python" in used and not shutil.which(given["python"]):
        raise click.UsageError(f"--python: {given['python']} is not a program.")
    if "wheel" in used and "prebuilt" not in used:
        raise click.UsageError("--wheel needs --prebuilt.")
    if "python" in used and not used & {"prebuilt", "configure"}:
        raise click.UsageError("--python needs --prebuilt or --configure.")


class PassingThrough(Verb):
    """Hands the arguments after `--` to the verb as `bazel_arguments`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        split = [*args, "--"].index("--")
        rest = super().parse_args(ctx, args[:split])
        ctx.params["bazel_arguments"] = tuple(args[split + 1 :])
        return rest

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "[-- BAZEL_ARGUMENTS]"]
