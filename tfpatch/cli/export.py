from pathlib import Path
from typing import Any

import click

from tfpatch.cli import options, output
from tfpatch.cli.headings import Verb
from tfpatch.cli.planned import planned
from tfpatch.effects.authoring import exporting, set_files
from tfpatch.ground.system.errors import BadInput, Refused


@click.command("export", cls=Verb)
@options.sets
@options.mode
@options.patches
@options.tree
@options.rev
@click.option(
    "--format",
    "form",
    type=click.Choice(["quilt", "mail", "bazel"], case_sensitive=False),
    default="quilt",
    show_default=True,
    help="A quilt series, mails for `git am`, or patches for Bazel's http_archive.",
)
@click.option(
    "--out", type=options.PATH, metavar="DIR", help="A new folder. Without it, mails go to stdout."
)
@click.option(
    "--package",
    metavar="PATH",
    help="With bazel: the folder's package in your workspace. Default: its name.",
)
@options.bare
@options.as_json
def command(
    form: str, out: Path | None, package: str | None, as_json: bool, **selection: Any
) -> None:
    """Write sets as plain patches for one release.

    With no set named, it writes the applied ones.

    \b
    Examples:
      tfpatch export --mode all --rev v2.16.1 --out patches
      tfpatch export ./fork --format mail | git am --keep-cr
    """
    if not out and (form != "mail" or as_json):
        raise click.UsageError("Name a folder with --out.")
    sets, plans = planned(**selection)
    if not sets:
        raise BadInput("no sets are applied", hint="Name one, or give --mode.")
    exported = exporting.patches(sets, plans)
    if not exported:
        raise Refused("the sets change nothing in this tree")
    if not out:
        click.echo(b"".join(patch.as_mail() for patch in exported), nl=False)
        return
    snippet = None
    if form == "bazel":
        files, snippet = exporting.for_bazel(exported, (package or out.resolve().name).strip("/"))
    else:
        files = exporting.for_quilt(exported) if form == "quilt" else exporting.for_git_am(exported)
    set_files.create(out, files)
    names = [name for name in files if name.endswith(".patch")]
    if as_json:
        output.document(
            {"format": form, "path": str(out.resolve()), "patches": names, "snippet": snippet}
        )
    elif snippet:
        output.say(
            f"Wrote {output.count(len(files), 'file')} to {out}. Paste this into TensorFlow's http_archive:"
        )
        click.echo(snippet, nl=False)
    else:
        click.echo(f"Wrote {output.count(len(files), 'file')} to {out}.")
