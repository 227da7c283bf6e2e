"""`tfpatch apply`."""

from pathlib import Path

import click

from tfpatch.actions import build_options
from tfpatch.actions.apply import apply_in_part, apply_sets
from tfpatch.actions.set_choice import NAME_A_SET, SetChoice
from tfpatch.cli import output
from tfpatch.cli.options import bazel, common, sets, trees
from tfpatch.cli.verb import BazelVerb
from tfpatch.cli.views import changes as changes_view
from tfpatch.effects.bazel.options import BuildOptions
from tfpatch.ground.system.errors import ExitStatus

_AFTER_A_CONFLICT = (
    "resolve each conflict, or leave its file out with `tfpatch capture --skip PATH`; "
    "run `tfpatch capture`, and then this command again"
)


@click.command("apply", cls=BazelVerb)
@sets.choice_with_bare_patches
@trees.tree_or_release
@common.dry_run
@common.no_check
@click.option("--until", metavar="PATCH", help="Stop after this patch, so that `capture` edits it.")
@click.option(
    "--markers",
    is_flag=True,
    help="Stop at the first patch that does not fit, and write its conflicts into the files.",
)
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
    until: str | None,
    markers: bool,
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
      tfpatch apply ./pkg --until 0007
    """
    if choice.is_empty:
        raise click.UsageError(NAME_A_SET)
    if (until or markers) and (test or commit or commit_each):
        raise click.UsageError("--until and --markers go with neither --test nor --commit.")
    if commit and commit_each:
        raise click.UsageError("--commit and --commit-each do not go together.")
    if dry_run and (test or commit or commit_each):
        raise click.UsageError("--dry-run goes with neither --test nor --commit.")
    # A wrong option for the tests must show before anything is written.
    if test:
        build_options.require_consistent(build, for_tests=True)
    else:
        _refuse_options_for_tests(build, junit)

    if until or markers:
        changes, stops = apply_in_part(
            tree,
            choice,
            until=until,
            markers=markers,
            dry_run=dry_run,
            check=not no_check,
            reporter=output.REPORTER,
        )
    else:
        changes, stops = apply_sets(
            tree,
            choice,
            dry_run=dry_run,
            check=not no_check,
            commit=commit,
            commit_each=commit_each,
            reporter=output.REPORTER,
        )
    if not as_json:
        changes_view.show(changes, verbose=verbose, stops=stops)

    document = changes_view.as_json(changes, stops)
    status: int = ExitStatus.SUCCESS
    if any(stop.conflicts for stop in stops.values()):
        status = ExitStatus.REFUSED
        if not dry_run:
            output.note(_AFTER_A_CONFLICT)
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
