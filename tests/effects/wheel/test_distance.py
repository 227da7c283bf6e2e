"""How far a tree is from a wheel. A tree counts as the wheel's source only on evidence."""

import shutil
from dataclasses import replace

import pytest
from packaging.version import Version

from tfpatch.actions.swapping import describe_distance
from tfpatch.actions.tree_changes import origin_of
from tfpatch.effects.wheel import distance
from tfpatch.effects.wheel.probe import Wheel
from tfpatch.model.tree.folder import FolderTree

ROLL = "tensorflow/core/kernels/roll_op.cc"
HEADER = "tensorflow/core/framework/op.h"
MODULE = "tensorflow/python/ops/manip_ops.py"
TEST = "tensorflow/python/ops/manip_ops_test.py"


@pytest.fixture
def wheel(project, tmp_path):
    """The files of a wheel that was built from the sample. Nothing imports it."""
    package = tmp_path / "site-packages/tensorflow"
    shutil.copytree(project.root / "tensorflow/python", package / "python")
    shutil.copytree(
        project.root / "tensorflow/core",
        package / "include/tensorflow/core",
        ignore=shutil.ignore_patterns("*.cc"),
    )
    (package / "include/tensorflow/core/framework/generated.pb.h").touch()
    return Wheel(
        python="",
        version="2.16.1",
        package=str(package / "__init__.py"),
        includes=[str(package / "include")],
        compile_flags=[],
        link_flags=[],
        libraries=[],
        has_xla_headers=False,
        has_cuda=False,
        ops=[],
        user_ops_module="",
    )


def measure(project, wheel, *paths, pinned=None):
    origin = replace(origin_of(project.root), pinned_version=pinned)
    return distance.measure(FolderTree(project.root), wheel, origin=origin, paths=paths)


def test_a_file_that_has_changed_since_the_tag_is_not_stock(project, wheel):
    project.git("tag", "v2.16.1")
    assert measure(project, wheel, ROLL).is_zero

    project.commit({ROLL: "// newer\n", TEST: "# newer\n"})
    assert measure(project, wheel, MODULE, TEST).is_stock
    gap = measure(project, wheel, ROLL)
    assert not gap.is_stock
    assert "has 1 commit that v2.16.1 lacks; none of the 8 core headers" in describe_distance(gap)


def test_without_a_tag_the_version_and_all_headers_must_agree(project, wheel):
    assert measure(project, wheel, ROLL).is_stock
    assert not measure(project, replace(wheel, version="2.16.1-dev20240101"), ROLL).is_stock

    project.append(HEADER, "// newer\n")
    gap = measure(project, wheel, ROLL)
    assert not gap.is_stock
    assert gap.differing_headers == 1


def test_a_pin_speaks_only_for_the_wheel_of_its_own_version(project, wheel):
    pinned = Version("2.16.1")
    assert measure(project, wheel, ROLL, pinned=pinned).is_zero

    gap = measure(project, replace(wheel, version="2.15.1"), ROLL, pinned=pinned)
    assert not gap.is_stock
    assert "the tree is TensorFlow 2.16.1, and the wheel is 2.15.1" in describe_distance(gap)


def test_a_wheel_with_another_copy_of_the_module_overrules_the_tag(project, wheel):
    project.commit({MODULE: "# not what was shipped\n"})
    project.git("tag", "v2.16.1")
    assert not measure(project, wheel, MODULE).is_stock
