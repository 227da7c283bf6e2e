from contextlib import nullcontext
from pathlib import Path

import click

from tfpatch.cli import options, output
from tfpatch.cli.headings import Verb
from tfpatch.effects.authoring import rebasing
from tfpatch.effects.authoring.rebasing import Effects, Progress
from tfpatch.effects.checkout import access
from tfpatch.model.layout.root import MARKER, find_root
from tfpatch.model.sets import library, locations
from tfpatch.model.sets.model import Entry
from tfpatch.plan.planning import planner


@click.command("rebase", cls=Verb)
@click.argument("word", metavar="[SET]", required=False)
@click.option("--onto", metavar="REV", help="The revision to port it to.")
@click.option(
    "--from",
    "origin",
    metavar="REV",
    help="The revision that it fits. Default: its base, else HEAD.",
)
@click.option(
    "--continue", "resume", is_flag=True, help="Go on, with the conflict as you have resolved it."
)
@click.option(
    "--skip",
    is_flag=True,
    help="Go on, and leave the part with the conflict out of the new release.",
)
@click.option(
    "--abort", is_flag=True, help="Give up, and put back the files that you have not edited."
)
@options.patches
@options.tree
@options.dry_run
@options.as_json
def command(
    word: str | None,
    onto: str | None,
    origin: str | None,
    resume: bool,
    skip: bool,
    abort: bool,
    patches: Path | None,
    tree: Path | None,
    dry_run: bool,
    as_json: bool,
) -> int:
    """Port a set to another release. It goes on serving the old one.

    A conflict is written to the checkout with markers. Resolve it there, in any
    file, and use --continue.

    \b
    Example:
      tfpatch rebase ./fork --onto v2.16.1
    """
    if resume + skip + abort != (0 if word and onto else 1) or (bool(word), bool(onto)) in (
        (True, False),
        (False, True),
    ):
        raise click.UsageError("Give SET and --onto, or one of --continue, --skip and --abort.")
    root = find_root(tree, or_repository=bool(word))
    has_files = (root / MARKER).is_file()
    with (
        access.opened(root, output.note, during_rebase=not word)
        if has_files
        else nullcontext() as checkout
    ):
        progress = None
        if word and onto:
            folder = locations.choose_library(patches)
            progress = rebasing.advance(
                root, rebasing.begin(root, library.by_word(word, folder), onto, origin, folder)
            )
        elif checkout and rebasing.in_progress(checkout) and not abort:
            progress = rebasing.skip(checkout) if skip else rebasing.resume(checkout)
        effects = Effects() if dry_run else rebasing.carry_out(checkout, progress)
    conflict = progress.conflict if progress else None
    is_waiting = bool(conflict and checkout and not dry_run)
    notes = [*(progress.notes if progress else []), *effects.notes]
    if as_json:
        output.document(_document(progress, effects, is_waiting, notes))
    elif progress:
        _show(progress, effects, is_waiting)
    else:
        click.echo("The rebase is given up.")
    for note in notes:
        output.note(note)
    for revision, reason in progress.unserved if progress else []:
        output.say(f"{output.word('warning:')} {revision} is no longer served: {reason}")
    return 1 if conflict else 0


def _part_name(entry: Entry) -> str:
    return planner.title(entry) if entry.origin in ("files", "edit") else entry.origin


def _document(
    progress: Progress | None, effects: Effects, is_waiting: bool, notes: list[str]
) -> object:
    document: dict[str, object] = {
        "result": "aborted",
        "parts": [],
        "written": effects.written,
        "in_progress": is_waiting,
        "left_out": [],
        "no_longer_served": [],
        "notes": notes,
    }
    if progress:
        document["result"] = "conflict" if progress.conflict else "ported"
        document["parts"] = [
            {
                "part": _part_name(outcome.entry),
                "result": outcome.result.replace(" ", "-"),
                "notes": outcome.notes,
                "conflicts": list(outcome.conflicts),
            }
            for outcome in progress.outcomes
        ]
        document["left_out"] = [
            {"part": _part_name(entry), "tensorflow": str(entry.tensorflow)}
            for entry in progress.left_out
        ]
        document["no_longer_served"] = [unserved._asdict() for unserved in progress.unserved]
    return document


def _show(progress: Progress, effects: Effects, is_waiting: bool) -> None:
    for outcome in progress.outcomes:
        click.echo(f"{output.word(outcome.result.ljust(16))}  {_part_name(outcome.entry)}")
        for line in (*outcome.notes, *outcome.conflicts):
            click.echo(f"{'':20}{line}")
    for entry in progress.left_out:
        click.echo(
            f"{'left out':16}  {_part_name(entry)}, which is for TensorFlow {entry.tensorflow}"
        )
    if progress.conflict and is_waiting:
        paths = ", ".join(progress.conflict.conflicts)
        click.echo(f"Resolve the markers in {paths}, then run `tfpatch rebase --continue`.")
    elif progress.conflict:
        click.echo(
            "Nothing was written. To resolve the conflicts, run this in a checkout, without --dry-run."
        )
    else:
        click.echo(f"{output.count(len(effects.written), 'file')} of the set changed.")
