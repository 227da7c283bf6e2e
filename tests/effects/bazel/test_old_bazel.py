"""Bazel 0.26.1, which 1.15 and 2.0 need, in a tree with too few rules to need any download."""

import socket
import subprocess

import pytest

from scenario import Project

pytestmark = pytest.mark.bazel

WORKSPACE = """\
load("@bazel_tools//tools/build_defs/repo:http.bzl", "http_archive")
http_archive(name = "far", urls = ["{address}/far.zip"])
"""
BUILD = 'genrule(name = "copy", srcs = ["notes.txt"], outs = ["copy.txt"], cmd = "cp $< $@")\n'
EDIT_NOTES = """
[[edit]]
file = "tensorflow/notes.txt"
append = "two"
"""
USE_FAR_REPOSITORY = """
[[edit]]
file = "tensorflow/BUILD"
new_rule = 'filegroup(name = "near", srcs = ["@far//:files"])'
"""
FAR_BUILD = 'filegroup(name = "files", visibility = ["//visibility:public"])'


@pytest.fixture(scope="module")
def dead_address():
    """An address that refuses every connection: we hold its port, and do not listen."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        _, port = reserved.getsockname()
        yield f"http://127.0.0.1:{port}"


@pytest.fixture(scope="module")
def root(tmp_path_factory, old_bazel, dead_address):
    """One tree, and so one server, for all of these tests."""
    root = tmp_path_factory.mktemp("old") / "tensorflow"
    tree = Project(root, None)
    tree.write("WORKSPACE", WORKSPACE.format(address=dead_address))
    tree.write("tensorflow/tensorflow.bzl", 'VERSION = "1.15.5"\n')
    tree.write("tensorflow/notes.txt", "one\n")
    tree.write("tensorflow/BUILD", BUILD)

    with pytest.MonkeyPatch.context() as patch:
        # This release cannot be told not to download.
        patch.setenv("HTTPS_PROXY", dead_address)
        patch.setenv("https_proxy", dead_address)
        yield root
        run_directly(old_bazel, root, "clean", "--expunge")


@pytest.fixture
def project(root, capfdbinary):
    project = Project(root, capfdbinary)
    project.run("apply", project.write_set("notes", EDIT_NOTES))
    yield project
    project.run("revert")


def run_directly(bazel, root, *arguments):
    return subprocess.run([bazel, *arguments], cwd=root, capture_output=True, text=True).stdout


def test_a_repeated_run_keeps_the_server(project, old_bazel):
    project.run("bazel-build", "--bazel", old_bazel)
    server = run_directly(old_bazel, project.root, "info", "server_pid")

    # Even asking for its version must not restart it.
    refused = project.run("bazel-build", "--bazel", old_bazel, "--prebuilt", status=3)
    assert "needs Bazel 6 or 7" in refused.err

    again = project.run("bazel-build", "--bazel", old_bazel)
    assert "built  //tensorflow:copy" in again.out
    assert "(0 packages loaded, 0 targets configured)." in again.err
    assert run_directly(old_bazel, project.root, "info", "server_pid") == server


def test_a_failed_download_has_a_hint_and_an_override_reaches_the_query(
    project, old_bazel, dead_address, tmp_path
):
    project.run("apply", "--no-check", project.write_set("near", USE_FAR_REPOSITORY))
    command = ["bazel-build", "--no-check", "--bazel", old_bazel, "--scope", "all"]
    failed = project.run(*command, status=1)
    assert f"Error downloading [{dead_address}/far.zip]" in failed.out
    assert "A download failed." in failed.out
    assert "so the BUILD files' answer is used" in failed.out

    (tmp_path / "WORKSPACE").touch()
    (tmp_path / "BUILD").write_text(FAR_BUILD)
    built = project.run(*command, "--", "--override_repository", f"far={tmp_path}")
    assert "could not" not in built.err


def test_a_header_that_it_cannot_send_is_refused_unseen(project, old_bazel, dead_address):
    remote = ["--remote-cache", dead_address, "--remote-header", "x-key=hunter2"]
    result = project.run("bazel-build", "--bazel", old_bazel, *remote, status=3)
    assert "Bazel 0.26.1 cannot send this login or header" in result.err
    assert "hunter2" not in result.err


def test_it_logs_in_to_an_http_cache(project, old_bazel, cache_address, tmp_path):
    run_directly(old_bazel, project.root, "clean")
    result = project.run("bazel-build", "--bazel", old_bazel, "--remote-cache", cache_address)
    uploaded_actions = list((tmp_path / "served/ac").iterdir())
    assert uploaded_actions
    assert cache_address not in result.err
