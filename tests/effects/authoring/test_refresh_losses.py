"""`export --refresh` loses nothing, and takes no uncommitted edit for upstream's."""

import shutil

import pytest

from scenario import numbered

FIXED = numbered(20).replace("\n4\n", "\nfour\n")
FIXED_TWICE = FIXED.replace("17", "seventeen")


@pytest.fixture
def pkg(project):
    project.commit({"tensorflow/a": numbered(20), "tensorflow/b": numbered(20)})
    project.git("tag", "v2.16.1")
    patches = {
        f"{name}.patch": project.diff_for({f"tensorflow/{name}": FIXED_TWICE}) for name in "ab"
    }
    body = "".join(f'[[patch]]\nsource = "{name}"\nbase = "v2.16.1"\n' for name in patches)
    return project.write_set("pkg", body, extra=patches)


@pytest.fixture
def out(project, tmp_path):
    return project.at(tmp_path / "out")


def export(project, pkg, out, *options, status=0):
    return project.run("export", pkg, "--out", out.root, "--refresh", *options, status=status)


def refusal(project, pkg, out, *options):
    before = out.snapshot()
    result = export(project, pkg, out, *options, status=1)
    assert out.snapshot() == before
    return result.err


def result_of_b(project, pkg):
    (patch_set,) = project.run("list", pkg, "--tree", project.root, "--json").json["sets"]
    return patch_set["entries"][1]["result"]


def test_a_patch_fixed_by_hand_is_written_over_only_once_git_has_it(project, pkg, out):
    export(project, pkg, out)
    out.git("init", "-q")
    out.commit({})
    out.replace("a.patch", "four", "by hand")
    assert "a.patch would be written over" in refusal(project, pkg, out)

    out.commit({})
    assert "edit   a.patch" in export(project, pkg, out, "--dry-run").out
    assert "by hand" in out.read("a.patch")
    export(project, pkg, out)
    assert "by hand" not in out.read("a.patch")


def test_a_patch_added_by_hand_keeps_its_file_and_its_comment(project, pkg, out):
    export(project, pkg, out)
    out.write("mine.patch", "my own")
    out.append("series", "mine.patch # ask Ann\n")
    assert "ask Ann" in refusal(project, pkg, out)
    out.replace("series", " # ask Ann", "")
    assert "its file stays" in export(project, pkg, out).err
    assert out.read("mine.patch") == "my own"


def test_another_series_is_refused_even_if_it_is_committed(project, pkg, out):
    out.write("series", "other.patch\n")
    out.git("init", "-q")
    out.commit({"other.patch": "another's"})
    assert "no export of these sets" in refusal(project, pkg, out)


def test_the_users_own_mail_is_not_deleted(project, pkg, out):
    export(project, pkg, out, "--format", "mail")
    out.write("0003-mine.patch", "my own")
    assert "0003-mine.patch would be deleted" in refusal(project, pkg, out, "--format", "mail")


def test_a_series_is_no_spare_copy_of_itself(project, pkg, out):
    export(project, pkg, out)
    project.commit({"tensorflow/b": FIXED_TWICE})
    export(project, out.root, out)
    assert out.read("series") == "a.patch\n"
    assert out.read("b.patch")


@pytest.mark.parametrize("text", [FIXED, FIXED_TWICE], ids=["part", "all"])
def test_an_uncommitted_edit_is_not_upstream(project, pkg, out, text):
    export(project, pkg, out)
    project.write("tensorflow/b", text)
    assert result_of_b(project, pkg) == "already-in-tree"
    assert "uncommitted edits" in refusal(project, pkg, out)
    assert "uncommitted edit" in project.run("export", pkg, "--out", "new").err
    project.run("export", pkg, "--out", "recipe", "--format", "conda", status=1)
    project.commit({})
    assert result_of_b(project, pkg).endswith("upstream")


def test_a_tree_without_git_is_no_evidence_of_upstream(project, pkg):
    project.write("tensorflow/b", FIXED_TWICE)
    shutil.rmtree(project.root / ".git")
    assert result_of_b(project, pkg) == "already-in-tree"


def test_a_commit_after_the_tag_is_not_blamed_on_the_tag(project, pkg, out):
    project.commit({"tensorflow/b": FIXED_TWICE})
    assert "own base" not in export(project, pkg, out, "--format", "conda").err
    project.git("tag", "-f", "v2.16.1")
    assert "own base" in project.run("export", pkg, "--out", "new", "--format", "conda").err
