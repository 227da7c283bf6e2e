"""Undoing applied sets. The user's own edits stay."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from tfpatch.actions.boundary import WrongUsage
from tfpatch.actions.changes import describe_changes
from tfpatch.actions.reporter import Reporter
from tfpatch.actions.results.changes import Changes
from tfpatch.actions.set_choice import SetChoice
from tfpatch.effects.checkout import access, transition
from tfpatch.model.layout.root import find_root
from tfpatch.model.sets import library, locations


@dataclass(frozen=True, kw_only=True)
class Reversal:
    """What came of `revert`."""

    changes: Changes
    had_sets: bool  # whether the checkout had a record of any set before


def revert_sets(
    tree: Path | None,
    choice: SetChoice,
    *,
    dry_run: bool = False,
    forget: bool = False,
    reporter: Reporter,
) -> Reversal:
    """Undo the chosen sets, or all of them if none is chosen.

    With `forget`, it leaves every file as it is, and only drops the record of all sets.
    """
    if forget and not choice.is_empty:
        raise WrongUsage("--forget drops all sets, and takes no names.")

    root = find_root(tree, or_new_project=False)
    with access.opened(root, reporter.note, while_partial=True) as checkout:
        # A set whose edits have gone is kept aside. It can be reverted too, which drops its record.
        sources_by_name = {applied.name: applied.source for applied in checkout.known_sets}

        if forget:
            planned = transition.to_forget(checkout)
        else:
            planned = transition.to_revert(checkout, _chosen_names(choice, sources_by_name))
        if not dry_run:
            transition.carry_out(checkout, planned)

        changes = describe_changes(checkout, planned, dry_run=dry_run, commit_ids={})
    return Reversal(changes=changes, had_sets=bool(sources_by_name))


def _chosen_names(choice: SetChoice, sources_by_name: Mapping[str, str]) -> list[str]:
    """Name the sets to revert. `sources_by_name` has those that the checkout knows."""
    if choice.is_empty:
        return list(sources_by_name)

    names = [_name_meant_by(word, choice, sources_by_name) for word in choice.words]
    for mode in choice.modes:
        for name in library.MODES[mode]:
            # `--mode all` means whichever of the three are there. Any other mode names its set.
            if mode != "all" or name in sources_by_name:
                names.append(name)
    return names


def _name_meant_by(word: str, choice: SetChoice, sources_by_name: Mapping[str, str]) -> str:
    """Find a set's name from a name or a path, which serves even if the folder has gone since."""
    if word in sources_by_name:
        return word

    names_by_source = {source: name for name, source in sources_by_name.items()}
    source = locations.source_of(Path(word))
    if source in names_by_source:
        return names_by_source[source]

    # It may be another copy of an applied set, or a folder that is named otherwise than its set.
    library_folder = choice.library_folder()
    if os.sep in word or (library_folder / word).is_dir():
        return library.by_word(word, library_folder).name
    return word
