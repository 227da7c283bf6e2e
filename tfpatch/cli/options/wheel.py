"""The options of the verbs that compile against TensorFlow's pip wheel."""

import click

from tfpatch.actions.wheels import WheelOptions
from tfpatch.cli.options import common
from tfpatch.cli.options.groups import group
from tfpatch.effects.addon.settings import TIMEOUT_SECONDS

# This gives the verb `wheel_options: WheelOptions`.
options = group(
    "wheel_options",
    WheelOptions,
    click.option("--python", metavar="PATH", help="A Python that has TensorFlow."),
    click.option(
        "--wheel",
        "releases",
        metavar="VERSION",
        multiple=True,
        help="This release or `nightly`, installed once into the cache. Repeatable. "
        "Default: the tree's release. With no tree: the TensorFlow at hand, "
        "else the newest release that the sets serve.",
    ),
    common.compiler,
    click.option(
        "--no-cuda",
        is_flag=True,
        help="Leave out .cu.cc files, even where nvcc is present.",
    ),
    click.option(
        "--timeout",
        type=click.IntRange(1, 10**6),
        default=TIMEOUT_SECONDS,
        show_default=True,
        metavar="SECONDS",
        help="For each test file.",
    ),
)
