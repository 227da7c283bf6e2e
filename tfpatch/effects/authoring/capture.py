"""Edits made in a checkout, saved to the sets that own their files. Nothing is written until applying
the changed sets is seen to give those very edits."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from tfpatch.effects.authoring import capture_losses, ranges, set_files
from tfpatch.effects.authoring.folding import NEW_PATCH, Folding
from tfpatch.effects.checkout import grounds, survey, transition
from tfpatch.effects.checkout.grounds import Ground
from tfpatch.effects.checkout.state import Checkout, Transition
from tfpatch.ground.system import git, progress
from tfpatch.ground.system.errors import BadInput, Refused, did_you_mean
from tfpatch.ground.system.files import Change, File
from tfpatch.ground.text.diff.merge import Collision, merge_files
from tfpatch.model.layout import versions
from tfpatch.model.sets import bare, library, locations, manifest
from tfpatch.model.sets.folder import MANIFEST
from tfpatch.model.sets.model import PatchSet
from tfpatch.model.tree.history import History
from tfpatch.plan.planning.planner import DoesNotFit, plan_sets
from tfpatch.plan.set_plan import SetPlan, Unit


@dataclass(frozen=True)
class Destination:
    """A set, and perhaps one of its patches, which need not exist yet."""

    name: str
    patch: str | None = None

    def __str__(self) -> str:
        return f"{self.name}:{self.patch}" if self.patch else self.name


Route = tuple[Change, Destination]


@dataclass
class Capture:
    sets: dict[str, PatchSet]  # as they are now
    changed: list[PatchSet] = field(default_factory=list)
    rows: list[tuple[str, str, str]] = field(
        default_factory=list
    )  # a path, its set, and where in the set
    transition: Transition | None = None
    losses: list[capture_losses.Loss] = field(default_factory=list)


def new_set(folder: Path) -> PatchSet:
    set_files.require_free(folder)
    contents = {
        MANIFEST: File(
            bare.manifest_text(bare.safe_name(folder.resolve().name), "1.0.0", {}, []).encode()
        )
    }
    return manifest.parse(contents, str(folder.resolve()))


@progress.step("finding your edits")
def prepare(
    checkout: Checkout,
    edits: Sequence[Change],
    into: str | None,
    out: Path | None,
    copy: Path | None,
) -> Capture:
    """`out` is the folder for a new set; `copy` is the one for a copy of a bundled set."""
    sets = transition.copies(checkout.sets)
    plans = plan_sets(list(sets.values()), transition.base(checkout), History(checkout.root))
    chosen = _named(into, sets) if into else None
    if into and not chosen:
        out = Path(into)
    if out:
        fresh = new_set(out)
        if fresh.name in sets:
            raise BadInput(f"a set named {fresh.name} is applied already")
        touched = {edit.path for edit in edits}
        needs = [plan.name for plan in plans if touched & {change.path for change in plan.changes}]
        sets[fresh.name], chosen = (
            _requiring(fresh, [n for n in needs if not library.is_bare(sets[n])]),
            Destination(fresh.name),
        )
        plans.append(SetPlan(fresh.name, fresh.version, ()))
    routes = _routes(edits, chosen, sets, plans)
    result = _folded(checkout, sets, plans, routes, copy)
    if chosen and chosen.patch:
        return result
    # Other releases need the patches as they are, so try the edits as a patch of their own:
    # for every release, and then for fewer and fewer.
    release = versions.release(checkout.disk)
    for releases in (
        "",
        f">={ranges.minor(release)}",
        f"=={ranges.minor(release)}.*",
        f"=={release}",
    ):
        if not result.losses:
            break
        with contextlib.suppress(Refused):
            apart = _folded(checkout, sets, plans, _to_new_patches(routes, sets), copy, releases)
            if len(apart.losses) < len(result.losses):
                result = apart
    return result


def _to_new_patches(routes: Sequence[Route], sets: dict[str, PatchSet]) -> list[Route]:
    rerouted = []
    for edit, destination in routes:
        if destination.patch:
            name = set_files.SetFiles(sets[destination.name].contents).free_name(NEW_PATCH)
            destination = Destination(destination.name, name)
        rerouted.append((edit, destination))
    return rerouted


def _folded(
    checkout: Checkout,
    sets: dict[str, PatchSet],
    plans: Sequence[SetPlan],
    routes: Sequence[Route],
    copy: Path | None,
    releases: str = "",
) -> Capture:
    """Folds each edit into its set, and proves the result."""
    edits = [edit for edit, _ in routes]
    result = Capture(sets)
    for at, plan in enumerate(plans):
        if own := [(edit, route) for edit, route in routes if route.name == plan.name]:
            folding = Folding(sets[plan.name], plan, _head(checkout), checkout.disk, releases)
            for edit, route in own:
                ours = _without_others(checkout, edit, plans[: at + 1], plans[at + 1 :])
                result.rows.append((edit.path, plan.name, folding.fold(ours, route.patch)))
            result.changed.append(folding.finish(_source(checkout, sets[plan.name], copy)))
    result.transition = _proven(checkout, result.changed, edits)
    result.losses = capture_losses.losses(checkout, sets, result.changed, edits)
    return result


def carry_out(checkout: Checkout, capture: Capture) -> None:
    """The sets and the checkout's state change in one transaction."""
    elsewhere = []
    for found in capture.changed:
        old, folder = capture.sets[found.name], locations.folder_of(found.source)
        own = [
            {p: f for p, f in side.contents.items() if p != bare.MADE_UP_MANIFEST}
            for side in (old, found)
        ]
        exists = old.source == found.source and any(
            applied.name == found.name for applied in checkout.sets
        )
        elsewhere.append(
            set_files.as_changes(
                folder.parent if folder.is_file() else folder, own[0] if exists else {}, own[1]
            )
        )
    if capture.transition:
        # An untracked file that was named is a set's now. Earlier edits in other files stay left out.
        captured = {path for path, _, _ in capture.rows}
        files = {
            path: file
            for path, file in checkout.earlier.files.items()
            if file or path not in captured
        }
        checkout = replace(checkout, earlier=replace(checkout.earlier, files=files))
        transition.carry_out(checkout, capture.transition, earlier={}, elsewhere=elsewhere)


def _requiring(fresh: PatchSet, names: Sequence[str]) -> PatchSet:
    files = set_files.SetFiles(fresh.contents)
    if names:
        files.document["requires"] = list(names)
    return files.as_set(fresh.source)


def _head(checkout: Checkout) -> str | None:
    head = checkout.head.commit
    return git.stable_name(checkout.root, head) if head else None


def _named(into: str, sets: dict[str, PatchSet]) -> Destination | None:
    """None for the path of a set that is yet to be made."""
    word, _, patch = into.partition(":")
    for name, found in sets.items():
        if word == name or locations.source_of(Path(word)) == found.source:
            return Destination(name, patch or None)
    if patch or ("/" not in word and not Path(word).exists()):
        raise BadInput(
            f"{word} is not applied{did_you_mean(word, sets)}",
            hint=f"For a new set, write --into ./{word}.",
        )
    if (Path(word) / MANIFEST).exists():
        raise BadInput(f"the set in {word} is not applied", hint="Apply it first; your edits stay.")
    return None


def _destination(patch_set: PatchSet, unit: Unit) -> Destination:
    return Destination(
        patch_set.name, patch_set.patches[unit.index].source if unit.kind == "patch" else None
    )


def _routes(
    edits: Sequence[Change],
    chosen: Destination | None,
    sets: dict[str, PatchSet],
    plans: Sequence[SetPlan],
) -> list[Route]:
    routes = []
    unclear = []
    for edit in edits:
        units = (
            (plan, unit)
            for plan in plans
            for unit in plan.units
            if any(c.path == edit.path for c in unit.changes)
        )
        owners = list(dict.fromkeys(_destination(sets[plan.name], unit) for plan, unit in units))
        if chosen:
            owners = (
                [chosen]
                if chosen.patch
                else [owner for owner in owners if owner.name == chosen.name] or [chosen]
            )
            owners = [chosen] if chosen in owners else owners
        elif not owners and len(sets) == 1:
            owners = [Destination(*sets)]
        if len(owners) == 1:
            routes.append((edit, owners[0]))
        else:
            unclear.append(
                f"{edit.path}: {'changed by ' + ', '.join(map(str, owners)) if owners else 'no set has it'}"
            )
    if unclear:
        raise Refused(
            "it is not clear where these edits belong; nothing was captured",
            problems=unclear,
            hint="Say where with --into SET or --into SET:PATCH, and name the paths. --out DIR makes a new set.",
        )
    return routes


def _without_others(
    checkout: Checkout, edit: Change, upto: Sequence[SetPlan], later: Sequence[SetPlan]
) -> Change:
    """The edit as it would be had later sets not been applied, nor the file been edited before tfpatch."""
    own, theirs = (
        [c for plan in side for c in plan.changes if c.path == edit.path] for side in (upto, later)
    )
    before = own[-1].after if own else theirs[0].before if theirs else edit.before
    if not own and checkout.sets and checkout.head.commit and checkout.earlier.files.get(edit.path):
        before = checkout.head.read(checkout.head.commit, edit.path)
    try:
        return Change(edit.path, before, merge_files(edit.before, before, edit.after))
    except Collision:
        raise Refused(
            f"{edit.path}: the edit rests on lines from {'a later set' if theirs else 'before the sets were applied'}",
            hint="Capture it into the last set that changes the file, or commit the earlier edit first.",
        ) from None


def _source(checkout: Checkout, found: PatchSet, copy: Path | None) -> str:
    if locations.is_bundled(found.source):
        if not copy:
            raise Refused(
                f"{found.name} is bundled with tfpatch, and is never written to",
                hint="Add --copy-to DIR to copy it to DIR/NAME and capture into the copy.",
            )
        set_files.require_free(copy / found.name)
        return str((copy / found.name).resolve())
    if any(
        applied.name == found.name and survey.is_out_of_date(applied) is not False
        for applied in checkout.sets
    ):
        raise Refused(
            f"{found.source} has changed or gone since it was applied",
            hint="Apply it again; your edits stay.",
        )
    return found.source


def _proven(checkout: Checkout, changed: Sequence[PatchSet], edits: Sequence[Change]) -> Transition:
    known = grounds.of(checkout, renewed=())
    adopted = {}
    for edit in edits:
        before = known[edit.path].before if edit.path in known else edit.before
        adopted[edit.path] = Ground(before, edit.after)
    try:
        result = transition.to_apply(checkout, changed, locations.bundled_folder(), adopted)
    except DoesNotFit as error:
        raise Refused(
            "with these edits the sets would not apply; nothing was captured",
            problems=error.problems,
        ) from None
    if lost := [write.path for write in result.writes if write.path in adopted]:
        raise Refused(
            "the set would not give these edits back exactly; nothing was captured",
            problems=lost,
            hint="Capture them into a new set with --out DIR, or name the other paths.",
        )
    return result
