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
    help="For quilt, `git am`, Bazel's http_archive, or a conda recipe.",
)
@click.option(
    "--out",
    type=common.PATH,
    metavar="DIR",
    help="A new folder. Without it, mails go to stdout.",
)
@click.option(
    "--refresh",
    is_flag=True,
    help="Update the export or recipe in --out: write what changed, delete what was dropped.",
)
@click.option(
    "--package",
    metavar="PATH",
    help="With bazel or conda: the folder's path in your workspace or recipe. Default: its name.",
)
@common.dry_run
@common.as_json
def command(
    *,
    choice: SetChoice,
    tree: Path | None,
    rev: str | None,
    format_name: str,
    out: Path | None,
    refresh: bool,
    package: str | None,
    dry_run: bool,
    as_json: bool,
) -> None:
    """Write sets as plain patches for one release.

    With no set named, it writes the applied ones.

    \b
    Examples:
      tfpatch export --mode all --rev v2.16.1 --out patches
      tfpatch export ./fork --format mail | git am --keep-cr
      tfpatch export ./pkg --format conda --out feedstock/recipe --refresh
    """
    export_format = ExportFormat(format_name)
    if not out:
        # Only mails can go to stdout, and only where JSON does not.
        if export_format is not ExportFormat.MAIL or as_json or refresh or dry_run:
            raise click.UsageError("Name a folder with --out.")
        click.echo(export_as_mailbox(tree, choice, rev=rev, reporter=output.REPORTER), nl=False)
        return

    export = export_to_folder(
        tree,
        choice,
        out=out,
        export_format=export_format,
        package=package,
        refresh=refresh,
        dry_run=dry_run,
        rev=rev,
        reporter=output.REPORTER,
    )
    if as_json:
        output.print_json(_export_json(export) | {"dry_run": dry_run})
    else:
        _show(export, is_refresh=refresh, dry_run=dry_run)


def _show(export: Export, *, is_refresh: bool, dry_run: bool) -> None:
    files = count(len(export.changes), "file")
    summary = f"Wrote {files} to {export.folder}."
    if is_refresh or dry_run:
        verb = "would change" if dry_run else "changed"
        lines = [f"  {change.action:<6} {change.path}" for change in export.changes]
        summary = "\n".join([*lines, f"{files} {verb} in {export.folder}."])
    if not export.snippet:
        click.echo(summary)
        return

    # The snippet is alone on stdout, so that it can be piped.
    place = "http_archive" if export.format is ExportFormat.BAZEL else "source in meta.yaml"
    output.say(f"{summary} Paste this into TensorFlow's {place}:")
    click.echo(export.snippet, nl=False)


def _export_json(export: Export) -> Json:
    return {
        "format": export.format,
        "path": str(export.folder.resolve()),
        "patches": export.patches,
        "files": [{"path": change.path, "action": change.action} for change in export.changes],
        "snippet": export.snippet,
    }
