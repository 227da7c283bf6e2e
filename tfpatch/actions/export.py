"""Writing sets as plain patches for one release."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

from tfpatch.actions import planned_sets
from tfpatch.actions.planned_sets import SetsOnTree
from tfpatch.actions.reporter import Reporter
from tfpatch.actions.set_choice import SetChoice
from tfpatch.effects.authoring import (
    combinations,
    exporting,
    refresh_losses,
    refreshing,
    set_folder,
)
from tfpatch.effects.authoring.combinations import Covering, Effect
from tfpatch.effects.authoring.exporting import ExportedPatch
from tfpatch.effects.authoring.lists import recipe
from tfpatch.effects.authoring.lists.recipe import Recipe
from tfpatch.effects.authoring.refreshing import Refresh
from tfpatch.ground.system.errors import BadInput, Refused
from tfpatch.ground.system.files import Change
from tfpatch.model.sets.model import PatchSet
from tfpatch.plan.planning.entry_fits import Fit
from tfpatch.plan.set_plan import SetPlan, UnitKind, real_changes


class ExportFormat(StrEnum):
    """The tool that will apply the patches."""

    QUILT = "quilt"
    MAIL = "mail"  # `git am`
    BAZEL = "bazel"  # `http_archive`
    CONDA = "conda"  # a recipe


@dataclass(frozen=True, kw_only=True)
class Export:
    """A folder of patches that was written."""

    format: ExportFormat
    folder: Path
    patches: list[str]  # all of them, in order, whether written or kept
    changes: list[Change] = field(default_factory=list)  # of the patches and their list
    snippet: str | None = None  # what to paste into `http_archive`, or into a recipe


def export_to_folder(
    tree: Path | None,
    choice: SetChoice,
    *,
    out: Path,
    export_format: ExportFormat,
    package: str | None = None,
    refresh: bool = False,
    dry_run: bool = False,
    rev: str | None = None,
    reporter: Reporter,
) -> Export:
    """Write the chosen sets, or the applied ones, as patches in the new folder `out`.

    With `refresh`, `out` may hold an earlier export, or a recipe, which is brought up to date.
    `package` is the folder's path in the user's Bazel workspace or recipe.
    """
    is_new = set_folder.is_free(out)
    if not is_new and not refresh:
        hint = "To update the export or the recipe in it, add --refresh."
        set_folder.require_free(out, hint=hint)
    package = (package or out.resolve().name).strip("/")
    conda_recipe = None
    if not is_new and export_format is ExportFormat.CONDA:
        conda_recipe = _open_recipe(out)
        out = conda_recipe.path.parent
    elif not is_new and not out.is_dir():
        raise BadInput(f"{out} is not a folder")

    snippet = None
    with planned_sets.on_tree(tree, choice, rev=rev, reporter=reporter) as sets_on_tree:
        base = sets_on_tree.base
        if conda_recipe:
            files = refreshing.of_recipe(conda_recipe, _plan_all(sets_on_tree, reporter), base)
        elif export_format is ExportFormat.CONDA:
            covering = _plan_all(sets_on_tree, reporter)
            files, snippet = refreshing.for_new_recipe(covering, base, folder_in_recipe=package)
        else:
            if not is_new:
                _refuse_uncommitted(sets_on_tree, sets_on_tree.sets)
            patches = _as_patches(sets_on_tree, reporter)
            files, snippet = _afresh(patches, export_format, package=package)
            if not is_new and export_format is ExportFormat.QUILT:
                files = refreshing.of_quilt(out, patches, base)
            elif not is_new and export_format is ExportFormat.MAIL:
                files = refreshing.of_mails(out, patches, base)
            elif not is_new:
                files = refreshing.of_bazel_package(out, files.new)
        release = sets_on_tree.release
    if not files.patches:
        raise Refused("the sets change nothing in this tree")

    if not is_new:
        sets = sets_on_tree.sets
        refresh_losses.refuse_foreign_folder(out, files, sets)
        refreshing.refuse_strangers(out, files)
        if not conda_recipe:  # which keeps every patch, with its condition
            refresh_losses.refuse_forgotten_names(files, sets, release=release, given=choice.names)
        has_list = export_format in (ExportFormat.QUILT, ExportFormat.CONDA)
        files = refresh_losses.without_losses(out, files, sets, has_list=has_list)

    if is_new and not dry_run:
        set_folder.create(out, files.new)
    elif not dry_run:
        set_folder.update(out, files.old, files.new)
    for note in files.notes:
        reporter.note(note)

    paths = files.old.keys() | files.new.keys()
    changes = real_changes(Change(path, files.old.get(path), files.new.get(path)) for path in paths)
    return Export(
        format=export_format,
        folder=out,
        patches=list(files.patches),
        changes=list(changes),
        snippet=snippet,
    )


def _open_recipe(out: Path) -> Recipe:
    path = recipe.find(out)
    if not path:
        raise BadInput(
            f"{out} has no meta.yaml or recipe.yaml", hint="Name the recipe's folder with --out."
        )
    return Recipe(path)


def _afresh(
    patches: list[ExportedPatch], export_format: ExportFormat, *, package: str
) -> tuple[Refresh, str | None]:
    """Return the files of a new folder, and any text for the user to paste."""
    snippet = None
    if export_format is ExportFormat.BAZEL:
        files, snippet = exporting.for_bazel(patches, package)
    elif export_format is ExportFormat.QUILT:
        files = exporting.for_quilt(patches)
    else:
        files = exporting.for_git_am(patches)
    names = [name for name in files if name.endswith(".patch")]
    return Refresh(old={}, new=files, patches=names), snippet


def export_as_mailbox(
    tree: Path | None, choice: SetChoice, *, rev: str | None = None, reporter: Reporter
) -> bytes:
    """Return the chosen sets, or the applied ones, as one mailbox for `git am`."""
    with planned_sets.on_tree(tree, choice, rev=rev, reporter=reporter) as sets_on_tree:
        patches = _as_patches(sets_on_tree, reporter)
    return b"".join(patch.as_mail() for patch in patches)


def _require_sets(sets_on_tree: SetsOnTree) -> None:
    if not sets_on_tree.sets:
        raise BadInput("no sets are applied", hint="Name one, or give --mode.")


def _skips_something(plans: Sequence[SetPlan]) -> bool:
    """Tell whether the tree has a part of some entry. Only then is it worth planning again."""
    for plan in plans:
        units = [unit for unit in plan.units if unit.kind is not UnitKind.WIRING]
        if plan.upstream_patches or not all(unit.changes for unit in units):
            return True
    return False


def _uncommitted_entries(sets_on_tree: SetsOnTree, sets: Sequence[PatchSet]) -> list[str]:
    """Name the entries of which an export would lack a part, because of an uncommitted edit."""
    # With no commit to compare with, as in a tarball, the files are the release.
    if sets_on_tree.committed is None or sets_on_tree.committed() is None:
        return []
    titles = []
    for name, fits in sets_on_tree.fits(sets).items():
        titles += [f"{name}: {fit.entry.origin}" for fit in fits if fit.fit is Fit.IN_TREE]
    return titles


def _refuse_uncommitted(sets_on_tree: SetsOnTree, sets: Sequence[PatchSet]) -> None:
    if titles := _uncommitted_entries(sets_on_tree, sets):
        raise Refused(
            "uncommitted edits in the tree make these changes, so the export would lack them",
            problems=titles,
            hint="Undo the edits, or export with --rev HEAD. Nothing was written.",
        )


def _as_patches(sets_on_tree: SetsOnTree, reporter: Reporter) -> list[ExportedPatch]:
    _require_sets(sets_on_tree)
    plans = sets_on_tree.plan(reporter)
    if _skips_something(plans):
        for title in _uncommitted_entries(sets_on_tree, sets_on_tree.sets):
            reporter.warn(f"{title}: the export lacks what an uncommitted edit has done already")
    patches = exporting.patches(sets_on_tree.sets, plans)
    if not patches:
        raise Refused("the sets change nothing in this tree")
    return patches


def _plan_all(sets_on_tree: SetsOnTree, reporter: Reporter) -> Covering:
    """Plan for a recipe, which gets every patch of the release, whatever its condition."""
    _require_sets(sets_on_tree)
    release = sets_on_tree.release
    covering = combinations.covering(
        sets_on_tree.sets, sets_on_tree.base, sets_on_tree.history, release=release
    )
    for combination in covering.combinations:
        if _skips_something(combination.plans):
            _refuse_uncommitted(sets_on_tree, combination.sets)

    kept_as_they_are = set()
    for unplanned in covering.unplanned:
        kept_as_they_are.add((unplanned.set_position, unplanned.patch.index))
        reporter.warn(f"{unplanned.patch.source} is kept as it is, though {unplanned.reason}")

    for position, patch_set in enumerate(sets_on_tree.sets):
        for patch in patch_set.patches:
            title = f"{patch_set.name}: {patch.origin}"
            effects = {plan.effect_of(position, patch): plan for plan in covering.combinations}
            if not patch.is_for(release):
                reporter.note(f"{title}: left out, as {patch.why_left_out(release)}")
            elif Effect.NONE in effects and Effect.CHANGES in effects:
                names = effects[Effect.NONE].title
                reporter.warn(f"{title}: with {names}, another patch has made its change already")
            elif Effect.NONE in effects and (position, patch.index) not in kept_as_they_are:
                reporter.note(f"{title}: left out, as its change is there already")
    if len(covering.combinations) > 1:
        tried = "; ".join(combination.title for combination in covering.combinations)
        reporter.note(f"the patches were tried with: {tried}")
    return covering
