"""`tfpatch status`."""

from collections.abc import Mapping
from pathlib import Path

import click

from tfpatch.actions.results.status import SetState, SetStatus, Status
from tfpatch.actions.status import read_status_and_stops
from tfpatch.actions.stops import Stop
from tfpatch.actions.wording import in_words
from tfpatch.cli import output
from tfpatch.cli.options import common, trees
from tfpatch.cli.output import Json
from tfpatch.cli.verb import Verb
from tfpatch.cli.views import changes as changes_view


@click.command("status", cls=Verb)
@trees.tree_or_release
@common.as_json
def command(*, tree: Path | None, as_json: bool) -> None:
    """Show the sets in a checkout, and where each stands.

    \b
    applied      its files are as tfpatch left them
    modified     some have been edited since
    out of date  the set has changed, or the tree under it; apply it again
    gone         its edits are no longer there, as after `git reset --hard`
    partial      it is applied only up to one of its patches
    conflict     the same, and that patch waits for you to resolve and capture it

    \b
    Example:
      tfpatch status --tree ~/tensorflow
    """
    status, stops = read_status_and_stops(tree, reporter=output.REPORTER)
    if as_json:
        output.print_json(_status_json(status, stops))
        return

    if not status.sets:
        click.echo("No sets are applied.")
    for set_status in status.sets:
        stop = stops.get(set_status.name)
        click.echo(_headline(set_status, stop))
        if stop:
            output.table([("conflict", path) for path in stop.conflicts], indent="  ")
        if set_status.state is SetState.GONE:
            _show_leftovers(set_status)
        else:
            _show_details(set_status)


def _headline(set_status: SetStatus, stop: Stop | None) -> str:
    state = output.coloured(in_words(set_status.state))
    if stop:
        state = changes_view.describe_stop(stop)
    # A set has one state, and its user needs to know both of these.
    if (stop or set_status.state is SetState.MODIFIED) and set_status.source_changed:
        state += f", {output.coloured('out of date')}"

    source = set_status.source
    if set_status.source_changed is None:
        source += ", which cannot be read now"
    return f"{set_status.name} {set_status.version}: {state} (from {source})"


def _show_leftovers(set_status: SetStatus) -> None:
    """Mention the files of a gone set that remain, as untracked ones do after `git reset`."""
    accounted_for = {*set_status.gone_files, *set_status.upstream_files}
    if not accounted_for.issuperset(set_status.files):
        click.echo(
            "  its new files are still there; "
            "`tfpatch apply` restores it, `tfpatch revert` removes them"
        )


def _show_details(set_status: SetStatus) -> None:
    paths_by_kind = {
        "modified": set_status.modified_files,
        "gone": set_status.gone_files,
        "upstream": set_status.upstream_files,
        "stale": set_status.stale_files,
    }
    rows = []
    for kind, paths in paths_by_kind.items():
        for path in paths:
            rows.append((kind, path))
    output.table(rows, indent="  ")

    if set_status.stale_files:
        click.echo("  on the tree as it is now, the set makes other edits; apply it again")
    if set_status.misfits:
        click.echo("  it no longer fits the tree; `tfpatch diff` says why")
    for note in set_status.notes:
        output.note(f"{set_status.name}: {note}")


def _status_json(status: Status, stops: Mapping[str, Stop]) -> Json:
    return {
        "tree": str(status.tree),
        "sets": [_set_json(set_status, stops.get(set_status.name)) for set_status in status.sets],
        "rebase_in_progress": status.rebase_in_progress,
    }


def _set_json(set_status: SetStatus, stop: Stop | None) -> Json:
    made_on = None
    if set_status.made_on:
        made_on = {"commit": set_status.made_on.commit, "release": set_status.made_on.release}
    return {
        "name": set_status.name,
        "version": set_status.version,
        "source": set_status.source,
        "state": stop.word if stop else set_status.state,
        **changes_view.stop_json(stop),
        "out_of_date": set_status.source_changed,
        "files": set_status.files,
        "modified_files": set_status.modified_files,
        "gone_files": set_status.gone_files,
        "upstream_files": set_status.upstream_files,
        "stale_files": set_status.stale_files,
        "misfits": [str(misfit) for misfit in set_status.misfits],
        "made_on": made_on,
        "notes": set_status.notes,
    }
