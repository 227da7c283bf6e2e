from pathlib import Path
from typing import Any

import click

from tfpatch.checkout import access, passed, repeats, uncommitted
from tfpatch.checkout.state import Checkout, Transition
from tfpatch.cli import bazel_options, changes, options, output
from tfpatch.layout.root import find_root
from tfpatch.sets import sources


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
@click.option("--test", is_flag=True, help="Then run bazel-test. The options below are that verb's.")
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
    folder = sources.choose_library(patches)
    asked = repeats.request(words, folder, modes, for_bare)
    with access.opened(find_root(tree), output.note) as checkout:
        change = None if commit else repeats.repeated(checkout, asked)
        ids: dict[str, str] = {}
        if not change:
            change, ids = _apply(checkout, (words, modes, folder), for_bare, asked, no_check, dry_run, commit)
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


def _apply(
    checkout: Checkout,
    selection: tuple[tuple[str, ...], tuple[str, ...], Path],
    for_bare: dict[str, Any],
    asked: str,
    no_check: bool,
    dry_run: bool,
    commit: bool,
) -> tuple[Transition, dict[str, str]]:
    """Also returns each set's commit. The imports are here, since a repeated `apply` needs none of them."""
    with uncommitted.snapshot_meanwhile(checkout.root, is_needed=not checkout.sets and not dry_run) as earlier:
        from tfpatch.checkout import commits, transition
        from tfpatch.sets import library

        change = transition.to_apply(checkout, library.select(*selection, **for_bare), selection[2])
        is_known = (
            change.sets == checkout.sets and not change.writes and passed.requests(checkout.state_folder) is not None
        )
        has_passed = not no_check and not is_known and _check(checkout, change)
        prepared = commits.prepare(checkout, change) if commit else None
        if not dry_run:
            transition.carry_out(checkout, change, earlier())
            if has_passed:
                passed.record(checkout, {asked: list(change.outcomes)})
            elif is_known:
                passed.add_request(checkout.state_folder, asked, list(change.outcomes))
    if prepared:
        commits.publish(checkout, prepared)
    return change, prepared.ids if prepared else {}


def _check(checkout: Checkout, change: Transition) -> bool:
    """Stops on errors in the sets being applied. True where the other sets have none either."""
    from tfpatch.check.checkouts import check_transition
    from tfpatch.cli.findings import stop_on_errors

    result = check_transition(checkout, change)
    is_clean = not result.errors
    result.keep(lambda finding, _: any(name in change.outcomes for name in result.sets[finding] or change.outcomes))
    stop_on_errors(result, "nothing was changed")
    return is_clean
