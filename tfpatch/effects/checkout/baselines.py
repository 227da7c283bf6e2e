"""What a command starts from: each file without the sets, and as it would be without the user.

A command plans the wanted sets on each file's `base`. The step from `expected` to the result of
that plan is what the command changes, and it is merged into the file on disk. So whatever the
disk has more than `expected` counts as the user's edit, and stays.

The checkout must have been through `survey.refresh`, which carries the sets' changes to HEAD.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from tfpatch.effects.checkout import presence, stacks
from tfpatch.effects.checkout.base_finder import BaseFinder
from tfpatch.effects.checkout.stacks import Layer
from tfpatch.effects.checkout.state import Checkout
from tfpatch.ground.system.files import File
from tfpatch.ground.text.diff.merge import Collision, merge_files
from tfpatch.model.tree.view import Overlay


class FileBaseline(NamedTuple):
    """The two versions of one file that a command compares with."""

    base: File | None  # without the sets
    expected: File | None  # with the sets, had the user not edited it


# By path.
Baselines = Mapping[str, FileBaseline]


def tree_without_sets(checkout: Checkout) -> Overlay:
    """Return a view of the checkout's tree as it would be without any set."""
    return as_tree(checkout, of_files(checkout, renewed=checkout.surveys.keys()))


def as_tree(checkout: Checkout, baselines: Baselines) -> Overlay:
    """Return a view of the checkout's tree in which each of these files is its base."""
    bases = {path: baseline.base for path, baseline in baselines.items()}
    return Overlay(checkout.disk, bases)


def of_files(checkout: Checkout, *, renewed: Collection[str]) -> dict[str, FileBaseline]:
    """Return the baseline of each file that a set has changed.

    `renewed` names the sets that are being applied again or reverted. Where an edit of such a set
    is missing, it is not expected, so that the command makes it again. Where an edit of another
    set is missing, that counts as the user's edit, and stays so.
    """
    baselines = of_leftovers(checkout, renewed)
    for path, stack in stacks.by_file(checkout.sets).items():
        base = stack[0].change.before
        if path in baselines:
            base = None  # the applied sets have edited a file that a gone set left behind
        baselines[path] = FileBaseline(base=base, expected=_expected(checkout, stack, renewed))
    return baselines


def _expected(checkout: Checkout, stack: Sequence[Layer], renewed: Collection[str]) -> File | None:
    """Return the file that a stack of changes gives, less the renewed sets' missing edits."""
    bottom = stack[0]
    path = bottom.change.path
    is_added_again = bottom.applied.name in renewed and bottom.change.before is None
    if is_added_again and checkout.disk.read(path) is None:
        return None  # the later sets' edits went with the file

    expected = stack[-1].change.after
    for layer in reversed(stack):
        name = layer.applied.name
        missing = checkout.surveys[name].missing_edits.get(path)
        if missing and name in renewed:
            expected = presence.without(missing, expected)
    return expected


def of_leftovers(checkout: Checkout, names: Collection[str]) -> dict[str, FileBaseline]:
    """Return the baselines of the new files that these sets left behind when their edits went.

    `git reset --hard` and `git stash` leave such files, since git does not track them.
    """
    baselines = {}
    applied_stacks = stacks.by_file(checkout.sets)
    finder = BaseFinder(checkout)
    for path, stack in stacks.by_file(checkout.aside).items():
        bottom = stack[0]
        disk = checkout.disk.read(path)
        if bottom.applied.name not in names or bottom.change.before or not disk:
            continue
        if checkout.head.commit and finder.committed_without_sets(path):
            continue  # HEAD has a file of its own there
        if _adds_its_file(applied_stacks.get(path, [])):
            continue  # an applied set has added it since

        # It is unedited if it is as any of the sets left it.
        versions = [layer.change.after for layer in stack]
        expected = disk if disk in versions else bottom.change.after
        baselines[path] = FileBaseline(base=None, expected=expected)
    return baselines


def _adds_its_file(stack: Sequence[Layer]) -> bool:
    return any(layer.change.before is None for layer in stack)


def with_later_edits(checkout: Checkout, baselines: Baselines) -> Baselines:
    """Move the user's later edits into the bases, where they can be told from the sets' edits.

    A plan on these bases sees what the user has done since the sets were applied.
    """
    tangled_paths: set[str] = set()
    for applied in checkout.sets:
        tangled_paths.update(checkout.surveys[applied.name].tangled_lines)

    result = dict(baselines)
    for path, baseline in baselines.items():
        if path in tangled_paths:
            continue
        disk = checkout.disk.read(path)
        try:
            disk_without_sets = merge_files(baseline.expected, baseline.base, disk)
        except Collision:
            continue
        # If the user undid some of the sets' lines, a plan on their version would bring those back.
        added_by_sets = _size(baseline.expected) - _size(baseline.base)
        taken_out = _size(disk) - _size(disk_without_sets)
        if taken_out == added_by_sets:
            result[path] = FileBaseline(base=disk_without_sets, expected=disk)
    return result


def _size(file: File | None) -> int:
    if file is None:
        return 0
    return len(file.data)
