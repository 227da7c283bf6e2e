"""Plain sets work in any source tree, and a tree that was not meant is still refused."""

import shutil

import pytest

from scenario import KERNELS_BUILD, Project, add_dep, git, numbered, similar_rules
from tfpatch.effects.sample.write import write_sample

SOURCE = "server/main.txt"
BUILD = "server/BUILD"
FOUR = numbered(9).replace("4", "four")
SCRIPT_RULES = """
def _script_test(ctx):
    ctx.actions.write(ctx.outputs.executable, "grep four " + ctx.files.srcs[0].short_path, True)
    return DefaultInfo(runfiles = ctx.runfiles(ctx.files.srcs))

script_test = rule(_script_test, test = True, attrs = {"srcs": attr.label_list(allow_files = True)})
"""


@pytest.fixture
def other(tmp_path, capfdbinary, monkeypatch):
    """A clone of a small Bazel project that is not TensorFlow. The test runs beside it."""
    monkeypatch.chdir(tmp_path)
    project = Project(tmp_path / "server", capfdbinary)
    project.write("WORKSPACE", "")
    project.git("init", "-q")
    project.commit({SOURCE: numbered(9), BUILD: similar_rules("a", "x", "y", "z")})
    return project


def with_patch(project, text=FOUR, more=""):
    patch = project.diff_for({SOURCE: text})
    return project.write_set(
        "fix", f'[[patch]]\nsource = "p.patch"\n{more}', extra={"p.patch": patch}
    )


@pytest.mark.parametrize("has_git", [True, False], ids=["clone", "tarball"])
def test_patches_and_edits_are_applied_captured_and_reverted(other, has_git):
    folder = with_patch(other, more=add_dep("@far//:away", rule="a", file=BUILD))
    if not has_git:
        shutil.rmtree(other.root / ".git")
    before = other.snapshot()
    other.run("apply", folder)
    assert other.read(SOURCE) == FOUR
    assert "@far//:away" in other.read(BUILD)
    assert other.run("check", "--json").json["result"] == "passed"

    other.replace(SOURCE, "8", "eight")
    other.run("capture")
    assert other.states() == {"fix": "applied"}
    other.run("revert")
    assert other.snapshot() == before


def test_the_current_folder_counts_only_once_the_tree_has_sets(other, monkeypatch):
    folder = with_patch(other)
    inside = other.at(other.root, is_tree=False)
    monkeypatch.chdir(other.root / "server")
    assert "name its root" in inside.run("apply", folder, status=2).err
    inside.run("status", status=2)
    other.run("apply", folder)
    assert inside.states() == {"fix": "applied"}


@pytest.mark.parametrize("verb", ["status", "revert", "check", "diff", "capture"])
def test_a_mistyped_tree_is_not_reported_as_having_no_sets(other, verb):
    assert "not in a TensorFlow source tree" in other.run(verb, status=2).err


def test_a_folder_that_is_no_root_is_refused(other):
    folder = with_patch(other)
    other.at(other.root / "server").run("apply", folder, status=2)


def test_the_folder_above_tensorflow_is_not_taken_for_a_project(project, tmp_path):
    git(tmp_path, "init", "-q")
    folder = project.write_set("mine", files={"new.txt": "new\n"})
    result = project.at(tmp_path).run("apply", "--no-check", folder, status=2)
    assert f"Did you mean {project.root}?" in result.err


@pytest.mark.parametrize("verb", [["apply"], ["check"], ["check", "--rev", "HEAD"]], ids=str)
def test_new_files_alone_do_not_show_that_the_tree_was_meant(other, verb):
    folder = other.write_set("mine", files={"new.txt": "new\n"})
    assert "none of the files and folders" in other.run(*verb, folder, status=2).err
    assert other.git("status", "--short") == ""


def test_ops_and_ranges_need_tensorflow(other):
    assert "needs TensorFlow's wiring" in other.run("apply", "user_ops", status=2).err
    folder = with_patch(other, more='tensorflow = "<2.16"\n')
    assert "is for TensorFlow <2.16" in other.run("apply", "--no-check", folder, status=2).err


def test_a_build_file_that_does_not_parse_is_still_an_error(other):
    patch = other.diff_for({BUILD: other.read(BUILD) + "cc_library(\n"})
    other.write("../broken.patch", patch)
    assert "[syntax]" in other.run("apply", "broken.patch", status=1).err


def test_a_set_is_rebased_and_its_conflict_resolved(other):
    other.git("tag", "one")
    folder = with_patch(other, more='base = "one"\n')
    other.commit({SOURCE: numbered(9).replace("4", "theirs")})
    other.git("tag", "two")
    other.run("rebase", folder, "--onto", "two", status=1)
    assert "<<<<<<< the new revision" in other.read(SOURCE)
    other.write(SOURCE, numbered(9).replace("4", "both"))
    other.run("rebase", "--continue")
    other.run("apply", folder)
    assert "both" in other.read(SOURCE)


@pytest.mark.bazel
def test_bazel_tests_what_a_set_changes_in_another_workspace(other, bazel):
    test_rule = 'load(":rules.bzl", "script_test")\nscript_test(name = "t", srcs = ["main.txt"])\n'
    # The sample's workspace has downloads off, and a stand-in for all that Bazel itself loads.
    write_sample(other.root, "2.16", bazel.version())
    shutil.rmtree(other.root / "tensorflow")
    workspace, _, _ = other.read("WORKSPACE").partition('load("//tensorflow')
    other.commit({"WORKSPACE": workspace, "server/rules.bzl": SCRIPT_RULES, BUILD: test_rule})
    other.run("apply", with_patch(other))
    assert "--prebuilt is for TensorFlow" in other.run("bazel-test", "--prebuilt", status=2).err
    try:
        report = other.run("bazel-test", "--bazel", bazel.program, "--json").json
    finally:
        bazel.within(other.root).capture("clean", "--expunge")
    assert [(target["label"], target["result"]) for target in report["targets"]] == [
        ("//server:t", "passed")
    ]


def test_the_bazel_verbs_need_a_workspace(other):
    (other.root / "WORKSPACE").unlink()
    other.run("apply", with_patch(other))
    assert "not a Bazel workspace" in other.run("targets", status=2).err


def test_rev_finds_tensorflow_in_a_subfolder_of_a_bare_repository(project, tmp_path):
    outer = tmp_path / "outer"
    without_git = shutil.ignore_patterns(".git")
    shutil.copytree(project.root, outer / "vendor/tf", ignore=without_git)
    git(outer, "init", "-q")
    project.at(outer).commit({"README": "vendored\n"})
    git(tmp_path, "clone", "-q", "--bare", outer, "bare")

    bare = project.at(tmp_path / "bare")
    diff = bare.run("diff", "standard_ops", "--rev", "HEAD").out
    assert diff == project.run("diff", "standard_ops").out
    assert f"+++ b/{KERNELS_BUILD}" in diff

    shutil.copytree(project.root, outer / "vendor/second", ignore=without_git)
    project.at(outer).commit({"README": "twice\n"})
    git(outer, "push", "-q", bare.root, "main")
    assert "vendor/second" in bare.run("diff", "standard_ops", "--rev", "HEAD", status=2).err
