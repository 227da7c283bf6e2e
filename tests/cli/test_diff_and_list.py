"""`diff`, whose output git must accept, and `list`."""

import itertools

import pytest

from scenario import CORE_BUILD, git
from tfpatch.ground.system.files import EXECUTABLE, SYMLINK, Change, File
from tfpatch.ground.text.diff import gitdiff
from tfpatch.model.tree.folder import read_file


def test_git_applies_the_diff_to_the_same_result(any_layout):
    diff = any_layout.run("diff", "--mode", "all").raw
    any_layout.run("apply", "--mode", "all")
    applied = any_layout.snapshot()

    # The diff is against the tree without any set, so applying the sets does not change it.
    assert any_layout.run("diff").raw == diff
    assert any_layout.run("diff", "--mode", "all").raw == diff

    any_layout.run("revert")
    any_layout.git("apply", stdin=diff)
    assert any_layout.snapshot() == applied


def test_a_tree_that_already_has_the_sets_needs_no_edit(any_layout):
    diff = any_layout.run("diff", "--mode", "all").raw
    any_layout.git("apply", stdin=diff)
    assert any_layout.run("diff", "--mode", "all").raw == b""


def test_a_revision_of_a_bare_repository_is_read(project, tmp_path):
    expected = project.run("diff", "xla").raw
    git(tmp_path, "clone", "-q", "--bare", project.root, "bare.git")

    project.write(CORE_BUILD, "not read")
    assert project.run("diff", "xla", "--rev", "HEAD").raw == expected

    bare = project.at(tmp_path / "bare.git")
    assert bare.run("diff", "xla", "--rev", "main").raw == expected
    assert "has no revision 'nope'" in bare.run("diff", "xla", "--rev", "nope", status=2).err


@pytest.mark.parametrize("path", ["plain", "with space", 'quote"é'])
def test_git_applies_every_kind_of_change(project, path):
    life_of_a_file = [
        None,
        File(b""),
        File(b"a\nb"),
        File(b"a\nb", EXECUTABLE),
        File(bytes(range(256))),
        File(b"t", SYMLINK),
        None,
    ]
    for before, after in itertools.pairwise(life_of_a_file):
        diff = gitdiff.render([Change(path, before, after)])
        project.git("apply", stdin=diff)
        assert read_file(project.root / path) == after


def listed_names(project, *arguments):
    sets = project.run("list", "--json", *arguments).json["sets"]
    return [listed["name"] for listed in sets]


def test_list_shows_the_bundled_sets_unless_there_are_others(project, monkeypatch):
    assert listed_names(project) == ["standard_ops", "user_ops", "xla"]

    library = project.write_set("mine").parent
    assert listed_names(project, "--patches", library) == ["mine"]

    library.rename("patches")
    assert listed_names(project) == ["mine"]

    monkeypatch.setenv("TFPATCH_PATCHES", str(project.root))
    assert listed_names(project) == []


def test_a_damaged_set_fails_list_and_hides_no_other(project):
    project.write_set("sound")
    damaged = project.write_set("damaged", "no toml")

    listing = project.run("list", "--patches", damaged.parent, "--json", status=2).json

    assert [listed["name"] for listed in listing["sets"]] == ["sound"]
    assert [listed["path"] for listed in listing["unreadable"]] == [str(damaged)]


def test_a_word_that_is_both_a_name_and_another_folder_is_refused(project):
    project.write_set("xla").rename("xla")
    assert "both a path here and a different set" in project.run("diff", "xla", status=2).err
    assert project.run("diff", "./xla").raw == b""
