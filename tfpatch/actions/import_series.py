"""Making a set from a series of patches, a recipe, a mailbox or a range of commits."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tfpatch.actions.boundary import WrongUsage
from tfpatch.actions.reporter import Reporter
from tfpatch.effects.authoring import forks, importing, set_folder
from tfpatch.effects.authoring.importing import Series
from tfpatch.ground.system.errors import BadInput
from tfpatch.model.layout.root import find_root
from tfpatch.model.sets import bare, unread_parts
from tfpatch.model.tree.history import History


@dataclass(frozen=True, kw_only=True)
class ImportedSet:
    """A set that was made from a series."""

    name: str
    folder: Path
    base: str | None  # the revision that its patches were made on
    patches: list[str]  # from the set's folder
    passed_over: dict[str, str]  # each file, mail or commit that was left out, with the reason


def import_series(
    source: str,
    *,
    out: Path,
    name: str | None = None,
    base: str | None = None,
    fuzz: int | None = None,
    releases: str | None = None,
    tree: Path | None = None,
    excluded: Sequence[str] = (),
    reporter: Reporter,
) -> ImportedSet:
    """Write a set at `out` that holds the patches of `source`, a path or a range of commits.

    `releases` is the range of TensorFlow's releases that the set is for. `excluded` are patterns
    for the paths whose changes are left out of a range of commits.
    """
    # `../patches` has two dots too, and is a path that does not exist.
    is_range = ".." in source and not source.startswith(".")
    if Path(source).exists():
        if excluded:
            raise WrongUsage("--exclude is for a range of commits.")
        series = _read_path(Path(source), reporter)
        if series.base and not base:
            reporter.note(f"the base is {series.base}, which the recipe fetches")
            base = series.base
        if base:
            _note_if_base_is_missing(base, tree, reporter)
    elif is_range:
        series = forks.from_commits(find_root(tree, or_repository=True), source, excluded=excluded)
        base = base or series.base
    else:
        raise BadInput(f"{source} is neither a path nor a range of commits such as v2.16.1..HEAD")

    if fuzz is None and series.fuzz:
        fuzz = series.fuzz
        reporter.note(f"each patch has fuzz = {fuzz}, as in a conda build; --fuzz 0 is stricter")
    name = name or bare.safe_name(out.resolve().name)
    patch_set = importing.as_set(
        series.patches, name=name, base=base, fuzz=fuzz or 0, releases=releases, folder=out
    )
    set_folder.create(out, patch_set.contents)

    for item, reason in series.passed_over.items():
        reporter.note(f"passed over {item}: {reason}")
    for note in unread_parts.notes(patch_set):
        reporter.note(note)
    if not base:
        reporter.note(
            "with no --base, hunks are placed by their context "
            "wherever the old file cannot be found"
        )
    return ImportedSet(
        name=patch_set.name,
        folder=out,
        base=base,
        patches=[patch.source for patch in patch_set.patches],
        passed_over=dict(series.passed_over),
    )


def _read_path(path: Path, reporter: Reporter) -> Series:
    series = importing.from_path(path)
    if series.is_ordered_by_name:
        reporter.note(
            "the folder has no series file, so the patches are in the order of their names"
        )
    if series.unread_recipe:
        reporter.note(
            f"the recipe was not read; for its order and conditions, import {series.unread_recipe}"
        )
    return series


def _note_if_base_is_missing(base: str, tree: Path | None, reporter: Reporter) -> None:
    """Catch a misspelt base now, where there is a tree to ask. Importing itself needs none."""
    try:
        root = find_root(tree, or_repository=tree is not None)
        with History(root) as history:
            has_base = history.tree(base) is not None
    except BadInput:
        return
    if not has_base:
        reporter.note(f"{root} has no revision {base}, so hunks are placed there by their context")
