"""`tfpatch diff`."""

from pathlib import Path

import click

from tfpatch.actions.diff import Diff, diff_sets
from tfpatch.actions.set_choice import SetChoice
from tfpatch.cli import output
from tfpatch.cli.options import common, sets, trees
from tfpatch.cli.output import Json
from tfpatch.cli.verb import Verb


@click.command("diff", cls=Verb)
@sets.choice_with_bare_patches
@trees.tree_or_release
@trees.rev
@common.as_json
def command(*, choice: SetChoice, tree: Path | None, rev: str | None, as_json: bool) -> None:
    """Print what sets do to the tree, as one git-style diff.

    The diff is against the tree without any set. With no set named, it shows the applied ones.
    SET:PATCH shows one patch; the start of its file name will do.

    \b
    Examples:
      tfpatch diff --mode all
      tfpatch diff ./my_op --rev v2.16.1 > my_op.diff
      tfpatch diff ./pkg:0015
    """
    diff = diff_sets(tree, choice, rev=rev, reporter=output.REPORTER)
    if as_json:
        output.print_json(_diff_json(diff))
    else:
        click.echo(diff.text, nl=False)


def _diff_json(diff: Diff) -> Json:
    return {
        "files": [{"path": change.path, "action": change.action} for change in diff.files],
        # A file need not be UTF-8. Decoded in this way, a reader can get its bytes back.
        "diff": diff.text.decode(errors="surrogateescape"),
    }
