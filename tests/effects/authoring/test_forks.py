"""Importing a range of commits that has merges, and leaving paths out of one."""

import contextlib
import shutil
import subprocess

import pytest

from scenario import NOTES, numbered


@pytest.fixture
def project(project):
    project.commit({NOTES: numbered(30), "RELEASE.md": "old\n"})
    project.git("tag", "base")
    return project


def change(project, old, new, *, also=()):
    project.replace(NOTES, f"\n{old}\n", f"\n{new}\n")
    for path in also:
        project.write(path, f"{new}\n")
    project.git("add", "-A")
    project.git("commit", "-qm", f"Write {new}", "--author", f"{new} <{new}@example.invalid>")


def merge(project, branch, *, resolved=None):
    with contextlib.suppress(subprocess.CalledProcessError):
        project.git("merge", "-q", "--no-ff", "--no-commit", branch)
    if resolved:
        project.write(NOTES, resolved)
    project.git("commit", "-qam", f"Merge {branch}")


def subjects_after_import(project, tmp_path, start):
    """Import the range, and require the fork's files of both tfpatch and `git am`."""
    wanted = project.snapshot()
    project.run("import", f"{start}..HEAD", "--out", "fork")
    project.git("checkout", "-q", "--detach", start)
    ignore = shutil.ignore_patterns(".git")
    tarball = project.at(shutil.copytree(project.root, tmp_path / "tarball", ignore=ignore))
    tarball.run("apply", "./fork")
    shutil.rmtree(tarball.root / ".tfpatch")
    assert tarball.snapshot() == wanted

    project.git("am", "-q", *sorted((tmp_path / "fork").glob("*.patch")))
    assert project.snapshot() == wanted
    return project.git("log", "--reverse", "--format=%an: %s", f"{start}..").splitlines()


def test_a_merged_branch_keeps_its_commits(project, tmp_path):
    project.git("checkout", "-qb", "side")
    change(project, "5", "five")
    project.git("checkout", "-q", "main")
    change(project, "7", "seven")
    merge(project, "side")
    change(project, "20", "twenty")
    assert subjects_after_import(project, tmp_path, "base") == [
        "seven: Write seven",
        "five: Write five",
        "twenty: Write twenty",
    ]


def test_what_only_a_merge_did_is_its_own_patch(project, tmp_path):
    project.git("checkout", "-qb", "side")
    change(project, "5", "five", also=["tensorflow/new.txt"])
    project.git("checkout", "-q", "main")
    change(project, "5", "cinq")
    merge(project, "side", resolved=numbered(30).replace("\n5\n", "\nboth\n"))
    subjects = subjects_after_import(project, tmp_path, "base")
    assert subjects == ["cinq: Write cinq", "five: Write five", "Test: Merge side"]
    assert "Write five" in project.git("log", "-1", "--format=%b")


def test_a_merge_of_upstream_brings_none_of_upstreams_commits(project, tmp_path):
    project.git("checkout", "-qb", "fork")
    change(project, "5", "five")
    project.git("checkout", "-q", "main")
    change(project, "7", "upstream", also=["tensorflow/upstream.txt"])
    project.git("tag", "next")
    project.git("checkout", "-q", "fork")
    merge(project, "next")
    change(project, "20", "twenty")
    subjects = subjects_after_import(project, tmp_path, "next")
    assert subjects == ["five: Write five", "twenty: Write twenty"]


@pytest.mark.parametrize("has_merge", [False, True])
def test_an_excluded_path_is_in_no_patch(project, has_merge):
    project.git("checkout", "-qb", "side")
    change(project, "5", "five", also=["RELEASE.md"])
    project.commit({"RELEASE.md": "only this\n"})
    if has_merge:
        project.git("checkout", "-q", "main")
        merge(project, "side")
    options = ["--exclude", "*.md", "--exclude", "typo", "--json"]
    result = project.run("import", "base..HEAD", "--out", "fork", *options)
    assert len(result.json["patches"]) == 1
    assert "no commit" in result.json["passed_over"]["typo"]
    files = project.run("diff", "./fork", "--rev", "base", "--json").json["files"]
    assert [file["path"] for file in files] == [NOTES]

    assert "range of commits" in project.run("import", "fork", "--out", "x", *options, status=2).err
