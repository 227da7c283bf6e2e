"""Bazel 0.26.1, which 1.15 and 2.0 need, in a tree with too few rules to need any download."""

import subprocess

import pytest

from scenario import Project

pytestmark = pytest.mark.bazel

WORKSPACE = """\
load("@bazel_tools//tools/build_defs/repo:http.bzl", "http_archive")
http_archive(name = "far", urls = ["http://127.0.0.1:9/far.zip"])
"""
BUILD = 'genrule(name = "copy", srcs = ["notes.txt"], outs = ["copy.txt"], cmd = "cp $< $@")\n'


@pytest.fixture(scope="module")
def run_bazel(tmp_path_factory, old_bazel):
    root = tmp_path_factory.mktemp("old") / "tensorflow"
    tree = Project(root, None)
    tree.write("WORKSPACE", WORKSPACE)
    tree.write("tensorflow/tensorflow.bzl", 'VERSION = "1.15.5"\n')
    tree.write("tensorflow/notes.txt", "one\n")
    tree.write("tensorflow/BUILD", BUILD)

    def run(*arguments):
        return subprocess.run(
            [old_bazel, *arguments], cwd=root, capture_output=True, text=True
        ).stdout

    run.root = root
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(
            "HTTPS_PROXY", "http://127.0.0.1:9"
        )  # this release cannot be told not to download
        patch.setenv("https_proxy", "http://127.0.0.1:9")
        yield run
        run("clean", "--expunge")


@pytest.fixture
def project(run_bazel, capfdbinary):
    project = Project(run_bazel.root, capfdbinary)
    project.run(
        "apply",
        project.write_set("notes", '[[edit]]\nfile = "tensorflow/notes.txt"\nappend = "two"'),
    )
    yield project
    project.run("revert")


def test_a_repeated_run_keeps_the_server(project, old_bazel, run_bazel):
    project.run("bazel-build", "--bazel", old_bazel)
    server = run_bazel("info", "server_pid")
    assert (
        "needs Bazel 6 or 7"
        in project.run("bazel-build", "--bazel", old_bazel, "--prebuilt", status=3).err
    )
    again = project.run("bazel-build", "--bazel", old_bazel)
    assert "built  //tensorflow:copy" in again.out
    assert "(0 packages loaded, 0 targets configured)." in again.err
    assert run_bazel("info", "server_pid") == server


def test_a_failed_download_has_a_hint_and_an_override_reaches_the_query(
    project, old_bazel, tmp_path
):
    body = '[[edit]]\nfile = "tensorflow/BUILD"\nnew_rule = \'filegroup(name = "near", srcs = ["@far//:files"])\''
    project.run("apply", "--no-check", project.write_set("near", body))
    command = ["bazel-build", "--no-check", "--bazel", old_bazel, "--scope", "all"]
    failed = project.run(*command, status=1)
    assert "Error downloading [http://127.0.0.1:9/far.zip]" in failed.out
    assert "A download failed." in failed.out
    assert "so the BUILD files' answer is used" in failed.out

    (tmp_path / "WORKSPACE").touch()
    (tmp_path / "BUILD").write_text(
        'filegroup(name = "files", visibility = ["//visibility:public"])'
    )
    built = project.run(*command, "--", "--override_repository", f"far={tmp_path}")
    assert "could not" not in built.err


def test_a_header_that_it_cannot_send_is_refused_unseen(project, old_bazel):
    remote = ["--remote-cache", "http://127.0.0.1:9", "--remote-header", "x-key=hunter2"]
    result = project.run("bazel-build", "--bazel", old_bazel, *remote, status=3)
    assert "Bazel 0.26.1 cannot send this login or header" in result.err
    assert "hunter2" not in result.err


def test_it_logs_in_to_an_http_cache(project, old_bazel, run_bazel, cache_address, tmp_path):
    run_bazel("clean")
    result = project.run("bazel-build", "--bazel", old_bazel, "--remote-cache", cache_address)
    assert list((tmp_path / "served/ac").iterdir())
    assert cache_address not in result.err
