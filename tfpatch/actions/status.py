"""Telling where the sets of a checkout stand."""

from pathlib import Path

from tfpatch.actions.reporter import Reporter
from tfpatch.actions.results.status import MadeOn, SetState, SetStatus, Status
from tfpatch.actions.stops import Stop, stops_of
from tfpatch.effects.checkout import access, status
from tfpatch.model.layout.root import find_root


def read_status(tree: Path | None, *, reporter: Reporter) -> Status:
    """Compare each applied set with the files, with HEAD and with its source."""
    return read_status_and_stops(tree, reporter=reporter)[0]


def read_status_and_stops(
    tree: Path | None, *, reporter: Reporter
) -> tuple[Status, dict[str, Stop]]:
    """Give the status, and where each partial set has stopped. The status calls it out of date."""
    root = find_root(tree, or_new_project=False)
    with access.opened(root, reporter.note, during_rebase=True, while_partial=True) as checkout:
        if checkout.rebase:
            reporter.note(f"a rebase waits for you to resolve {', '.join(checkout.rebase.saved)}")
        sets = tuple(_as_public(set_status) for set_status in status.of_sets(checkout))
    result = Status(tree=root, sets=sets, rebase_in_progress=checkout.rebase is not None)
    return result, stops_of(checkout.sets)


def _as_public(set_status: status.SetStatus) -> SetStatus:
    """Copy a set's status field by field, so that no change below reaches the public API."""
    made_on = None
    if set_status.made_on:
        made_on = MadeOn(commit=set_status.made_on.commit, release=set_status.made_on.release)
    return SetStatus(
        name=set_status.name,
        version=set_status.version,
        source=set_status.source,
        state=SetState(set_status.state),
        source_changed=set_status.out_of_date,
        files=tuple(set_status.files),
        modified_files=tuple(set_status.modified_files),
        gone_files=tuple(set_status.gone_files),
        upstream_files=tuple(set_status.upstream_files),
        stale_files=tuple(set_status.stale_files),
        misfits=set_status.misfits,
        made_on=made_on,
        notes=tuple(set_status.notes),
    )
