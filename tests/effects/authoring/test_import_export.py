import shutil
import subprocess
import tarfile
import tomllib

import pytest

from scenario import NOTES, git, numbered
from tfpatch.effects.bazel.prebuilt import support


@pytest.fixture
def fork(project):
    """Two commits on the tag `base`, in an order that their names would not give."""
    project.commit({NOTES: numbered(9)})
    project.git("tag", "base")
    for subject, text in (
        ("Zero comes first", "0\n" + numbered(9)),
        ("Añadir diez", "0\n" + numbered(10)),
    ):
        project.write(NOTES, text)
        project.git(
            "commit",
            "-qam",
            f"{subject}\n\nBecause.",
            "--author",
            "Fork Öwner <owner@example.invalid>",
        )
    return project


def history(project):
    return project.git("log", "--format=%an %ae %ad %B %T", "base..")


@pytest.mark.parametrize("kind", ["range", "mailbox", "folder", "quilt"])
def test_import_then_export_keeps_order_authors_and_messages(fork, tmp_path, kind):
    wanted = history(fork)
    (tmp_path / "mailbox").write_text(
        fork.git("format-patch", "--stdout", "--cover-letter", "base")
    )
    for name in ("folder", "quilt"):
        names = fork.git("format-patch", "-o", tmp_path / name, "base").split()
    (tmp_path / "quilt/series").write_text("\n".join(name.rpartition("/")[2] for name in names))
    fork.run("import", "base..HEAD" if kind == "range" else kind, "--out", "mine")
    patches = tomllib.loads((tmp_path / "mine/patchset.toml").read_text())["patch"]
    assert [patch.get("base") for patch in patches] == ["base" if kind == "range" else None] * 2
    fork.git("reset", "-q", "--hard", "base")
    mails = fork.run("export", "./mine", "--format", "mail").raw
    assert b"1/2" not in mails
    fork.git("am", "-q", stdin=mails)
    assert history(fork) == wanted


def test_import_never_overwrites_and_refuses_what_is_no_series(fork, tmp_path):
    result = fork.run("import", "base..HEAD", "--out", fork.root, status=2)
    assert "not an empty folder" in result.err
    result = fork.run("import", "nope..HEAD", "--out", "x", status=2)
    assert "neither a path nor a range" in result.err
    result = fork.run("import", fork.root / NOTES, "--out", "x", status=2)
    assert "holds no unified diff" in result.err
    assert not (tmp_path / "x").exists()


@pytest.mark.parametrize("has_series", [False, True])
def test_import_names_the_files_that_it_passes_over(fork, tmp_path, has_series):
    cover, first, second = fork.git(
        "format-patch", "--cover-letter", "-o", tmp_path / "p", "base"
    ).split()
    shutil.move(second, tmp_path / "p/second")
    for name in ("._0001.patch", "more/third.patch"):
        fork.at(tmp_path).write(f"p/{name}", "\0")
    if has_series:
        (tmp_path / "p/series").write_text(first.rpartition("/")[2])
    result = fork.run("import", "p", "--out", "mine", "--json")
    assert set(result.json["passed_over"]) == {cover.rpartition("/")[2], "second", "more/"}
    assert "passed over second" in result.err


def test_import_names_an_empty_commit_and_refuses_a_damaged_mail(fork, tmp_path):
    fork.git("commit", "-q", "--allow-empty", "-m", "Nothing")
    empty_commit = fork.git("rev-parse", "HEAD")[:12]
    assert empty_commit in fork.run("import", "base..HEAD", "--out", "mine").err

    (tmp_path / "mailbox").write_text(
        fork.git("format-patch", "--stdout", "base").replace("@@ -1,3", "@@ 1,3")
    )
    result = fork.run("import", "mailbox", "--out", "other", status=2)
    assert "0001-Zero-comes-first.patch:" in result.err
    assert not (tmp_path / "other").exists()


def test_a_quilt_export_is_stable_and_gnu_patch_applies_it(project, make_project, tmp_path):
    for out in ("one", "two"):
        project.run("export", "--mode", "all", "--rev", "HEAD", "--out", out)
    assert project.at(tmp_path / "one").snapshot() == project.at(tmp_path / "two").snapshot()
    for name in (tmp_path / "one/series").read_text().split():
        subprocess.run(
            ["patch", "-p1", "--fuzz=0", "-s", "-i", tmp_path / "one" / name],
            cwd=project.root,
            check=True,
        )
    other = make_project(name="other")
    other.run("apply", "--mode", "all")
    assert project.snapshot() == other.snapshot()


def test_what_a_format_cannot_carry_is_refused(project):
    folder = project.write_set("s", files={"blob": "\0"})
    assert "cannot patch binary files" in project.run("export", folder, "--out", "x", status=1).err


@pytest.mark.bazel
def test_bazel_applies_an_export_through_http_archive(project, tmp_path, bazel):
    with tarfile.open(tmp_path / "tf.tar.gz", "w:gz") as archive:
        archive.add(project.root, "tf")
    user = project.at(tmp_path / "user")
    snippet = project.run(
        "export", "--mode", "all", "--format", "bazel", "--out", user.root / "patches"
    ).out
    assert "patch_tool" not in snippet
    shutil.copytree(project.root / "third_party/stand_ins", user.root / "stand_ins")
    stand_ins = {
        folder.name: f"stand_ins/{folder.name}" for folder in (user.root / "stand_ins").iterdir()
    }
    # The archive is a local file, so nothing is downloaded. The flag that forbids downloads
    # would refuse it too, so it is not given.
    user.write(".bazelrc", "common --noenable_bzlmod\n")
    user.write(
        "WORKSPACE",
        support.workspace_text(stand_ins)
        + 'load("@bazel_tools//tools/build_defs/repo:http.bzl", "http_archive")\n'
        + f'http_archive(name = "tf", urls = ["file://{tmp_path}/tf.tar.gz"],\n'
        + f'    strip_prefix = "tf",\n{snippet})\n',
    )
    bazel = bazel.within(user.root, f"--output_base={tmp_path}/base")
    try:
        answer = bazel.query("@tf//tensorflow/core/kernels:x_do_nothing_op")
    finally:
        bazel.capture("shutdown")
    assert answer.text.split() == ["@tf//tensorflow/core/kernels:x_do_nothing_op"], answer.errors
    assert git(tmp_path / "base/external/tf", "diff").encode().count(b"diff --git") > 10
    project.run("apply", "--mode", "all")
    assert git(tmp_path / "base/external/tf", "diff") == project.git("diff")
