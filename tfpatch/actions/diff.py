"""Showing what sets do to a tree, as one diff."""

from dataclasses import dataclass, replace
from pathlib import Path

from tfpatch.actions import planned_sets
from tfpatch.actions.boundary import WrongUsage
from tfpatch.actions.reporter import Reporter
from tfpatch.actions.set_choice import SetChoice
from tfpatch.actions.wording import in_words
from tfpatch.ground.system.errors import BadInput, Refused
from tfpatch.ground.system.files import Change
from tfpatch.ground.text.diff import gitdiff
from tfpatch.model.sets import patch_names
from tfpatch.model.sets.model import Patch
from tfpatch.plan.planning.entry_fits import EntryFit, Fit
from tfpatch.plan.set_plan import combine


@dataclass(frozen=True, kw_only=True)
class Diff:
    """The changes that some sets make together."""

    files: tuple[Change, ...]
    text: bytes  # in git's format


def diff_sets(
    tree: Path | None, choice: SetChoice, *, rev: str | None = None, reporter: Reporter
) -> Diff:
    """Compare the tree without any set to the tree with the chosen sets, or the applied ones.

    A word of the form SET:PATCH asks for what that one patch does, after those before it.
    """
    if any(map(_names_a_patch, choice.words)):
        return _diff_of_patch(tree, choice, rev=rev, reporter=reporter)
    with planned_sets.on_tree(tree, choice, rev=rev, reporter=reporter) as sets_on_tree:
        plans = sets_on_tree.plan(reporter)
    if not plans:
        reporter.note("no sets are applied; name one, or give --mode")
    changes = tuple(combine(plans))
    return Diff(files=changes, text=gitdiff.render(changes))


def _names_a_patch(word: str) -> bool:
    return ":" in word and not Path(word).exists()


def _diff_of_patch(
    tree: Path | None, choice: SetChoice, *, rev: str | None, reporter: Reporter
) -> Diff:
    if len(choice.words) > 1 or choice.modes:
        raise WrongUsage("SET:PATCH goes with no other set.")
    set_word, _, patch_name = choice.words[0].rpartition(":")
    choice = replace(choice, words=(set_word,))
    (patch_set,) = choice.named_sets(Reporter())
    indexes = {patch.index for patch in patch_names.matching(patch_set, patch_name)}

    with planned_sets.on_tree(tree, choice, rev=rev, reporter=reporter) as planning:
        fits_by_set = planning.fits(planning.sets)
    all_fits = [fit for fits in fits_by_set.values() for fit in fits]
    namesakes = []
    for fit in fits_by_set[patch_set.name]:
        if isinstance(fit.entry, Patch) and fit.entry.index in indexes:
            namesakes.append(fit)
    chosen = _the_one_in_use(namesakes, name=patch_name)

    for fit in all_fits[: all_fits.index(chosen)]:
        if fit.fit is Fit.CONFLICT:
            reporter.note(f"{fit.entry.origin}, which comes before it, does not fit")
    if chosen.fit is Fit.CONFLICT:
        raise Refused(f"{chosen.entry.origin} does not fit the tree", problems=chosen.misfits)
    if chosen.fit in (Fit.UPSTREAM, Fit.PARTLY_UPSTREAM, Fit.IN_TREE, Fit.REDUNDANT):
        reporter.note(f"{chosen.entry.origin} is {in_words(chosen.fit)}")
    return Diff(files=chosen.changes, text=gitdiff.render(chosen.changes))


def _the_one_in_use(namesakes: list[EntryFit], *, name: str) -> EntryFit:
    """Choose among a patch's variants the one that this tree gets."""
    in_use = [fit for fit in namesakes if fit.fit is not Fit.LEFT_OUT]
    if len(in_use) > 1:
        # The name may be the whole path of one, and the file name of the others.
        in_use = [fit for fit in in_use if _has_source(fit, name)] or in_use
    if len(in_use) > 1:
        origins = [fit.entry.origin for fit in in_use]
        raise BadInput(f"several patches match {name!r}", problems=origins)
    if not in_use:
        reasons = [f"{fit.entry.origin}: {fit.reason}" for fit in namesakes]
        raise Refused(f"{name} is left out here", problems=reasons)
    return in_use[0]


def _has_source(fit: EntryFit, source: str) -> bool:
    return isinstance(fit.entry, Patch) and fit.entry.source == source
