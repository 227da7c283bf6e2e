from pathlib import Path
from typing import Any

import click

from tfpatch.cli import bazel_options, changes, options, output
from tfpatch.effects.checkout import access, commits, passed, transition, uncommitted
from tfpatch.effects.checkout.state import Checkout, Transition
from tfpatch.model.layout.root import find_root
from tfpatch.model.sets import library, locations


@click.command("apply", cls=bazel_options.PassingThrough)
@options.sets
@options.mode
@options.patches
@options.tree
@options.bare
@options.dry_run
@options.no_check
@click.option("--commit", is_flag=True, help="Make one git commit for each set.")
@click.option("-v", "--verbose", is_flag=True, help="List each edit.")
@click.option("--test", is_flag=True, help="Then run bazel-test, with the options on how to build.")
@bazel_options.for_tests
@options.as_json
def command(
    words: tuple[str, ...],
    modes: tuple[str, ...],
    patches: Path | None,
    tree: Path | None,
    dry_run: bool,
    no_check: bool,
    commit: bool,
    verbose: bool,
    test: bool,
    as_json: bool,
    **test_options: Any,
) -> int:
    """Apply sets, and those that they require.

    All or nothing. A set that is applied already is replaced, and only what differs is written.

    \b
    Examples:
      tfpatch apply --mode standard
      tfpatch apply ./my_op --test --prebuilt
      tfpatch apply fix-gcc13.patch --base v2.15.1
    """
    if not words and not modes:
        raise click.UsageError("Name a set, or give --mode. `tfpatch list` shows the sets.")
    if dry_run and (test or commit):
        raise click.UsageError("--dry-run goes with neither --test nor --commit.")
    for_bare = {key: test_options.pop(key) for key in options.BARE_NAMES}
    bazel_options.check(test_options, enabled=test)
    folder = locations.choose_library(patches)
    with access.opened(find_root(tree), output.note) as checkout:
        is_first = not checkout.sets and not dry_run
        with uncommitted.snapshot_meanwhile(checkout.root, is_needed=is_first) as earlier:
            chosen = library.select(words, modes, folder, **for_bare)
            change = transition.to_apply(checkout, chosen, folder)
            must_check = not no_check and not _is_checked(checkout, change)
            has_passed = must_check and _check(checkout, change)
            prepared = commits.prepare(checkout, change) if commit else None
            if not dry_run:
                transition.carry_out(checkout, change, earlier())
        if prepared:
            commits.publish(checkout, prepared)
        if has_passed and not dry_run:
            passed.record(checkout, change.writes)
    ids = prepared.ids if prepared else {}
    report = changes.as_document(checkout, change, dry_run, ids)
    if not as_json:
        changes.show(report, verbose)
    status = 0
    if test:
        from tfpatch.cli.bazel_test import run

        status, report["test"] = run(checkout.root, as_json, no_check=no_check, **test_options)
    if as_json:
        output.document(report)
    return status


def _is_checked(checkout: Checkout, change: Transition) -> bool:
    """Whether the check has passed on just these sets, and nothing that it read has changed since."""
    return (
        change.sets == checkout.sets
        and not change.writes
        and passed.holds(checkout.state_folder, checkout.root)
    )


def _check(checkout: Checkout, change: Transition) -> bool:
    """Stops on errors in the sets being applied. True where the other sets have none either."""
    from tfpatch.actions.check_checkout import check_transition
    from tfpatch.cli.findings import stop_on_errors

    result = check_transition(checkout, change)
    is_clean = not result.errors
    result.keep(
        lambda finding, _: any(
            name in change.outcomes for name in result.sets[finding] or change.outcomes
        )
    )
    stop_on_errors(result, "nothing was changed")
    return is_clean
