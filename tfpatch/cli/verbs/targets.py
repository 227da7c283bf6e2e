"""`tfpatch targets`."""

from collections.abc import Sequence
from pathlib import Path

import click

from tfpatch.actions.build import list_targets
from tfpatch.cli import output
from tfpatch.cli.options import bazel, common, trees
from tfpatch.cli.output import Json
from tfpatch.cli.verb import BazelVerb
from tfpatch.effects.bazel.options import Scope
from tfpatch.effects.bazel.selection import Target


@click.command("targets", cls=BazelVerb)
@trees.tree_or_release
@bazel.scope
@click.option("--why", is_flag=True, help="Give each target's reasons.")
@click.option("--tests", "only_tests", is_flag=True, help="List only the tests.")
@click.option(
    "--query",
    is_flag=True,
    help="Ask Bazel, which sees through macros but fetches the tree's dependencies.",
)
@bazel.program
@common.as_json
def command(
    *,
    tree: Path | None,
    scope: Scope,
    why: bool,
    only_tests: bool,
    query: bool,
    bazel: str | None,
    arguments: tuple[str, ...],
    as_json: bool,
) -> None:
    """List the Bazel targets that the applied sets affect. Needs no Bazel.

    \b
    Examples:
      tfpatch targets --why
      bazel test $(tfpatch targets --scope upstream --tests)
    """
    target_list = list_targets(
        tree,
        scope=scope,
        query=query,
        bazel=bazel,
        bazel_arguments=arguments,
        reporter=output.REPORTER,
    )
    targets = target_list.targets
    if only_tests:
        targets = [target for target in targets if target.is_test]

    if as_json:
        output.print_json(_targets_json(scope, targets))
        return
    for target in targets:
        click.echo(str(target.label))
        if why:
            for reason in target.reasons:
                click.echo(f"    {reason}")


def _targets_json(scope: Scope, targets: Sequence[Target]) -> Json:
    return {"scope": scope, "targets": [_target_json(target) for target in targets]}


def _target_json(target: Target) -> Json:
    return {"label": str(target.label), "is_test": target.is_test, "reasons": target.reasons}
