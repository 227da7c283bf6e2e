"""What tfpatch says and does stays true where a pull conflicts with a set."""

import pytest
from git_moves import (
    PATCH,
    add_numbered_files,
    assert_reverts_to_head,
    edit_lines,
    pull,
    set_status,
    with_lines,
    write_fix,
)

from scenario import NOTES, numbered


@pytest.fixture
def project(project):
    return add_numbered_files(project)


@pytest.mark.parametrize("resolution", ["5\nupstream\nmine", "5\nmine\nupstream"])
def test_a_conflict_that_kept_both_lines_is_reverted(project, resolution):
    project.run("apply", write_fix(project, n5="5\nmine"))
    pull(project, lambda upstream: edit_lines(upstream, n5="5\nupstream"), conflicts=True)
    assert NOTES in project.run("revert", status=1).err
    project.run("capture", status=1)
    project.write(NOTES, with_lines(numbered(40), n5=resolution))
    project.git("reset", "-q")
    assert_reverts_to_head(project)


def test_a_line_that_won_a_conflict_gives_way_to_upstreams(project):
    project.run("apply", write_fix(project, n5="mine"))
    pull(project, lambda upstream: edit_lines(upstream, n5="upstream"), conflicts=True)
    project.write(NOTES, with_lines(numbered(40), n5="mine"))
    project.git("reset", "-q")
    assert set_status(project)["state"] == "out-of-date"
    assert_reverts_to_head(project)


def test_a_line_that_was_merged_by_hand_is_not_called_reverted(project):
    project.run("apply", write_fix(project, n5="mine"))
    pull(project, lambda upstream: edit_lines(upstream, n5="upstream"), conflicts=True)
    project.write(NOTES, with_lines(numbered(40), n5="both"))
    project.git("reset", "-q")
    assert set_status(project)["state"] == "modified"
    assert f"{NOTES}:5" in project.run("revert", status=1).err
    project.git("checkout", "-q", NOTES)
    assert set_status(project)["state"] == "gone"


def test_a_deleted_file_comes_back_as_upstream_has_changed_it(project):
    (project.root / NOTES).unlink()
    project.run("capture", "--out", "deletes")
    pull(project, lambda upstream: edit_lines(upstream, n5="upstream"), conflicts=True)
    project.git("rm", "-q", NOTES)
    project.git("reset", "-q")
    assert_reverts_to_head(project)


def test_a_removal_next_to_upstreams_change(project):
    patch = project.diff_for({NOTES: numbered(40).replace("\n5\n", "\n")})
    folder = project.write_set("fix", PATCH, extra={"fix.patch": patch})
    project.run("apply", folder)
    pull(project, lambda upstream: edit_lines(upstream, n6="six\nand more"), conflicts=True)
    assert set_status(project)["state"] == "modified"
    assert "conflict markers" in project.run("apply", folder, status=1).err
    project.write(NOTES, project.git("show", f"HEAD:{NOTES}").replace("\n5\n", "\n"))
    project.git("reset", "-q")
    assert set_status(project)["modified_files"] == []
    assert_reverts_to_head(project)
