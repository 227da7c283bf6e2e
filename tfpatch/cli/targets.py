from pathlib import Path

import click

from tfpatch.cli import bazel_options, options, output
from tfpatch.effects.bazel import confirming, full, remote, runner, targets
from tfpatch.effects.bazel.affected import Affected
from tfpatch.effects.bazel.remote import Remote
from tfpatch.effects.bazel.targets import Scope, Selection
from tfpatch.effects.checkout import access
from tfpatch.model.layout.root import find_root


@click.command("targets", cls=bazel_options.PassingThrough)
@options.tree
@options.scope
@click.option("--why", is_flag=True, help="Give each target's reasons.")
@click.option("--tests", is_flag=True, help="List only the tests.")
@click.option(
    "--query",
    is_flag=True,
    help="Ask Bazel, which sees through macros but fetches the tree's dependencies.",
)
@options.bazel
@options.as_json
def command(
    tree: Path | None,
    scope: str,
    why: bool,
    tests: bool,
    query: bool,
    bazel: str | None,
    as_json: bool,
    bazel_arguments: tuple[str, ...],
) -> None:
    """List the Bazel targets that the applied sets affect. Needs no Bazel.

    \b
    Examples:
      tfpatch targets --why
      bazel test $(tfpatch targets --scope upstream --tests)
    """
    asks_bazel = query or bool(bazel)
    if bazel_arguments and not asks_bazel:
        raise click.UsageError("Arguments after `--` need --query.")
    with access.opened(find_root(tree), output.note) as checkout:
        affected = Affected(checkout)

    selection = targets.choose(affected, Scope(scope))
    if asks_bazel:
        selection = _confirmed(affected, selection, Scope(scope), bazel, bazel_arguments)
    elif scope == Scope.ALL:
        output.note(
            "read from BUILD files, so the deps that macros add are missing; --query asks Bazel"
        )
        targets.add_reverse_deps(affected, selection)
    for label, reason in selection.left_out.items():
        output.note(f"{label} is left out: {reason}")

    for path in selection.unbuilt_files(affected, Scope(scope)):
        output.note(f"none of these targets builds {path}")

    chosen = [target for target in selection.in_order() if target.is_test or not tests]
    if as_json:
        rows = [{"label": str(t.label), "is_test": t.is_test, "reasons": t.reasons} for t in chosen]
        output.document({"scope": scope, "targets": rows})
        return
    for target in chosen:
        click.echo("\n    ".join([str(target.label), *(target.reasons if why else ())]))


def _confirmed(
    affected: Affected,
    selection: Selection,
    scope: Scope,
    given: str | None,
    arguments: tuple[str, ...],
) -> Selection:
    bazel = full.find_bazel(affected, given)
    settings, rest = remote.with_arguments(Remote(), arguments)
    with runner.opened(bazel, "test", settings, rest) as opened:
        confirmed = confirming.confirm(affected, selection, scope, opened)
    for doubt in confirmed.doubts:
        output.note(doubt)
    return confirmed.selection
