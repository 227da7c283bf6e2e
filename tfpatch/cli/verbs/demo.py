"""`tfpatch demo`."""

from pathlib import Path

import click

from tfpatch.actions.demo import DemoResult, run_demo
from tfpatch.actions.results.changes import Changes
from tfpatch.cli import output
from tfpatch.cli.options import bazel, common
from tfpatch.cli.output import Json
from tfpatch.cli.verb import Verb
from tfpatch.cli.views import changes as changes_view
from tfpatch.cli.views import reports
from tfpatch.effects.bazel.options import RemoteOptions
from tfpatch.effects.sample.layouts import LAYOUTS


@click.command("demo", cls=Verb)
@click.option(
    "--out",
    type=common.PATH,
    metavar="DIR",
    help="Write the sample here. Default: in the cache.",
)
@click.option(
    "--layout",
    type=click.Choice(list(LAYOUTS)),
    default="2.16",
    show_default=True,
    help="The release to imitate.",
)
@click.option(
    "--python",
    metavar="PATH",
    help="A Python that has TensorFlow. Default: install that release.",
)
@bazel.program
@bazel.remote
@common.as_json
def command(
    *,
    out: Path | None,
    layout: str,
    python: str | None,
    bazel: str | None,
    remote: RemoteOptions,
    as_json: bool,
) -> int:
    """Apply the bundled sets to a small sample tree, and test them with Bazel.

    With no Bazel at hand, it uses `try`. The first run installs TensorFlow's wheel, about 1.5 GB,
    into the cache.

    \b
    Example:
      tfpatch demo --out sample
    """
    demo = run_demo(
        layout=layout,
        out=out,
        python=python,
        bazel=bazel,
        remote=remote,
        on_applied=None if as_json else _show_changes,
        reporter=output.REPORTER,
    )
    if as_json:
        output.print_json(_demo_json(demo))
    else:
        reports.show(demo.test)
        output.say(
            "\nThe sample stays. "
            f"Try `tfpatch diff`, `status` and `revert` with --tree {demo.changes.tree}"
        )
    return demo.test.exit_status


def _show_changes(changes: Changes) -> None:
    changes_view.show(changes, verbose=True)


def _demo_json(demo: DemoResult) -> Json:
    """Write the document that `apply --test` would print."""
    return {**changes_view.as_json(demo.changes), "test": reports.as_json(demo.test)}
