"""Deciding which set, and which of its patches, each captured edit belongs to."""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from tfpatch.ground.system.errors import BadInput, Refused, did_you_mean
from tfpatch.ground.system.files import Change
from tfpatch.model.sets import locations, patch_names
from tfpatch.model.sets.folder import MANIFEST
from tfpatch.model.sets.model import PatchSet
from tfpatch.plan.set_plan import SetPlan, UnitKind


@dataclass(frozen=True)
class Destination:
    """A set, and perhaps one of its patches, which need not exist yet."""

    set_name: str
    patch_name: str | None = None

    def __str__(self) -> str:
        if self.patch_name:
            return f"{self.set_name}:{self.patch_name}"
        return self.set_name


class Route(NamedTuple):
    """An edit, and where it goes."""

    edit: Change
    destination: Destination


def parse(into: str, applied: Mapping[str, PatchSet]) -> Destination | None:
    """Read the value of `--into SET[:PATCH]`. Return None if it is the folder for a new set."""
    word, _, patch_name = into.partition(":")
    folder = Path(word)
    for name, patch_set in applied.items():
        if word == name or locations.source_of(folder) == patch_set.source:
            if patch_name.isdigit():
                with contextlib.suppress(BadInput):  # then it is the name for a new patch
                    variant = patch_names.matching(patch_set, f"{patch_name}-")[0]
                    patch_name = variant.source
            return Destination(name, patch_name or patch_set.until)

    # A plain word is more likely a misspelt set than a folder to make.
    looks_like_a_path = "/" in word or folder.exists()
    if patch_name or not looks_like_a_path:
        raise BadInput(
            f"{word} is not applied{did_you_mean(word, applied)}",
            hint=f"For a new set, write --into ./{word}.",
        )
    if (folder / MANIFEST).exists():
        raise BadInput(f"the set in {word} is not applied", hint="Apply it first; your edits stay.")
    return None


def route(
    edits: Sequence[Change],
    *,
    chosen: Destination | None,
    sets: Mapping[str, PatchSet],
    plans: Sequence[SetPlan],
) -> list[Route]:
    """Give each edit its one destination, within `chosen` if the user chose one, or refuse."""
    # The user has applied a set up to this patch in order to work on it.
    last_patch = next((Destination(plan.name, plan.until) for plan in plans if plan.until), None)
    routes = []
    problems = []
    for edit in edits:
        candidates = _owners(edit.path, sets, plans)
        if chosen:
            candidates = _within(chosen, candidates)
        elif last_patch and _may_go_to(last_patch, owners=candidates):
            candidates = [last_patch]
        elif not candidates and len(sets) == 1:
            candidates = [Destination(plans[0].name)]

        if len(candidates) == 1:
            routes.append(Route(edit, candidates[0]))
        elif candidates:
            problems.append(f"{edit.path}: changed by {', '.join(map(str, candidates))}")
        else:
            problems.append(f"{edit.path}: no set has it")

    if problems:
        raise Refused(
            "it is not clear where these edits belong; nothing was captured",
            problems=problems,
            hint="Say where with --into SET or --into SET:PATCH, and name the paths. "
            "--out DIR makes a new set.",
        )
    return routes


def _may_go_to(destination: Destination, *, owners: Sequence[Destination]) -> bool:
    """Tell whether a file is the destination's set's to change, and not another set's alone."""
    return not owners or any(owner.set_name == destination.set_name for owner in owners)


def _owners(path: str, sets: Mapping[str, PatchSet], plans: Sequence[SetPlan]) -> list[Destination]:
    """List the sets and patches that change a file."""
    owners = []
    for plan in plans:
        for unit in plan.units:
            if not any(change.path == path for change in unit.changes):
                continue
            patch_name = None
            if unit.kind is UnitKind.PATCH:
                patch_name = sets[plan.name].patches[unit.index].source
            owner = Destination(plan.name, patch_name)
            if owner not in owners:
                owners.append(owner)
    return owners


def _within(chosen: Destination, owners: list[Destination]) -> list[Destination]:
    """Narrow a file's owners to the user's choice. Naming only a set leaves its patches open."""
    if chosen.patch_name or chosen in owners:
        return [chosen]
    patches_of_the_set = [owner for owner in owners if owner.set_name == chosen.set_name]
    return patches_of_the_set or [chosen]
