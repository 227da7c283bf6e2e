"""Run only when TFPATCH_TEST_REPOSITORY names a TensorFlow repository, which may be bare.

TFPATCH_TEST_REVISIONS lists revisions, with spaces between. The default is the last tag of each minor
release from 1.14 on, or else HEAD.
"""

import os
import re
from pathlib import Path

import pytest
from packaging.version import Version
from test_wiring import assert_bundled_sets_are_wired

from scenario import Project, buildifier_changes, git
from tfpatch.ground.text import plain_text
from tfpatch.ground.text.diff import gitdiff
from tfpatch.model.layout import api, cpp, places
from tfpatch.model.layout.goldens import argspec
from tfpatch.model.layout.packages import Packages
from tfpatch.model.sets import library, locations
from tfpatch.model.tree import view
from tfpatch.model.tree.history import History
from tfpatch.model.tree.revision import RevisionTree
from tfpatch.plan.planning.planner import plan_sets
from tfpatch.plan.set_plan import combine

REPOSITORY = os.environ.get("TFPATCH_TEST_REPOSITORY")


def revisions():
    if not REPOSITORY:
        return []
    tags = sorted(
        re.findall(r"^v\d+\.\d+\.\d+$", git(REPOSITORY, "tag"), re.MULTILINE), key=Version
    )
    latest = {Version(tag).release[:2]: tag for tag in tags if Version(tag) >= Version("1.14")}
    return os.environ.get("TFPATCH_TEST_REVISIONS", "").split() or list(latest.values()) or ["HEAD"]


pytestmark = [
    pytest.mark.skipif(not REPOSITORY, reason="TFPATCH_TEST_REPOSITORY is not set"),
    pytest.mark.parametrize("revision", revisions() or [None]),
]


def test_the_bundled_sets_fit(revision, tmp_path, buildifier):
    tree = RevisionTree(Path(REPOSITORY), revision)
    plans = plan_sets(library.select([], ["all"], locations.bundled_folder()), tree, History())
    changes = combine(plans)
    assert [note for plan in plans for note in plan.notes] == []
    assert_bundled_sets_are_wired(Packages(view.after(tree, changes)))
    scratch = Project(tmp_path, None)
    scratch.git("init", "-q")
    for change in filter(lambda change: change.before, changes):
        scratch.write(change.path, change.before.data.decode())
    scratch.git("apply", "--whitespace=nowarn", stdin=gitdiff.render(changes))
    for change in changes:
        assert scratch.read(change.path).encode() == change.after.data
        if change.path.endswith("BUILD"):
            before, after = (
                plain_text.with_lf(side.data) for side in (change.before, change.after)
            )
            assert buildifier_changes(buildifier, change.path, after) <= buildifier_changes(
                buildifier, change.path, before
            )


def test_stock_ops_get_the_goldens_that_upstream_has(revision):
    tree = RevisionTree(Path(REPOSITORY), revision)
    golden = plain_text.decode(view.contents(tree, f"{places.GOLDENS}/v2/tensorflow.raw_ops.pbtxt"))
    wanted = dict(re.findall(r'name: "(\w+)"\n *argspec: "(.*)"', golden))
    ours = {}
    for name in tree.entries(places.OPS):
        for op in cpp.op_definitions(view.contents(tree, f"{places.OPS}/{name}")).values():
            exports = api.op_exports(op, api.api_defs(tree, op.name))
            if op.name in wanted and exports and exports[0].signature:
                ours[op.name] = argspec(exports[0].signature)
    assert len(ours) > len(wanted) * 0.7
    assert ours == {name: wanted[name] for name in ours}
