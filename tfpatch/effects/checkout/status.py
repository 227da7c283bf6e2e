"""Where each set in a checkout stands: applied, modified, out of date or gone."""

from dataclasses import dataclass
from enum import StrEnum

from tfpatch.effects.checkout import replanning, survey
from tfpatch.effects.checkout.replanning import FreshPlan
from tfpatch.effects.checkout.state import AppliedSet, Checkout, SetSurvey
from tfpatch.ground.system.errors import BadInput, Problem
from tfpatch.model.sets import bare, locations


class SetState(StrEnum):
    """The one word that `status` has for a set."""

    APPLIED = "applied"  # its edits are there, and the user has not edited its files
    MODIFIED = "modified"  # the user has edited its files, or some of its edits are missing
    OUT_OF_DATE = "out-of-date"  # the set has changed, or the tree under it
    GONE = "gone"  # its edits are no longer there, as after `git reset --hard`


@dataclass(frozen=True, kw_only=True)
class MadeOn:
    """The tree that a set was planned on."""

    commit: str | None  # None without git
    release: str


@dataclass(frozen=True, kw_only=True)
class SetStatus:
    """All that `status` says of one set."""

    name: str
    version: str
    source: str
    state: SetState
    out_of_date: bool | None  # whether its source has changed; None if that cannot be read
    files: tuple[str, ...]  # all that it changes
    modified_files: tuple[str, ...]  # they hold some of its edits, and have been edited since
    gone_files: tuple[str, ...]  # they hold none of its edits
    upstream_files: tuple[str, ...]  # the tree has edits of the set in them, without the set
    stale_files: tuple[str, ...]  # a fresh plan differs in them
    misfits: tuple[Problem, ...]  # why a fresh plan does not fit
    made_on: MadeOn | None  # None for a set that was saved in format 1
    notes: tuple[str, ...]


def of_sets(checkout: Checkout) -> list[SetStatus]:
    """Return the status of each applied set, in order, and then of each that is gone."""
    if checkout.rebase:
        checkout = survey.refresh(checkout)  # `access.opened` leaves that out during a rebase
    fresh_plans = replanning.replan(checkout)
    statuses = []
    for name, set_survey in checkout.surveys.items():
        # A set that is gone is not planned again.
        fresh_plan = fresh_plans.get(name, FreshPlan())
        statuses.append(_status(set_survey, fresh_plan))
    return statuses


def has_source_changed(applied: AppliedSet) -> bool | None:
    """Whether a set's own files have changed since it was applied. None if they cannot be read."""
    try:
        return bare.has_changed(locations.folder_of(applied.source), applied.contents)
    except BadInput:
        return None


def _status(set_survey: SetSurvey, fresh_plan: FreshPlan) -> SetStatus:
    applied = set_survey.applied
    files = tuple(sorted({change.path for change in applied.all_changes}))
    gone_files = set_survey.gone_files
    source_has_changed = has_source_changed(applied)

    if set_survey.is_gone:
        state = SetState.GONE
    elif fresh_plan.stale_files and not files:
        # The tree had all of the set as its own, and has moved to a commit that lacks it.
        state = SetState.GONE
        files = gone_files = fresh_plan.stale_files
    elif set_survey.gone_files or set_survey.modified_files:
        state = SetState.MODIFIED
    elif applied.plan.until:
        state = SetState.OUT_OF_DATE  # applying it again would change the tree
    elif source_has_changed or fresh_plan.stale_files or fresh_plan.misfits:
        state = SetState.OUT_OF_DATE
    else:
        state = SetState.APPLIED

    notes = fresh_plan.notes
    if applied.plan.until and not set_survey.is_gone:
        notes += (f"the entries after {applied.plan.until} are not applied",)

    made_on = None
    if applied.inputs:
        made_on = MadeOn(commit=applied.inputs.commit, release=applied.inputs.release)
    return SetStatus(
        name=applied.name,
        version=applied.plan.version,
        source=applied.source,
        state=state,
        out_of_date=source_has_changed,
        files=files,
        modified_files=set_survey.modified_files,
        gone_files=gone_files,
        upstream_files=set_survey.upstream_files,
        stale_files=fresh_plan.stale_files,
        misfits=tuple(fresh_plan.misfits),
        made_on=made_on,
        notes=notes,
    )
