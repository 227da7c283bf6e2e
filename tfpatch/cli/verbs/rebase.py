"""`tfpatch rebase`."""

from pathlib import Path

import click

from tfpatch.actions.rearrange import Request, rearrange_set
from tfpatch.actions.rebase import (
    PortedPart,
    RebaseResult,
    RebaseState,
    Resumption,
    resume_rebase,
    start_rebase,
)
from tfpatch.actions.wording import count
from tfpatch.cli import output
from tfpatch.cli.options import common, sets, trees
from tfpatch.cli.options.groups import group
from tfpatch.cli.output import Json
from tfpatch.cli.verb import Verb
from tfpatch.effects.authoring.rebase.entry_outcome import EntryResult
from tfpatch.ground.system.errors import ExitStatus

_RESULT_WIDTH = max(len(result) for result in EntryResult)
_DETAIL_INDENT = " " * (_RESULT_WIDTH + 4)


def _given_resumptions(*, go_on: bool, skip: bool, abort: bool) -> list[Resumption]:
    flags = {Resumption.CONTINUE: go_on, Resumption.SKIP: skip, Resumption.ABORT: abort}
    return [resumption for resumption, is_given in flags.items() if is_given]


_resumptions = group(
    "resumptions",
    _given_resumptions,
    click.option(
        "--continue",
        "go_on",
        is_flag=True,
        help="Go on, with the conflict as you have resolved it.",
    ),
    click.option(
        "--skip",
        is_flag=True,
        help="Go on, and leave the part with the conflict out of the new release. "
        "With PATHs, leave out only those files.",
    ),
    click.option(
        "--abort",
        is_flag=True,
        help="Give up, and put back the files that you have not edited.",
    ),
)

_request = group(
    "request",
    Request,
    click.option("--drop", multiple=True, metavar="PATCH", help="Take this patch out. Repeatable."),
    click.option("--move", metavar="PATCH", help="Put this patch last, or --before another."),
    click.option("--before", metavar="PATCH", help="Where --move puts it."),
    click.option("--fold", metavar="PATCH", help="Make this patch a part of the one before it."),
    click.option(
        "--prune-to",
        metavar="RANGE",
        help='Serve only these releases, such as ">=2.16". Delete the entries for others.',
    ),
)


@click.command("rebase", cls=Verb)
@click.argument("words", metavar="[SET | PATH...]", nargs=-1)
@click.option("--onto", metavar="REV", help="The revision to port it to.")
@click.option(
    "--from",
    "origin",
    metavar="REV",
    help="The revision that it fits. Default: its base, else HEAD.",
)
@_resumptions
@_request
@sets.patches
@sets.names
@trees.tree_or_release
@common.dry_run
@common.as_json
def command(
    *,
    words: tuple[str, ...],
    onto: str | None,
    origin: str | None,
    resumptions: list[Resumption],
    request: Request,
    patches: Path | None,
    names: dict[str, str],
    tree: Path | None,
    dry_run: bool,
    as_json: bool,
) -> int:
    """Port a set to another release, or rearrange its patches.

    A ported set goes on serving the old release. A conflict is written to the
    checkout with markers. Resolve it there, in any file, and use --continue.

    \b
    Examples:
      tfpatch rebase ./fork --onto v2.16.1
      tfpatch rebase ./fork --move 0009 --before 0004
    """
    if names and resumptions:
        raise click.UsageError("A rebase keeps the --with that it began with.")
    takes_paths = resumptions == [Resumption.SKIP]
    if request.before and not request.move:
        raise click.UsageError("--before needs --move.")
    if request.count:
        if request.count > 1 or len(words) != 1 or onto or resumptions:
            raise click.UsageError(
                "Give SET and just one of --onto, --drop, --move, --fold and --prune-to."
            )
        result = rearrange_set(
            tree,
            words[0],
            request,
            origin=origin,
            patches=patches,
            names=names,
            dry_run=dry_run,
            reporter=output.REPORTER,
        )
    elif len(words) == 1 and onto and not resumptions:
        result = start_rebase(
            tree,
            words[0],
            onto=onto,
            origin=origin,
            patches=patches,
            names=names,
            dry_run=dry_run,
            reporter=output.REPORTER,
        )
    elif len(resumptions) == 1 and (takes_paths or not words) and not onto:
        result = resume_rebase(
            tree, resumptions[0], paths=words, dry_run=dry_run, reporter=output.REPORTER
        )
    else:
        raise click.UsageError("Give SET and --onto, or one of --continue, --skip and --abort.")

    if as_json:
        output.print_json(_result_json(result))
    else:
        _show_parts(result)
        for change in result.set_changes:
            click.echo(f"  {change.action:<6} {change.path}")
        click.echo(_conclusion(result, dry_run=dry_run))

    for note in result.notes:
        output.note(note)
    for unserved in result.no_longer_served:
        output.REPORTER.warn(f"{unserved.revision} is no longer served: {unserved.reason}")

    if result.state is RebaseState.CONFLICT:
        return ExitStatus.REFUSED
    return ExitStatus.SUCCESS


def _show_parts(result: RebaseResult) -> None:
    for part in result.parts:
        click.echo(f"{output.coloured(part.result.ljust(_RESULT_WIDTH))}  {part.name}")
        for detail in (*part.notes, *part.conflicts):
            click.echo(_DETAIL_INDENT + detail)

    for left_out in result.left_out:
        label = "left out".ljust(_RESULT_WIDTH)
        purpose = f"TensorFlow {left_out.tensorflow}"
        if left_out.when:
            purpose = f"`{left_out.when}`; to port it, rebase again with --with"
        click.echo(f"{label}  {left_out.name}, which is for {purpose}")


def _conclusion(result: RebaseResult, *, dry_run: bool) -> str:
    if result.state is RebaseState.ABORTED:
        return "The rebase is given up."
    if dry_run and result.state is RebaseState.REARRANGED:
        return f"{count(len(result.set_changes), 'file')} of the set would change."
    if result.state in (RebaseState.PORTED, RebaseState.REARRANGED):
        return f"{count(len(result.written), 'file')} of the set changed."
    if result.in_progress:
        paths = ", ".join(result.conflicts)
        return f"Resolve the markers in {paths}, then run `tfpatch rebase --continue`."
    return (
        "Nothing was written. To resolve the conflicts, run this in a checkout, without --dry-run."
    )


def _result_json(result: RebaseResult) -> Json:
    left_out = []
    for part in result.left_out:
        left_out.append({"part": part.name, "tensorflow": part.tensorflow, "when": part.when})

    no_longer_served = []
    for unserved in result.no_longer_served:
        no_longer_served.append({"revision": unserved.revision, "reason": unserved.reason})

    files = [{"path": change.path, "action": change.action} for change in result.set_changes]
    return {
        "result": result.state,
        "parts": [_part_json(part) for part in result.parts],
        "written": result.written,
        "files": files,
        "in_progress": result.in_progress,
        "left_out": left_out,
        "no_longer_served": no_longer_served,
        "notes": result.notes,
    }


def _part_json(part: PortedPart) -> Json:
    return {
        "part": part.name,
        "result": part.result.replace(" ", "-"),
        "notes": part.notes,
        "conflicts": part.conflicts,
    }
