from typing import Any

import click

from tfpatch.cli import options, output
from tfpatch.cli.headings import Verb
from tfpatch.cli.planned import planned
from tfpatch.ground.text.diff import gitdiff
from tfpatch.plan.set_plan import combine


@click.command("diff", cls=Verb)
@options.sets
@options.mode
@options.patches
@options.tree
@options.rev
@options.bare
@options.as_json
def command(as_json: bool, **selection: Any) -> None:
    """Print what sets do to the tree, as one git-style diff.

    The diff is against the tree without any set. With no set named, it shows the applied ones.

    \b
    Examples:
      tfpatch diff --mode all
      tfpatch diff ./my_op --rev v2.16.1 > my_op.diff
    """
    sets, plans = planned(**selection)
    if not sets:
        output.note("no sets are applied; name one, or give --mode")
    changes = combine(plans)
    if as_json:
        files = [{"path": change.path, "action": change.action} for change in changes]
        output.document(
            {"files": files, "diff": gitdiff.render(changes).decode(errors="surrogateescape")}
        )
    else:
        click.echo(gitdiff.render(changes), nl=False)
