"""The rule that gives an op's tests the data files that they read."""

import contextlib
import posixpath
from collections.abc import Sequence

from tfpatch.ground.system.errors import Misfit
from tfpatch.model.layout import places
from tfpatch.model.ops import roles
from tfpatch.model.sets.model import XlaKernel
from tfpatch.plan.draft import Draft
from tfpatch.plan.wiring.building import SourcesAreBuilt
from tfpatch.plan.wiring.by_hand import is_wired_by_hand
from tfpatch.plan.wiring.parts import Parts, XlaParts
from tfpatch.plan.wiring.rule import WiringRule


class DataIsListed(WiringRule):
    """A new test has, as `data`, each data file of the set whose name or folder it spells out."""

    code = SourcesAreBuilt.code

    def satisfy(self, draft: Draft, parts: Parts) -> None:
        _add_data(draft, parts.tests)

    def satisfy_xla(self, draft: Draft, kernel: XlaKernel, parts: XlaParts) -> None:
        _add_data(draft, parts.tests)


def note_unlisted_data(draft: Draft) -> None:
    """Note each data file among the ops' code that no rule lists, so that no test would find it."""
    for entry in draft.patch_set.files:
        path = entry.file
        is_among_code = path.startswith((f"{places.CORE}/", f"{places.PYTHON}/"))
        if not is_among_code or not roles.is_data(path) or not draft.tree.read(path):
            continue
        with contextlib.suppress(Misfit):  # its BUILD file does not parse, which `check` reports
            owners = draft.packages.owners(path, "srcs", "data")
            if not owners and not is_wired_by_hand(draft, path):
                draft.note(f"no rule lists {path}; add it to a rule's `data` with an [[edit]]")


def _add_data(draft: Draft, tests: Sequence[str]) -> None:
    for entry in draft.patch_set.files:
        path = entry.file
        if not roles.is_data(path) or not draft.tree.read(path) or is_wired_by_hand(draft, path):
            continue
        for test in filter(draft.is_new, tests):
            rule = draft.packages.test_of(test)
            if not rule or not _spells_out(draft.read(test), path, test=test):
                continue
            label = draft.packages.label_of(path)
            if label.package == rule.label.package:
                draft.add_items(rule, "data", [label.name])
            else:
                advice = "export it, and add it to the test's `data`, with an [[edit]]"
                draft.note(f"{test} reads {path}, which is in another package; {advice}")


def _spells_out(code: bytes, path: str, *, test: str) -> bool:
    folder, name = posixpath.split(path)
    if name.encode() in code:
        return True
    is_below_test = folder.startswith(f"{posixpath.dirname(test)}/")
    return is_below_test and posixpath.basename(folder).encode() in code
