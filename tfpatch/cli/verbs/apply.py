"""`tfpatch apply`."""

from pathlib import Path

import click

from tfpatch.actions import build_options
from tfpatch.actions.apply import apply_sets
from tfpatch.actions.set_choice import NAME_A_SET, SetChoice
from tfpatch.cli import output
from tfpatch.cli.options import bazel, common, sets, trees
from tfpatch.cli.verb import BazelVerb
from tfpatch.cli.views import changes as changes_view
from tfpatch.effects.bazel.options import BuildOptions
from tfpatch.ground.system.errors import ExitStatus


@click.command("apply", cls=BazelVerb)
@sets.choice_with_bare_patches
@trees.tree_or_release
@common.dry_run
@common.no_check
@click.option("--commit", is_flag=True, help="Make one git commit for each set.")
@click.option(
    "--commit-each",
    is_flag=True,
    help="Make one git commit for each patch, with its author and message, as `git am` does.",
)
@click.option("-v", "--verbose", is_flag=True, help="List each edit.")
@click.option("--test", is_flag=True, help="Then run bazel-test, with the options on how to build.")
@bazel.for_tests
@common.junit
@common.as_json
def command(
    *,
    choice: SetChoice,
    tree: Path | None,
    dry_run: bool,
    no_check: bool,
    commit: bool,
    commit_each: bool,
    verbose: bool,
    test: bool,
    build: BuildOptions,
    junit: Path | None,
    as_json: bool,
) -> int:
    """Apply sets, and those that they require.

    All or nothing. A set that is applied already is replaced, and only what differs is written.

    \b
    Examples:
      tfpatch apply --mode standard
      tfpatch apply ./my_op --test --prebuilt
      tfpatch apply fix-gcc13.patch --base v2.15.1
    """
    if choice.is_empty:
        raise click.UsageError(NAME_A_SET)
    if commit and commit_each:
        raise click.UsageError("--commit and --commit-each do not go together.")
    if dry_run and (test or commit or commit_each):
        raise click.UsageError("--dry-run goes with neither --test nor --commit.")
    # A wrong option for the tests must show before anything is written.
    if test:
        build_options.require_consistent(build, for_tests=True)
    else:
        _refuse_options_for_tests(build, junit)

    changes = apply_sets(
        tree,
        choice,
        dry_run=dry_run,
        check=not no_check,
        commit=commit,
        commit_each=commit_each,
        reporter=output.REPORTER,
    )
    if not as_json:
        changes_view.show(changes, verbose=verbose)

    document = changes_view.as_json(changes)
    status: int = ExitStatus.SUCCESS
    if test:
        # A plain `apply` should not wait for Bazel's modules to load.
        from tfpatch.cli.verbs import bazel_test
        from tfpatch.cli.views import reports

        report = bazel_test.test_and_show(
            changes.tree, build, check=not no_check, junit=junit, as_json=as_json
        )
        document["test"] = reports.as_json(report)
        status = report.exit_status

    if as_json:
        output.print_json(document)
    return status


def _refuse_options_for_tests(build: BuildOptions, junit: Path | None) -> None:
    """Refuse the options that would have no effect without --test."""
    flags = build_options.flags_in_use(build)
    if build.arguments:
        flags.add("--")
    if junit:
        flags.add("--junit")
    if flags:
        raise click.UsageError(f"`{min(flags)}` needs --test.")
