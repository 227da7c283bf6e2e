import sys
from pathlib import Path
from typing import Any

import click

from tfpatch.checkout import access, transition
from tfpatch.cli import options, output
from tfpatch.edits import gitdiff
from tfpatch.layout.root import find_root
from tfpatch.plan import combine
from tfpatch.planning.planner import plan_sets
from tfpatch.sets import library, sources
from tfpatch.tree.history import History
from tfpatch.tree.revision import RevisionTree


@click.command("diff")
@options.sets
@options.mode
@options.patches
@options.tree
@options.rev
@options.bare
@options.as_json
def command(
    words: tuple[str, ...],
    modes: tuple[str, ...],
    patches: Path | None,
    tree: Path | None,
    rev: str | None,
    as_json: bool,
    **for_bare: Any,
) -> None:
    """Print what sets do to the tree, as one git-style diff.

    The diff is against the tree without any set. With no set named, it shows the applied ones.

    \b
    Examples:
      tfpatch diff --mode all
      tfpatch diff ./my_op --rev v2.16.1 > my_op.diff
    """
    folder = sources.choose_library(patches)
    sets = library.in_order(library.with_requirements(library.select(words, modes, folder, **for_bare), {}, folder))
    if rev is not None:
        if not sets:
            raise click.UsageError("With --rev, name a set or give --mode.")
        root = find_root(tree, or_repository=True)
        plans = plan_sets(sets, RevisionTree(root, rev), History(root))
    else:
        with access.opened(find_root(tree), output.note) as checkout:
            plans = (
                plan_sets(sets, transition.base(checkout), History(checkout.root))
                if sets
                else [found.plan for found in checkout.sets]
            )
    if not plans:
        output.note("no sets are applied; name one, or give --mode")
    for plan in plans:
        for message in plan.notes:
            output.note(f"{plan.name}: {message}")
    changes = combine(plans)
    if as_json:
        files = [{"path": change.path, "action": change.action} for change in changes]
        output.document({"files": files, "diff": gitdiff.render(changes).decode(errors="surrogateescape")})
    else:
        sys.stdout.buffer.write(gitdiff.render(changes))
        sys.stdout.buffer.flush()
