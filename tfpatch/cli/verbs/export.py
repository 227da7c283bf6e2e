"""`tfpatch export`."""

from pathlib import Path

import click

from tfpatch.actions.export import Export, ExportFormat, export_as_mailbox, export_to_folder
from tfpatch.actions.set_choice import SetChoice
from tfpatch.actions.wording import count
from tfpatch.cli import output
from tfpatch.cli.options import common, sets, trees
from tfpatch.cli.output import Json
from tfpatch.cli.verb import Verb


@click.command("export", cls=Verb)
@sets.choice_with_bare_patches
@trees.tree_or_release
@trees.rev
@click.option(
    "--format",
    "format_name",
    type=click.Choice([member.value for member in ExportFormat], case_sensitive=False),
    default=ExportFormat.QUILT.value,
    show_default=True,
    help="A quilt series, mails for `git am`, or patches for Bazel's http_archive.",
)
@click.option(
    "--out",
    type=common.PATH,
    metavar="DIR",
    help="A new folder. Without it, mails go to stdout.",
)
@click.option(
    "--package",
    metavar="PATH",
    help="With bazel: the folder's package in your workspace. Default: its name.",
)
@common.as_json
def command(
    *,
    choice: SetChoice,
    tree: Path | None,
    rev: str | None,
    format_name: str,
    out: Path | None,
    package: str | None,
    as_json: bool,
) -> None:
    """Write sets as plain patches for one release.

    With no set named, it writes the applied ones.

    \b
    Examples:
      tfpatch export --mode all --rev v2.16.1 --out patches
      tfpatch export ./fork --format mail | git am --keep-cr
    """
    export_format = ExportFormat(format_name)
    if not out:
        # Only mails can go to stdout, and only where JSON does not.
        if export_format is not ExportFormat.MAIL or as_json:
            raise click.UsageError("Name a folder with --out.")
        click.echo(export_as_mailbox(tree, choice, rev=rev, reporter=output.REPORTER), nl=False)
        return

    export = export_to_folder(
        tree,
        choice,
        out=out,
        export_format=export_format,
        package=package,
        rev=rev,
        reporter=output.REPORTER,
    )
    if as_json:
        output.print_json(_export_json(export))
    else:
        _show(export)


def _show(export: Export) -> None:
    summary = f"Wrote {count(len(export.files), 'file')} to {export.folder}."
    if export.snippet:
        # The snippet is alone on stdout, so that it can be piped.
        output.say(f"{summary} Paste this into TensorFlow's http_archive:")
        click.echo(export.snippet, nl=False)
    else:
        click.echo(summary)


def _export_json(export: Export) -> Json:
    return {
        "format": export.format,
        "path": str(export.folder.resolve()),
        "patches": export.patches,
        "snippet": export.snippet,
    }
