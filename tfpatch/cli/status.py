from pathlib import Path
from typing import Any

import click

from tfpatch.checkout import access, survey
from tfpatch.cli import options, output
from tfpatch.layout.root import find_root


@click.command("status")
@options.tree
@options.as_json
def command(tree: Path | None, as_json: bool) -> None:
    """Show the sets in a checkout, and where each stands.

    \b
    applied      its files are as tfpatch left them
    modified     some have been edited since
    out of date  the set itself has changed; apply it again
    gone         its edits are no longer there, as after `git reset --hard`

    \b
    Example:
      tfpatch status --tree ~/tensorflow
    """
    with access.opened(find_root(tree), output.note, during_rebase=True) as checkout:
        if checkout.rebase:
            output.note(f"a rebase waits for you to resolve {', '.join(checkout.rebase.saved)}")
        sets = [_describe(standing) for standing in survey.survey(checkout) + survey.survey_aside(checkout)]
    if as_json:
        output.document({"tree": str(checkout.root), "sets": sets, "rebase_in_progress": bool(checkout.rebase)})
        return
    if not sets:
        click.echo("No sets are applied.")
    for found in sets:
        states = [found["state"], *["out of date"] * (found["state"] == "modified" and found["out_of_date"] is True)]
        missing = ", which cannot be read now" * (found["out_of_date"] is None)
        words = ", ".join(output.word(state.replace("-", " ")) for state in states)
        click.echo(f"{found['name']} {found['version']}: {words} (from {found['source']}{missing})")
        if found["state"] == "modified":
            output.table([(kind, path) for kind in ("modified", "gone") for path in found[f"{kind}_files"]], "  ")
        elif found["state"] == "gone" and len(found["gone_files"]) < len(found["files"]):
            click.echo("  its new files are still there; `tfpatch apply` restores it, `tfpatch revert` removes them")


def _describe(standing: survey.Standing) -> dict[str, Any]:
    applied = standing.applied
    out_of_date = survey.is_out_of_date(applied)
    state = "modified" if standing.gone or standing.modified else "out-of-date" if out_of_date else "applied"
    return {
        "name": applied.name,
        "version": applied.plan.version,
        "source": applied.source,
        "state": "gone" if standing.is_gone else state,
        "out_of_date": out_of_date,
        "files": [change.path for change in applied.plan.changes],
        "modified_files": standing.modified,
        "gone_files": standing.gone,
    }
