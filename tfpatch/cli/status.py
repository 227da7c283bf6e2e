from pathlib import Path
from typing import Any

import click

from tfpatch.cli import options, output
from tfpatch.cli.headings import Verb
from tfpatch.effects.checkout import access, outlook, survey
from tfpatch.effects.checkout.outlook import Outlook
from tfpatch.effects.checkout.state import Standing
from tfpatch.model.layout.root import find_root


@click.command("status", cls=Verb)
@options.tree
@options.as_json
def command(tree: Path | None, as_json: bool) -> None:
    """Show the sets in a checkout, and where each stands.

    \b
    applied      its files are as tfpatch left them
    modified     some have been edited since
    out of date  the set has changed, or the tree under it; apply it again
    gone         its edits are no longer there, as after `git reset --hard`

    \b
    Example:
      tfpatch status --tree ~/tensorflow
    """
    with access.opened(find_root(tree), output.note, during_rebase=True) as checkout:
        if checkout.rebase:
            output.note(f"a rebase waits for you to resolve {', '.join(checkout.rebase.saved)}")
            checkout = survey.settled(checkout)
        outlooks = outlook.of(checkout)
        sets = []
        for name, standing in checkout.standings.items():
            sets.append(_describe(standing, outlooks.get(name)))
    if as_json:
        output.document(
            {"tree": str(checkout.root), "sets": sets, "rebase_in_progress": bool(checkout.rebase)},
        )
        return
    if not sets:
        click.echo("No sets are applied.")
    for description in sets:
        _show(description)


def _describe(standing: Standing, ahead: Outlook | None) -> dict[str, Any]:
    """A set that is gone has no outlook."""
    applied = standing.applied
    ahead = ahead or Outlook(notes=())
    files = sorted({change.path for change in (*applied.plan.changes, *applied.dormant)})
    out_of_date = survey.is_out_of_date(applied)
    gone_files = standing.gone

    if standing.is_gone:
        state = "gone"
    elif ahead.other_edits and not files:
        # The tree had all of the set as its own, and has moved to a commit that lacks it.
        state = "gone"
        files = list(ahead.other_edits)
        gone_files = ahead.other_edits
    elif standing.gone or standing.modified:
        state = "modified"
    elif out_of_date or ahead.other_edits or ahead.misfits:
        state = "out-of-date"
    else:
        state = "applied"

    made_on = None
    if applied.inputs:
        made_on = {"commit": applied.inputs.commit, "release": applied.inputs.release}
    return {
        "name": applied.name,
        "version": applied.plan.version,
        "source": applied.source,
        "state": state,
        "out_of_date": out_of_date,
        "files": files,
        "modified_files": standing.modified,
        "gone_files": gone_files,
        "upstream_files": standing.upstream,
        "stale_files": ahead.other_edits,
        "misfits": ahead.misfits,
        "made_on": made_on,
        "notes": ahead.notes,
    }


def _show(description: dict[str, Any]) -> None:
    name, state = description["name"], description["state"]
    words = [output.word(state.replace("-", " "))]
    if state == "modified" and description["out_of_date"]:
        words.append(output.word("out of date"))
    source = description["source"]
    if description["out_of_date"] is None:
        source += ", which cannot be read now"
    click.echo(f"{name} {description['version']}: {', '.join(words)} (from {source})")

    if state == "gone":
        accounted_for = {*description["gone_files"], *description["upstream_files"]}
        if set(description["files"]) - accounted_for:
            click.echo(
                "  its new files are still there; `tfpatch apply` restores it, `tfpatch revert` removes them",
            )
        return
    rows = []
    for kind in ("modified", "gone", "upstream", "stale"):
        rows += [(kind, path) for path in description[f"{kind}_files"]]
    output.table(rows, "  ")
    if description["stale_files"]:
        click.echo("  on the tree as it is now, the set makes other edits; apply it again")
    if description["misfits"]:
        click.echo("  it no longer fits the tree; `tfpatch diff` says why")
    for message in description["notes"]:
        output.note(f"{name}: {message}")
