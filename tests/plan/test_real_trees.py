"""The bundled sets on real releases. These run only if TFPATCH_TEST_REPOSITORY is set.

It names a TensorFlow repository, which may be bare. TFPATCH_TEST_REVISIONS lists revisions, with
spaces between. The default is the last tag of each minor release from 1.14 on, or else HEAD.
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
from tfpatch.model.layout import api, cpp, goldens, places
from tfpatch.model.layout.packages import Packages
from tfpatch.model.sets import library, locations
from tfpatch.model.tree import view
from tfpatch.model.tree.history import History
from tfpatch.model.tree.revision import RevisionTree
from tfpatch.plan.planning.planner import plan_sets
from tfpatch.plan.set_plan import combine

REPOSITORY = os.environ.get("TFPATCH_TEST_REPOSITORY")


def last_tag_of_each_minor():
    tags = re.findall(r"^v\d+\.\d+\.\d+$", git(REPOSITORY, "tag"), re.MULTILINE)
    last_tags = {}
    for tag in sorted(tags, key=Version):
        release = Version(tag)
        if release >= Version("1.14"):
            last_tags[release.major, release.minor] = tag
    return list(last_tags.values())


def revisions():
    if not REPOSITORY:
        return [None]  # so that each test is reported as skipped
    listed = os.environ.get("TFPATCH_TEST_REVISIONS", "").split()
    return listed or last_tag_of_each_minor() or ["HEAD"]


pytestmark = pytest.mark.skipif(not REPOSITORY, reason="TFPATCH_TEST_REPOSITORY is not set")


@pytest.fixture(params=revisions())
def tree(request):
    with RevisionTree(Path(REPOSITORY), request.param) as revision_tree:
        yield revision_tree


def assert_git_applies(changes, folder):
    """Apply their diff with git, in a repository that has only the files that they change."""
    scratch = Project(folder, None)
    scratch.git("init", "-q")
    for change in changes:
        if change.before:
            scratch.write(change.path, change.before.data.decode())
    scratch.git("apply", "--whitespace=nowarn", stdin=gitdiff.render(changes))
    for change in changes:
        assert scratch.read(change.path).encode() == change.after.data


def test_the_bundled_sets_fit(tree, tmp_path, buildifier):
    sets = library.select([], ["all"], locations.bundled_folder(), note=print)
    plans = plan_sets(sets, tree, History())
    changes = combine(plans)
    for plan in plans:
        assert plan.notes == ()
    assert_bundled_sets_are_wired(Packages(view.after(tree, changes)))
    assert_git_applies(changes, tmp_path)

    def is_formatted(path, file):
        return not buildifier_changes(buildifier, path, plain_text.with_lf(file.data))

    for change in changes:
        # Upstream's own file may have been formatted by an older buildifier.
        if change.path.endswith("BUILD") and is_formatted(change.path, change.before):
            assert is_formatted(change.path, change.after), change.path


def test_stock_ops_get_the_goldens_that_upstream_has(tree):
    golden = plain_text.decode(view.contents(tree, f"{places.GOLDENS}/v2/tensorflow.raw_ops.pbtxt"))
    upstreams = dict(re.findall(r'name: "(\w+)"\n *argspec: "(.*)"', golden))

    ours = {}
    for name in tree.entries(places.OPS):
        for op in cpp.op_definitions(view.contents(tree, f"{places.OPS}/{name}")).values():
            exports = api.op_exports(op, api.api_defs(tree, op.name))
            if op.name in upstreams and exports and exports[0].signature:
                ours[op.name] = goldens.argspec(exports[0].signature)

    assert len(ours) > len(upstreams) * 0.7  # macros hide the signatures of the rest
    assert ours == {name: upstreams[name] for name in ours}
