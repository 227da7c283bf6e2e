"""What a command starts from: each file without the sets, and as it would be without the user."""

import contextlib
from collections.abc import Collection, Mapping
from typing import NamedTuple

from tfpatch.effects.checkout import presence, survey
from tfpatch.effects.checkout.baseline import Baseline
from tfpatch.effects.checkout.state import Checkout
from tfpatch.ground.system.files import File
from tfpatch.ground.text.diff.merge import Collision, merge_files
from tfpatch.model.tree.view import Overlay


class Ground(NamedTuple):
    """One file as it is without the sets, and as it would be had the user not edited it."""

    before: File | None
    left: File | None


Grounds = Mapping[str, Ground]


def of(checkout: Checkout, renewed: Collection[str]) -> dict[str, Ground]:
    """The ground of each file that a set has changed.

    Where an edit of a set that is `renewed` is missing, that is not taken for an edit by the user.
    """
    grounds = leftovers(checkout, renewed)
    for path, history in survey.histories(checkout.sets).items():
        first_name, first = history[0]
        left = history[-1][1].after
        for name, _ in reversed(history):
            missing = checkout.standings[name].missing.get(path)
            if missing and name in renewed:
                left = presence.without(missing, left)
        if first_name in renewed and first.before is None and checkout.disk.read(path) is None:
            left = None  # the later sets' edits went with the file
        grounds[path] = Ground(None if path in grounds else first.before, left)
    return grounds


def leftovers(checkout: Checkout, names: Collection[str]) -> dict[str, Ground]:
    """The new files that these sets left behind when their edits went, unless HEAD owns them."""
    grounds = {}
    applied = survey.histories(checkout.sets)
    baseline = Baseline(checkout, old_names={})
    for path, history in survey.histories(checkout.aside).items():
        name, first = history[0]
        disk = checkout.disk.read(path)
        if name not in names or first.before or not disk:
            continue
        if checkout.head.commit and baseline.committed(path):
            continue
        if any(change.before is None for _, change in applied.get(path, ())):
            continue  # an applied set has added it since
        versions = [change.after for _, change in history]
        grounds[path] = Ground(None, disk if disk in versions else first.after)
    return grounds


def absorbed(checkout: Checkout, grounds: Grounds) -> Grounds:
    """With the user's later edits taken into the base, where they can be told from the sets'."""
    tangled: set[str] = set()
    for applied in checkout.sets:
        tangled.update(checkout.standings[applied.name].tangled)
    result = dict(grounds)
    for path, (before, left) in grounds.items():
        if path in tangled:
            continue
        disk = checkout.disk.read(path)
        with contextlib.suppress(Collision):
            theirs = merge_files(left, before, disk)
            # If they undid some of our lines, a plan on their version would bring those back.
            if _size(disk) - _size(theirs) == _size(left) - _size(before):
                result[path] = Ground(theirs, disk)
    return result


def _size(file: File | None) -> int:
    return len(file.data) if file else 0


def as_tree(checkout: Checkout, grounds: Grounds) -> Overlay:
    return Overlay(checkout.disk, {path: ground.before for path, ground in grounds.items()})


def base(checkout: Checkout) -> Overlay:
    """The tree without its sets."""
    return as_tree(checkout, of(checkout, checkout.standings.keys()))
