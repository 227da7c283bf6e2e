"""Bazel's answers about a tree are remembered only for that very tree."""

import pytest

from scenario import KERNELS_BUILD
from tfpatch.effects.bazel.prebuilt import outline
from tfpatch.effects.bazel.prebuilt.graph import Queries


def outline_of(project):
    return outline.of_tree(project.root, vendored=(), record_path=project.root.parent / "outline")


def test_a_package_behind_a_link_is_part_of_the_outline(project, tmp_path):
    elsewhere = project.at(tmp_path / "elsewhere")
    elsewhere.write("BUILD", "# one\n")
    (elsewhere.root / "loop").symlink_to(project.root)
    (project.root / "tensorflow/linked").symlink_to(elsewhere.root)
    digest = outline_of(project).digest

    elsewhere.write("BUILD", "# two\n")
    assert outline_of(project).digest != digest


def test_bazels_own_links_are_not_followed(project, tmp_path):
    outputs = project.at(tmp_path / "outputs")
    outputs.write("BUILD", "# one\n")
    (project.root / "bazel-bin").symlink_to(outputs.root)
    digest = outline_of(project).digest

    outputs.write("BUILD", "# two\n")
    assert outline_of(project).digest == digest


@pytest.mark.bazel
def test_an_answer_is_not_kept_if_a_build_file_changed_before_the_query(project, tmp_path, bazel):
    project = project.at(tmp_path / "small")
    project.write("WORKSPACE", "")
    project.write(".bazelrc", "common --noenable_bzlmod --experimental_repository_disable_download")
    project.write(KERNELS_BUILD, 'filegroup(name = "old")\n')
    bazel = bazel.within(project.root, f"--output_base={tmp_path}/base")

    def ask(tree):
        queries = Queries(bazel, tmp_path / "queries", tree=tree, bazel_version="")
        return queries.ask("//tensorflow/core/kernels:all", keep=lambda answer: answer.text)

    try:
        before_the_edit = outline_of(project)
        project.replace(KERNELS_BUILD, "old", "new")
        assert ":new" in ask(before_the_edit)
        project.replace(KERNELS_BUILD, "new", "old")
        assert ":old" in ask(outline_of(project))
    finally:
        bazel.capture("shutdown")
