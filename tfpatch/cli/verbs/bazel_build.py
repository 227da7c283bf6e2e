"""`tfpatch bazel-build`."""

from pathlib import Path

import click

from tfpatch.actions import build_options
from tfpatch.actions.build import run_build
from tfpatch.cli import output
from tfpatch.cli.options import bazel, common, trees
from tfpatch.cli.verb import BazelVerb
from tfpatch.cli.views import reports
from tfpatch.effects.bazel.options import BuildOptions


@click.command("bazel-build", cls=BazelVerb)
@trees.tree_or_release
@bazel.for_builds
@common.no_check
@common.as_json
def command(*, tree: Path | None, build: BuildOptions, no_check: bool, as_json: bool) -> int:
    """Build what the applied sets affect.

    \b
    Examples:
      tfpatch bazel-build --configure
      tfpatch bazel-build --pip-package -- --config=opt
    """
    build_options.require_consistent(build, for_tests=False)
    report = run_build(tree, build, check=not no_check, reporter=output.REPORTER)
    if as_json:
        output.print_json(reports.as_json(report))
    else:
        reports.show(report)
    return report.exit_status
