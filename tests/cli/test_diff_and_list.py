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
    assert any_layout.run("diff").raw == any_layout.run("diff", "--mode", "all").raw == diff
    any_layout.run("revert")
    any_layout.git("apply", stdin=diff)
    assert any_layout.snapshot() == applied


def test_a_tree_that_already_has_the_sets_needs_no_edit(any_layout):
    any_layout.git("apply", stdin=any_layout.run("diff", "--mode", "all").raw)
    assert any_layout.run("diff", "--mode", "all").raw == b""


def test_a_revision_of_a_bare_repository_is_read(project, tmp_path):
    wanted = project.run("diff", "xla").raw
    git(tmp_path, "clone", "-q", "--bare", project.root, "bare.git")
    project.write(CORE_BUILD, "not read")
    assert project.run("diff", "xla", "--rev", "HEAD").raw == wanted
    bare = project.at(tmp_path / "bare.git")
    assert bare.run("diff", "xla", "--rev", "main").raw == wanted
    assert "has no revision 'nope'" in bare.run("diff", "xla", "--rev", "nope", status=2).err


@pytest.mark.parametrize("path", ["plain", "with space", 'quote"é'])
def test_git_applies_every_kind_of_change(project, path):
    steps = [
        None,
        File(b""),
        File(b"a\nb"),
        File(b"a\nb", EXECUTABLE),
        File(bytes(range(256))),
        File(b"t", SYMLINK),
        None,
    ]
    for before, after in itertools.pairwise(steps):
        project.git("apply", stdin=gitdiff.render([Change(path, before, after)]))
        assert read_file(project.root / path) == after


def test_list_shows_the_bundled_sets_unless_there_are_others(project, monkeypatch):
    def names(*arguments):
        return [found["name"] for found in project.run("list", "--json", *arguments).json["sets"]]

    assert names() == ["standard_ops", "user_ops", "xla"]
    library = project.write_set("mine").parent
    assert names("--patches", library) == ["mine"]
    library.rename("patches")
    assert names() == ["mine"]
    monkeypatch.setenv("TFPATCH_PATCHES", str(project.root))
    assert names() == []


def test_a_word_that_is_both_a_name_and_another_folder_is_refused(project):
    project.write_set("xla").rename("xla")
    assert "both a path here and a different set" in project.run("diff", "xla", status=2).err
    assert project.run("diff", "./xla").raw == b""
