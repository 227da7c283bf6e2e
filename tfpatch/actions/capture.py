"""Saving edits that were made in a checkout to the sets that own their files."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tfpatch.actions.boundary import WrongUsage
from tfpatch.actions.reporter import Reporter
from tfpatch.actions.tree_paths import path_in_tree
from tfpatch.effects.authoring.capturing import capture, edits_made
from tfpatch.effects.authoring.capturing.capture_losses import Loss
from tfpatch.effects.authoring.capturing.capturer import Capture, CapturedFile
from tfpatch.effects.checkout import access
from tfpatch.ground.system.errors import BadInput, Refused
from tfpatch.model.layout.root import find_root
from tfpatch.model.sets import locations


@dataclass(frozen=True, kw_only=True)
class CaptureResult:
    """What was captured, or would be in a dry run."""

    tree: Path
    dry_run: bool
    edits: list[CapturedFile]  # the edits of one file can go to several places
    file_count: int
    folders_by_set: dict[str, Path]  # of the sets that changed
    losses: list[Loss]  # the revisions that those sets fitted before, and no longer do
    notes: list[str]
    ops: list[str]  # those that got an `[[op]]` or an `[[xla_kernel]]`
    replaced: dict[str, list[str]]  # by path, the hand-made wiring that is now derived


def capture_edits(
    tree: Path | None,
    *,
    paths: Sequence[str] = (),
    skip: Sequence[str] = (),
    into: str | None = None,
    out: Path | None = None,
    copy_to: Path | None = None,
    literal: bool = False,
    dry_run: bool = False,
    reporter: Reporter,
) -> CaptureResult:
    """Save the edits of `paths`, or of all files, to the sets and patches that own those files.

    `into` names the set, and perhaps the patch, that gets them all. `out` makes a new set of them.
    A bundled set is never written to: `copy_to` is the folder for its copy.
    `skip` has files with a conflict from `apply --markers`, which are left out of the patch.
    `literal` keeps the wiring of a new op as it is, where it would otherwise become an `[[op]]`.
    """
    if into and out:
        raise WrongUsage("--into and --out do not go together.")

    root = find_root(tree, or_new_project=bool(into or out))
    with access.opened(root, reporter.note, while_partial=True) as opened:
        checkout = edits_made.with_edits_on_top(opened)
        paths_in_tree = [path_in_tree(checkout.root, path) for path in paths]
        edits = edits_made.edits_made(checkout, paths_in_tree)
        cleaned_paths = edits_made.cleaned_away(checkout, paths_in_tree)
        edits_made.refuse_conflicts(checkout, edits)

        prepared = Capture(sets={})
        conflicts: list[str] = []
        for applied in checkout.sets:
            conflicts += applied.plan.conflicts
        if skip and not conflicts:
            raise BadInput("--skip is for a conflict, and no set has stopped at one")
        if conflicts and (into or out):
            raise Refused(
                "a patch has a conflict, and all edits go into that patch until it is resolved",
                hint="Leave out --into and --out. Name paths to capture only those.",
            )
        if edits or conflicts:
            prepared = capture.prepare(
                checkout,
                edits,
                into=into,
                out=out,
                copy_to=copy_to,
                named_paths=paths_in_tree,
                literal=literal,
                skipped_paths=[
                    path_in_tree(checkout.root, path, expected=conflicts) for path in skip
                ],
            )
        if not dry_run:
            capture.carry_out(checkout, prepared)

    notes = _notes_on_files(cleaned_paths, has_git=bool(checkout.head.commit))
    notes += prepared.notes
    notes += _notes_on_losses(prepared.losses, dry_run=dry_run)

    folders_by_set = {}
    for patch_set in prepared.changed:
        folders_by_set[patch_set.name] = locations.folder_of(patch_set.source)
    return CaptureResult(
        tree=checkout.root,
        dry_run=dry_run,
        edits=list(prepared.rows),
        file_count=len({row.path for row in prepared.rows}),
        folders_by_set=folders_by_set,
        losses=list(prepared.losses),
        notes=notes,
        ops=prepared.ops,
        replaced=prepared.replaced,
    )


def _notes_on_files(cleaned_paths: Sequence[str], *, has_git: bool) -> list[str]:
    """Name the edits that the user may expect to be captured, and that were not."""
    notes = []
    if cleaned_paths:
        notes.append(
            f"missing, as after `git clean`, and kept in the set: {', '.join(cleaned_paths)}; "
            "`tfpatch apply` restores such a file, and naming it here captures its deletion"
        )
    if not has_git:
        notes.append(f"{edits_made.WITHOUT_GIT}; edits of other files were not looked for")
    return notes


def _notes_on_losses(losses: Sequence[Loss], *, dry_run: bool) -> list[str]:
    notes = []
    for loss in losses:
        if not loss.is_certain:
            verb = "may no longer serve"
        elif dry_run:
            verb = "would no longer serve"
        else:
            verb = "no longer serves"
        notes.append(f"{loss.name} {verb} {loss.revision}: {loss.reason}")

    if losses:
        notes.append(
            "`tfpatch rebase SET --from HEAD --onto REV` ports a set to a revision that it has lost"
        )
    return notes
