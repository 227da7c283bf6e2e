"""Cutting a set into commits, each with its author and message, for `apply --commit-each`.

git itself reads a mail's head and body, so that the commit is the one that `git am` would make.
"""

import os
from collections.abc import Mapping
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from tfpatch.effects.checkout import transition
from tfpatch.effects.checkout.state import AppliedSet
from tfpatch.ground.system import git
from tfpatch.ground.system.errors import Refused
from tfpatch.ground.system.files import Change
from tfpatch.ground.text.diff import mail
from tfpatch.model.tree.history import History
from tfpatch.model.tree.view import Tree
from tfpatch.plan.planning.planner import plan_sets
from tfpatch.plan.set_plan import UnitKind, combine

_VARIABLES_BY_FIELD = {
    "Author": "GIT_AUTHOR_NAME",
    "Email": "GIT_AUTHOR_EMAIL",
    "Date": "GIT_AUTHOR_DATE",
}


class CommitText(NamedTuple):
    """What a commit says of itself."""

    message: bytes
    author: Mapping[str, str]  # git's variables for it; empty where the user is the author


class Part(NamedTuple):
    """The part of a set that becomes one commit."""

    changes: tuple[Change, ...]
    prose: bytes  # the text above its diff
    title: str  # the subject, if that text is no mail

    def text(self, root: Path, *, scratch: Path) -> CommitText:
        if mail.is_mail(self.prose):
            return _read_mail(root, self.prose, title=self.title, scratch=scratch)
        message = os.fsencode(self.title) + b"\n\n" + mail.without_lines_of_tools(self.prose)
        return CommitText(git.run(root, "stripspace", stdin=message), author={})


def parts_of(applied: AppliedSet, *, root: Path, base: Tree) -> list[Part]:
    """Give one part for each message of each patch, and one for each run of other entries."""
    patch_set = transition.stored_patch_sets([applied])[applied.name]
    plan = applied.plan
    if not plan.units:  # it was read from the state, which keeps none
        with History(root) as history:
            (plan,) = plan_sets([patch_set], base, history)
        if plan.changes != applied.plan.changes:
            raise Refused(
                f"{applied.name} would now make other edits; nothing was changed",
                hint="Revert it, and then apply it with --commit-each.",
            )

    parts = []
    for is_patch, units in groupby(plan.units, key=lambda unit: unit.kind is UnitKind.PATCH):
        if not is_patch:
            parts.append(Part(combine(units), prose=b"", title=f"Apply {plan.name} {plan.version}"))
            continue
        for unit in units:
            title = Path(patch_set.patches[unit.index].source).stem
            parts.append(Part(unit.changes, prose=unit.prose, title=title))
    return parts


def _read_mail(root: Path, prose: bytes, *, title: str, scratch: Path) -> CommitText:
    body_file = scratch / "body"
    head = git.run(root, "mailinfo", "-u", str(body_file), str(scratch / "rest"), stdin=prose)
    fields = {}
    for line in os.fsdecode(head).split("\n"):
        name, _, value = line.partition(": ")
        fields[name] = value

    author = {}
    for name, variable in _VARIABLES_BY_FIELD.items():
        if fields.get(name):
            author[variable] = fields[name]
    subject = fields.get("Subject") or title
    message = os.fsencode(subject) + b"\n\n" + body_file.read_bytes()
    return CommitText(git.run(root, "stripspace", stdin=message), author=author)
