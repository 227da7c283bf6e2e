"""The options of the verbs that run Bazel. `apply` has them too, so nothing slow is imported."""

import click

from tfpatch.cli.options.common import PATH
from tfpatch.cli.options.groups import group
from tfpatch.effects.bazel.options import BuildOptions, RemoteOptions, Scope


class _HeaderType(click.types.StringParamType):
    """Text of which a variable holds one value to a line, since a header may contain spaces."""

    envvar_list_splitter = "\n"


def _as_scope(ctx: click.Context, parameter: click.Parameter, name: str) -> Scope:
    return Scope(name)


# This gives the verb `remote: RemoteOptions`.
remote = group(
    "remote",
    RemoteOptions,
    click.option(
        "--disk-cache",
        type=PATH,
        metavar="DIR",
        envvar="TFPATCH_DISK_CACHE",
        help="Bazel's cache on disk. Or TFPATCH_DISK_CACHE.",
    ),
    click.option(
        "--remote-cache",
        metavar="URL",
        envvar="TFPATCH_REMOTE_CACHE",
        help="Bazel's remote cache. A login in it stays out of logs. Or TFPATCH_REMOTE_CACHE.",
    ),
    click.option(
        "--remote-executor",
        metavar="URL",
        envvar="TFPATCH_REMOTE_EXECUTOR",
        help="Bazel's remote executor. Or TFPATCH_REMOTE_EXECUTOR.",
    ),
    click.option(
        "--remote-header",
        type=_HeaderType(),
        multiple=True,
        metavar="NAME=VALUE",
        envvar="TFPATCH_REMOTE_HEADER",
        help="For those two. It stays out of logs. Or TFPATCH_REMOTE_HEADER.",
    ),
)

program = click.option(
    "--bazel",
    metavar="PATH",
    help="The Bazel to run. Default: bazelisk or bazel on PATH.",
)
scope = click.option(
    "--scope",
    type=click.Choice([scope.value for scope in Scope], case_sensitive=False),
    callback=_as_scope,
    default=Scope.OWN.value,
    show_default=True,
    help="compile: only the sets' own C++. own: their rules and tests. "
    "upstream: also TensorFlow's tests that a new op can break. "
    "all: every reverse dependency.",
)
_pip_package = click.option(
    "--pip-package",
    is_flag=True,
    help="Also build the pip package's target, as this release names it.",
)
_FOR_EVERY_RUN = (
    click.option(
        "--prebuilt",
        is_flag=True,
        help="Build only the sets' own rules, against the pip wheel.",
    ),
    click.option(
        "--wheel",
        metavar="VERSION",
        help="With --prebuilt, this release. Default: the tree's.",
    ),
    click.option(
        "--python",
        metavar="PATH",
        help="With --prebuilt, a Python that has TensorFlow. "
        "With --configure, the Python to build for.",
    ),
    scope,
    click.option(
        "--configure",
        is_flag=True,
        help="First configure the tree for a CPU, with no questions.",
    ),
    program,
    remote,
)

# Each of these gives a `BazelVerb` its `build: BuildOptions`, with the arguments after `--`.
for_tests = group("build", BuildOptions, *_FOR_EVERY_RUN)
for_builds = group("build", BuildOptions, *_FOR_EVERY_RUN, _pip_package)
