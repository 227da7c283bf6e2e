"""What `apply` or `revert` changed, as text and as JSON."""

from collections.abc import Mapping

import click

from tfpatch.actions.results.changes import Changes, FileAction, FileChange, SetChange
from tfpatch.actions.stops import Stop
from tfpatch.actions.wording import count
from tfpatch.cli import output
from tfpatch.cli.output import Json

# Where each partial set has stopped, by its name.
Stops = Mapping[str, Stop]

_NO_STOPS: Stops = {}
_ACTION_WIDTH = max(len(action) for action in FileAction)


def show(changes: Changes, *, verbose: bool = False, stops: Stops = _NO_STOPS) -> None:
    """Print each file and each set. With `verbose`, also list the edits in files that existed."""
    for file in changes.files:
        action = output.coloured(file.action.ljust(_ACTION_WIDTH))
        click.echo(f"  {action} {file.path}")
        if verbose and file.action is FileAction.EDIT:
            for edit in file.edits:
                click.echo(f"           {edit.summary} ({edit.set})")

    for set_change in changes.sets:
        _show_set(set_change, stops.get(set_change.name), dry_run=changes.dry_run)

    file_count = count(len(changes.files), "file")
    if changes.dry_run:
        click.echo(f"{file_count} would change; nothing was written.")
    else:
        click.echo(f"{file_count} changed.")


def describe_stop(stop: Stop) -> str:
    """Say how far a partial set is applied."""
    if stop.conflicts:
        return f"{output.coloured(stop.word)} in {stop.patch}"
    return f"{output.coloured(stop.word)}, up to {stop.patch}"


def stop_json(stop: Stop | None) -> Json:
    if not stop:
        return {}
    return {"until": stop.patch, "conflicts": stop.conflicts}


def _show_set(set_change: SetChange, stop: Stop | None, *, dry_run: bool) -> None:
    result = output.coloured(set_change.result)
    if stop:
        result = describe_stop(stop)
    elif dry_run:
        result = f"would be {result}"
    if set_change.commit:
        result += f", committed as {set_change.commit[:12]}"
    click.echo(f"{set_change.name} {set_change.version}: {result}")
    if stop:
        output.table([("conflict", path) for path in stop.conflicts], indent="  ")

    for note in set_change.notes:
        output.note(f"{set_change.name}: {note}")


def as_json(changes: Changes, stops: Stops = _NO_STOPS) -> Json:
    return {
        "tree": str(changes.tree),
        "dry_run": changes.dry_run,
        "sets": [_set_json(set_change, stops.get(set_change.name)) for set_change in changes.sets],
        "files": [_file_json(file) for file in changes.files],
    }


def _set_json(set_change: SetChange, stop: Stop | None) -> Json:
    return {
        "name": set_change.name,
        "version": set_change.version,
        "result": stop.word if stop else set_change.result,
        **stop_json(stop),
        "notes": set_change.notes,
        "commit": set_change.commit,
    }


def _file_json(file: FileChange) -> Json:
    edits = []
    for edit in file.edits:
        edits.append({"set": edit.set, "origin": edit.origin, "summary": edit.summary})
    return {"path": file.path, "action": file.action, "edits": edits}
