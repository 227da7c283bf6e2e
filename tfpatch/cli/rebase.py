from contextlib import nullcontext
from pathlib import Path

import click

from tfpatch.authoring import rebasing
from tfpatch.authoring.rebasing import Progress
from tfpatch.checkout import access
from tfpatch.cli import options, output
from tfpatch.layout.root import MARKER, find_root
from tfpatch.sets import library, sources


@click.command("rebase")
@click.argument("word", metavar="[SET]", required=False)
@click.option("--onto", metavar="REV", help="The revision to port it to.")
@click.option("--from", "origin", metavar="REV", help="The revision that it fits. Default: its base, else HEAD.")
@click.option("--continue", "resume", is_flag=True, help="Go on, with the conflict as you have resolved it.")
@click.option("--skip", is_flag=True, help="Go on, and leave the part with the conflict out of the new release.")
@click.option("--abort", is_flag=True, help="Give up, and put the checkout's files back.")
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

    A conflict is written to the checkout with markers. Resolve it there, and use --continue.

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
    with access.opened(root, output.note, during_rebase=not word) if has_files else nullcontext() as checkout:
        progress = None
        if word and onto:
            folder = sources.choose_library(patches)
            progress = rebasing.advance(root, rebasing.begin(root, library.by_word(word, folder), onto, origin, folder))
        elif checkout and rebasing.in_progress(checkout) and not abort:
            progress = rebasing.advance(root, rebasing.resolved(checkout, skip))
        written = [] if dry_run else rebasing.carry_out(checkout, progress)
    is_waiting = bool(progress and progress.conflict and checkout and not dry_run)
    _show(progress, written, is_waiting, as_json)
    return 1 if progress and progress.conflict else 0


def _show(progress: Progress | None, written: list[str], is_waiting: bool, as_json: bool) -> None:
    outcomes, conflict = (progress.outcomes, progress.conflict) if progress else ([], None)
    names = [
        f"{o.entry.origin} {o.entry.file}"
        if o.entry.origin in ("files", "edit") and hasattr(o.entry, "file")
        else o.entry.origin
        for o in outcomes
    ]
    if as_json:
        parts = [
            {"part": name, "result": o.result.replace(" ", "-"), "notes": o.notes, "conflicts": list(o.conflicts)}
            for name, o in zip(names, outcomes, strict=True)
        ]
        result = "conflict" if conflict else "ported" if progress else "aborted"
        output.document({"result": result, "parts": parts, "written": written, "in_progress": is_waiting})
        return
    for name, outcome in zip(names, outcomes, strict=True):
        click.echo(
            "\n                    ".join(
                [f"{output.word(outcome.result.ljust(16))}  {name}", *outcome.notes, *outcome.conflicts]
            )
        )
    if conflict and is_waiting:
        click.echo(f"Resolve the markers in {', '.join(conflict.conflicts)}, then run `tfpatch rebase --continue`.")
    elif conflict:
        click.echo("Nothing was written. To resolve the conflicts, run this in a checkout, without --dry-run.")
    else:
        click.echo(
            f"{output.count(len(written), 'file')} of the set changed." if progress else "The rebase is given up."
        )
