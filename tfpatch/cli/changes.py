"""How apply and revert report a transition."""

from collections.abc import Mapping
from typing import Any

import click

from tfpatch.cli import output
from tfpatch.effects.checkout import presence, uncommitted
from tfpatch.effects.checkout.presence import Presence
from tfpatch.effects.checkout.state import Checkout, Transition
from tfpatch.plan.set_plan import SetPlan


def as_document(
    checkout: Checkout, transition: Transition, dry_run: bool, commits: Mapping[str, str]
) -> dict[str, Any]:
    plans = {
        applied.name: applied.plan
        for applied in (*checkout.aside, *checkout.sets, *transition.sets)
    }
    staying = {applied.name: applied.plan for applied in transition.sets}
    edits: dict[str, list[dict[str, str]]] = {}
    for plan in (plan for plan in staying.values() if plan.name in transition.outcomes):
        for step in plan.steps:
            edits.setdefault(step.path, []).append(
                {"set": plan.name, "origin": step.origin, "summary": step.summary}
            )
    return {
        "tree": str(checkout.root),
        "dry_run": dry_run,
        "sets": [
            {
                "name": name,
                "version": plan.version,
                "result": transition.outcomes[name],
                "notes": _notes(checkout, transition, plan),
                "commit": commits.get(name),
            }
            for name, plan in plans.items()
            if name in transition.outcomes
        ],
        "files": [
            {"path": change.path, "action": change.action, "edits": edits.get(change.path, [])}
            for change in transition.writes
        ],
    }


def _notes(checkout: Checkout, transition: Transition, plan: SetPlan) -> list[str]:
    """The plan's own notes, and where the files end up otherwise than the result suggests."""
    outcome = transition.outcomes[plan.name]
    standing = checkout.standings.get(plan.name)
    if outcome == "forgotten":
        return []
    if outcome == "reverted":
        return _notes_on_revert(checkout, plan)
    notes = list(plan.notes)
    if standing and standing.overridden and not standing.is_gone:
        notes.append(f"you have changed its lines in {', '.join(standing.overridden)}; that stays")
    return notes


def _notes_on_revert(checkout: Checkout, plan: SetPlan) -> list[str]:
    """Says where edits of a set are still to be found."""
    notes = []
    if upstream := checkout.standings[plan.name].upstream:
        notes.append(f"its edits to {', '.join(upstream)} are in the tree without it, and stay")
    elif not plan.changes and not checkout.standings[plan.name].is_gone:
        notes.append("it had changed no file here, so there was nothing to undo")
    if not (plan.changes and checkout.head.commit):
        return notes

    staged = uncommitted.staged(checkout.root, [change.path for change in plan.changes])
    paths = []
    for change in plan.changes:
        if change.path not in staged:
            continue
        edits = presence.locate(change, staged[change.path])
        if not change.before or presence.having(Presence.PRESENT, edits):
            paths.append(change.path)
    if paths:
        notes.append(
            f"git's index still has its edits to {', '.join(paths)}; `git add` those files"
        )
    return notes


def show(report: Mapping[str, Any], verbose: bool = False) -> None:
    for file in report["files"]:
        click.echo(f"  {output.word(file['action'].ljust(6))} {file['path']}")
        for edit in file["edits"] if verbose and file["action"] == "edit" else ():
            click.echo(f"           {edit['summary']} ({edit['set']})")
    for found in report["sets"]:
        result = f"{'would be ' * report['dry_run']}{output.word(found['result'])}"
        commit = f", committed as {found['commit'][:12]}" if found["commit"] else ""
        click.echo(f"{found['name']} {found['version']}: {result}{commit}")
        for message in found["notes"]:
            output.note(f"{found['name']}: {message}")
    files = output.count(len(report["files"]), "file")
    click.echo(
        f"{files} would change; nothing was written." if report["dry_run"] else f"{files} changed."
    )
