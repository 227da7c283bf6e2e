import os
from pathlib import Path

import click

from tfpatch.cli import changes, options, output
from tfpatch.cli.headings import Verb
from tfpatch.effects.checkout import access, transition
from tfpatch.model.layout.root import find_root
from tfpatch.model.sets import library, locations


@click.command("revert", cls=Verb)
@options.sets
@options.mode
@options.patches
@options.tree
@options.dry_run
@click.option(
    "--forget", is_flag=True, help="Leave every file as it is, and drop the record of all sets."
)
@options.as_json
def command(
    words: tuple[str, ...],
    modes: tuple[str, ...],
    patches: Path | None,
    tree: Path | None,
    dry_run: bool,
    forget: bool,
    as_json: bool,
) -> None:
    """Undo sets, or all of them. Your own edits stay.

    \b
    Examples:
      tfpatch revert
      tfpatch revert user_ops
    """
    if forget and (words or modes):
        raise click.UsageError("--forget drops all sets, and takes no names.")
    with access.opened(find_root(tree), output.note) as checkout:
        applied = {found.name: found.source for found in (*checkout.sets, *checkout.aside)}
        names = [_name(word, applied, patches) for word in words]
        names += [
            name
            for mode in modes
            for name in library.MODES[mode]
            if mode != "all" or name in applied
        ]
        if forget:
            change = transition.to_forget(checkout)
        else:
            change = transition.to_revert(checkout, names if words or modes else applied)
        if not dry_run:
            transition.carry_out(checkout, change)
    report = changes.as_document(checkout, change, dry_run, {})
    if as_json:
        output.document(report)
    elif applied:
        changes.show(report)
    else:
        click.echo("No sets are applied.")


def _name(word: str, applied: dict[str, str], patches: Path | None) -> str:
    """A path serves too, even if the set's folder has gone since."""
    by_source = {source: name for name, source in applied.items()}
    if word in applied:
        return word
    if name := by_source.get(locations.source_of(Path(word))):
        return name
    folder = locations.choose_library(patches)
    return (
        library.by_word(word, folder).name if os.sep in word or (folder / word).is_dir() else word
    )
