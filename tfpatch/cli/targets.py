from pathlib import Path

import click

from tfpatch.bazel import targets, tool
from tfpatch.bazel.affected import Affected
from tfpatch.checkout import access
from tfpatch.cli import options, output
from tfpatch.layout.root import find_root


@click.command("targets")
@options.tree
@options.scope
@click.option("--why", is_flag=True, help="Give each target's reasons.")
@click.option("--tests", is_flag=True, help="List only the tests.")
@click.option("--query", is_flag=True, help="Ask Bazel, which sees through macros but fetches the tree's dependencies.")
@options.bazel
@options.as_json
def command(
    tree: Path | None, scope: str, why: bool, tests: bool, query: bool, bazel: str | None, as_json: bool
) -> None:
    """List the Bazel targets that the applied sets affect. Needs no Bazel.

    \b
    Examples:
      tfpatch targets --why
      bazel test $(tfpatch targets --scope upstream --tests)
    """
    with access.opened(find_root(tree), output.note) as checkout:
        affected = Affected(checkout)
    asked = tool.find(bazel, affected.root) if query or bazel else None
    if scope == "all" and not asked:
        output.note("read from BUILD files, so the deps that macros add are missing; --query asks Bazel")
    chosen = [target for target in targets.choose(affected, scope, asked) if target.is_test or not tests]
    if as_json:
        rows = [{"label": str(t.label), "is_test": t.is_test, "reasons": t.reasons} for t in chosen]
        output.document({"scope": scope, "targets": rows})
        return
    for target in chosen:
        click.echo("\n    ".join([str(target.label), *(target.reasons if why else ())]))
