"""`tfpatch bazel-test`."""

from pathlib import Path

import click

from tfpatch.actions import build_options, output_files
from tfpatch.actions.build import run_tests
from tfpatch.cli import output
from tfpatch.cli.options import bazel, common, trees
from tfpatch.cli.verb import BazelVerb
from tfpatch.cli.views import reports
from tfpatch.effects.bazel.options import BuildOptions
from tfpatch.effects.results.report import RunReport


@click.command("bazel-test", cls=BazelVerb)
@trees.tree_or_release
@bazel.for_tests
@common.junit
@common.no_check
@common.as_json
def command(
    *, tree: Path | None, build: BuildOptions, junit: Path | None, no_check: bool, as_json: bool
) -> int:
    """Test what the applied sets affect.

    The ordinary build takes hours. With --prebuilt, the pip wheel stands in for all that the sets
    do not own.

    \b
    Examples:
      tfpatch bazel-test --prebuilt
      tfpatch bazel-test --configure --scope upstream --junit results.xml -- --jobs=8
    """
    build_options.require_consistent(build, for_tests=True)
    report = test_and_show(tree, build, check=not no_check, junit=junit, as_json=as_json)
    if as_json:
        output.print_json(reports.as_json(report))
    return report.exit_status


def test_and_show(
    tree: Path | None, build: BuildOptions, *, check: bool, junit: Path | None, as_json: bool
) -> RunReport:
    """Run the tests, print them as text, and write the JUnit file.

    Printing JSON is left to the caller, since `apply --test` makes it part of its own document.
    """
    output_files.make_way(junit)
    report = run_tests(tree, build, check=check, reporter=output.REPORTER)
    if not as_json:
        reports.show(report)
    if junit:
        reports.write_junit(report, junit)
    return report
