"""What `apply` or `revert` changed, as text and as JSON."""

import click

from tfpatch.actions.results.changes import Changes, FileAction, FileChange, SetChange
from tfpatch.actions.wording import count
from tfpatch.cli import output
from tfpatch.cli.output import Json

_ACTION_WIDTH = max(len(action) for action in FileAction)


def show(changes: Changes, *, verbose: bool = False) -> None:
    """Print each file and each set. With `verbose`, also list the edits in files that existed."""
    for file in changes.files:
        action = output.coloured(file.action.ljust(_ACTION_WIDTH))
        click.echo(f"  {action} {file.path}")
        if verbose and file.action is FileAction.EDIT:
            for edit in file.edits:
                click.echo(f"           {edit.summary} ({edit.set})")

    for set_change in changes.sets:
        _show_set(set_change, dry_run=changes.dry_run)

    file_count = count(len(changes.files), "file")
    if changes.dry_run:
        click.echo(f"{file_count} would change; nothing was written.")
    else:
        click.echo(f"{file_count} changed.")


def _show_set(set_change: SetChange, *, dry_run: bool) -> None:
    result = output.coloured(set_change.result)
    if dry_run:
        result = f"would be {result}"
    if set_change.commit:
        result += f", committed as {set_change.commit[:12]}"
    click.echo(f"{set_change.name} {set_change.version}: {result}")

    for note in set_change.notes:
        output.note(f"{set_change.name}: {note}")


def as_json(changes: Changes) -> Json:
    return {
        "tree": str(changes.tree),
        "dry_run": changes.dry_run,
        "sets": [_set_json(set_change) for set_change in changes.sets],
        "files": [_file_json(file) for file in changes.files],
    }


def _set_json(set_change: SetChange) -> Json:
    return {
        "name": set_change.name,
        "version": set_change.version,
        "result": set_change.result,
        "notes": set_change.notes,
        "commit": set_change.commit,
    }


def _file_json(file: FileChange) -> Json:
    edits = []
    for edit in file.edits:
        edits.append({"set": edit.set, "origin": edit.origin, "summary": edit.summary})
    return {"path": file.path, "action": file.action, "edits": edits}
