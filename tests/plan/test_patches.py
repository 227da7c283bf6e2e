"""Ordinary diffs: their forms, and where their hunks land."""

import os
import shutil
import subprocess

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import ops
from scenario import KERNELS_BUILD, NOTES, add_dep, numbered, similar_rules
from tfpatch.ground.text.diff import hunks, patchfile
from tfpatch.ground.text.placement import matching

HUNK = "@@ -2,5 +2,5 @@\n 2\n 3\n-4\n+four\n 5\n 6\n"
HEADER = f"--- a/{NOTES}\n+++ b/{NOTES}\n"
MAIL = "From 1234567 Mon Sep 17 00:00:00 2001\nFrom: A <a@example.invalid>\nSubject: [PATCH] {}\n\n---\n{}-- \n2.39\n\n"


@pytest.fixture
def project(project):
    project.commit({NOTES: numbered(9)})
    return project


def patch_file(project, text, name="fix.patch"):
    project.at(project.root.parent).write(name, text)
    return project.root.parent / name


@pytest.mark.parametrize(
    "text",
    [
        pytest.param("Why this is needed.\n--- a dash in prose\n\n" + HEADER + HUNK, id="prose"),
        pytest.param(f"--- {NOTES}\n+++ {NOTES}\n{HUNK}", id="p0"),
        pytest.param(
            f"--- ./{NOTES}.orig\t2020-01-01 10:00:00 +0000\n+++ ./{NOTES}\t2020-01-02\n{HUNK}",
            id="orig",
        ),
        pytest.param(
            f"Only in x: y\ndiff -ru old/{NOTES} new/{NOTES}\n--- old/{NOTES}\n+++ tf-2/{NOTES}\n{HUNK}",
            id="ru",
        ),
        pytest.param(f"--- /home/u/tf/{NOTES}\n+++ /home/u/tf/{NOTES}.new\n{HUNK}", id="absolute"),
        pytest.param(HEADER + HUNK[:-1], id="no-last-newline"),
        pytest.param(HEADER + HUNK.removesuffix(" 6\n"), id="short"),
        pytest.param(
            MAIL.format("x", HEADER + HUNK.removesuffix(" 6\n")), id="short-before-signature"
        ),
        pytest.param("\ufeff" + (HEADER + HUNK).replace("\n", "\r\n"), id="crlf-and-bom"),
        pytest.param(HEADER + HUNK.replace("-2,5 +2,5", "-70,5 +70,5"), id="offset"),
        pytest.param(
            MAIL.format("one", HEADER + HUNK.replace("four", "vier"))
            + MAIL.format("two", HEADER + HUNK.replace("-4", "-vier")),
            id="two-mails",
        ),
    ],
)
@pytest.mark.parametrize("ending", ["\n", "\r\n"], ids=["lf-tree", "crlf-tree"])
def test_each_form_gives_the_same_result(project, text, ending):
    project.write(NOTES, numbered(9).replace("\n", ending))
    project.run("apply", patch_file(project, text))
    assert project.read(NOTES) == numbered(9).replace("4", "four").replace("\n", ending)


def test_a_blank_context_line_that_lost_its_space(project):
    project.write(NOTES, "a\n\nb\n")
    project.run("apply", patch_file(project, HEADER + "@@ -1,3 +1,3 @@\n a\n\n-b\n+c\n"))
    assert project.read(NOTES) == "a\n\nc\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("<html>Sign in</html>\n", "holds no unified diff"),
        ("*** a\n--- b\n***************\n", "context diff"),
        (HEADER + HUNK + "+lost\n", "fix.patch:3: a hunk has more lines than its header counts"),
        (HEADER + HUNK.replace("+four\n", "+four\n+more\n"), "more lines than its header counts"),
        (HEADER + HUNK.replace("+four\n", ""), "lacks lines that its header counts"),
        (HEADER + "@@ -1 +1 @@\n 1\n", "lacks added or removed lines"),
        (HEADER + HUNK + "a comment\n" + HUNK, "cut off from its file's header"),
        ("diff --git a/m b/m\nindex 1234567..89abcde 160000\n", "submodule"),
        (
            "diff --git a/b b/b\nindex 1234567..89abcde 100644\nBinary files a/b and b/b differ\n",
            "without its data",
        ),
        (
            "diff --git a/b b/b\nnew file mode 100644\nGIT binary patch\nliteral 9999999999\nHcmV?d00001\n\n",
            "at most",
        ),
    ],
)
def test_a_malformed_patch_is_refused_by_name(project, text, message):
    assert message in project.run("apply", patch_file(project, text), status=2).err


@pytest.mark.parametrize("path", ["../outside", ".git/hooks/x", "tensorflow/../../outside"])
def test_a_patch_never_writes_outside_the_tree(project, path):
    project.run(
        "apply", patch_file(project, f"--- /dev/null\n+++ b/{path}\n@@ -0,0 +1 @@\n+x\n"), status=1
    )
    assert not (project.root / path).exists()


def test_everything_that_git_can_record(project):
    blob = bytes(range(256)).decode("latin-1") * 9
    project.commit(
        {
            "old name": numbered(40),
            "blob": blob,
            "gone": "x\n",
            "was_file": "f\n",
            "source": numbered(50, 9),
        }
    )
    before = project.snapshot()
    os.rename(project.root / "old name", project.root / 'new "näme"')
    project.append('new "näme"', "no newline")
    for name in ("gone", "was_file"):
        os.remove(project.root / name)
    (project.root / "link").symlink_to(NOTES)
    (project.root / NOTES).chmod(0o755)
    inner = {
        "x.patch": MAIL.format("inner", HEADER + HUNK),
        "copy": numbered(50, 9),
        "was_file/now_folder": "f2\n",
    }
    project.commit({"blob": blob + "more", "empty": "", "odd": "a\fb\rc\u2028d\r\n", **inner})
    after = project.snapshot()
    mail = project.git("format-patch", "-1", "--stdout", "--find-copies-harder")
    project.git("reset", "-q", "--hard", "HEAD~")
    project.run("apply", patch_file(project, mail))
    assert project.snapshot() == after
    project.run("revert")
    assert project.snapshot() == before


def test_a_quilt_folder_with_mixed_levels(project):
    patch_file(project, HEADER + HUNK, "q/z.patch")
    patch_file(
        project, f"--- {NOTES}\n+++ {NOTES}\n" + HUNK.replace("-4\n+four", "-four\n+IV"), "q/a.diff"
    )
    series = patch_file(project, "\ufeff# order\r\nz.patch  # why\r\n\r\na.diff -p0", "q/series")
    project.run("apply", series.parent)
    assert ("IV" in project.read(NOTES), project.states()) == (True, {"q": "applied"})
    patch_file(project, "z.patch\n", "q/series")
    assert project.states() == {"q": "out-of-date"}


def test_the_same_name_from_another_source_is_refused(project):
    project.run("apply", patch_file(project, HEADER + HUNK))
    other = patch_file(
        project, "--- /dev/null\n+++ b/new\n@@ -0,0 +1 @@\n+x\n", "elsewhere/fix.patch"
    )
    assert "--name" in project.run("apply", other, status=1).err
    project.run("apply", other, "--name", "other")
    assert list(project.states()) == ["fix", "other"]


@pytest.mark.parametrize("has_ids", [True, False])
def test_a_patch_that_is_upstream_is_reported(project, has_ids):
    diff = project.diff_for({NOTES: numbered(9) + "ten\n"}, ids=has_ids)
    project.commit({NOTES: "zero\n" + numbered(9) + "ten\n"})
    assert "already upstream" in project.run("apply", patch_file(project, diff)).err
    assert project.git("status", "--short") == ""


def test_a_refusal_shows_the_hunk_the_nearest_text_and_the_way_forward(project):
    project.write(NOTES, numbered(9).replace("2", "two"))
    fix = patch_file(project, HEADER + HUNK)
    refusal = project.run("apply", fix, status=1).err
    assert all(
        part in refusal
        for part in ("| +four", "nearest text is on line 2", "|  two", "tfpatch rebase")
    )
    assert "with fuzz 1" in project.run("apply", fix, "--fuzz", "1").err


@pytest.mark.parametrize("known_by", ["blob", "base"])
def test_with_the_old_file_a_hunk_goes_to_the_rule_of_that_name(project, known_by):
    project.commit({KERNELS_BUILD: similar_rules("a", "b", "c")})
    project.git("tag", "old")
    diff = project.diff_for(
        {KERNELS_BUILD: similar_rules("a", "b", "c", extra="b")}, ids=known_by == "blob"
    )
    project.commit({KERNELS_BUILD: similar_rules("c", "a", "z", "b")})
    project.run(
        "apply", "--no-check", patch_file(project, diff), *["--base", "old"] * (known_by == "base")
    )
    assert project.read(KERNELS_BUILD) == similar_rules("c", "a", "z", "b", extra="b")


def test_with_the_old_file_a_rule_that_has_gone_is_not_replaced_by_its_like(project):
    project.commit({KERNELS_BUILD: similar_rules("a", "b", "c")})
    diff = project.diff_for({KERNELS_BUILD: similar_rules("a", "b", "c", extra="b")})
    project.commit({KERNELS_BUILD: similar_rules("a", "z", "c")})
    assert (
        "the rule b, which the patch edits, is gone"
        in project.run("apply", patch_file(project, diff), status=1).err
    )


def test_without_it_several_matches_are_refused_and_a_landing_is_reported(project):
    project.commit({KERNELS_BUILD: similar_rules("a", "b", "c")})
    fix = patch_file(
        project,
        project.diff_for({KERNELS_BUILD: similar_rules("a", "b", "c", extra="a")}, ids=False),
    )
    assert "a hunk landed in the rule a" in project.run("diff", fix).err
    project.write(KERNELS_BUILD, "# moved\n" + similar_rules("a", "b", "c"))
    assert "matches at lines 5, 14" in project.run("diff", fix, status=1).err
    assert (
        "in the rule a with the nearest of 2 matches" in project.run("diff", fix, "--nearest").err
    )


def test_a_later_patch_merges_from_an_earlier_ones_result(project):
    first = project.diff_for({NOTES: numbered(9).replace("4", "four")})
    project.write(NOTES, numbered(9).replace("4", "four"))
    second = project.diff_for({NOTES: numbered(9).replace("4", "four").replace("6", "six")})
    project.commit({NOTES: numbered(9).replace("7", "seven").replace("2", "two")})
    shutil.rmtree(project.root / ".git/logs")
    project.git("gc", "-q", "--prune=now")
    project.run("apply", patch_file(project, MAIL.format("1", first) + MAIL.format("2", second)))
    assert project.read(NOTES).split() == ["1", "two", "3", "four", "5", "six", "seven", "8", "9"]


def test_a_file_that_has_moved_is_followed(project):
    diff = project.diff_for({NOTES: numbered(9).replace("4", "four")})
    os.remove(project.root / NOTES)
    project.commit({"third_party/xla/notes.txt": numbered(10)})
    assert "followed" in project.run("apply", patch_file(project, diff)).err
    assert "four" in project.read("third_party/xla/notes.txt")


def test_patches_and_ops_mix_and_bring_their_targets(project):
    definition = "tensorflow/core/ops/manip_ops.cc"
    diff = project.diff_for({definition: project.read(definition) + ops.registration("Foo")})
    body = '[[op]]\nname = "Foo"\nwrapper = "none"\n[[patch]]\nsource = "foo.patch"\n' + add_dep(
        ":manip", rule="foo_op"
    )
    files = {"core/kernels/foo_op.cc": ops.kernel("Foo"), **ops.api_defs("Foo")}
    project.run("apply", project.write_set("foo", body, files, extra={"foo.patch": diff}))
    assert project.reaches("//tensorflow/core:all_kernels", "tensorflow/core/kernels/foo_op.cc")
    assert "//tensorflow/core/ops:manip_ops_op_lib" in project.run("targets").out


TEXTS = st.lists(
    st.sampled_from([b"a\n", b"b\n", b"\n", b"-- \n", b"c\r\n", b"\xe9\n", b"+++ x\n", b"end"])
).map(b"".join)


@settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(TEXTS, TEXTS, st.integers(0, 3))
def test_the_hunks_that_git_writes_give_gits_result(tmp_path, old, new, context):
    (tmp_path / "old").write_bytes(old)
    (tmp_path / "new").write_bytes(new)
    command = ["git", "diff", "--no-index", f"-U{context}", "old", "new"]
    diff = subprocess.run(command, cwd=tmp_path, stdout=subprocess.PIPE).stdout
    found = patchfile.parse(diff, "x")[0].files[0].hunks if diff else []
    assert hunks.apply(old, matching.on_original(old, found)) == new


def test_a_hunk_added_by_hand_is_not_upstream_by_the_index_line(project):
    project.commit({NOTES: numbered(40)})
    changed = numbered(40).replace("\n5\n", "\nfive\n")
    diff = project.diff_for({NOTES: changed})
    project.commit({NOTES: changed})
    project.run("apply", patch_file(project, diff + "@@ -29,3 +29,3 @@\n 29\n-30\n+thirty\n 31\n"))
    assert project.read(NOTES) == changed.replace("\n30\n", "\nthirty\n")


def test_a_new_script_that_the_tree_has_gets_its_mode(project):
    project.commit({NOTES: "hi\n"})
    header = f"diff --git a/{NOTES} b/{NOTES}\nnew file mode 100755\n--- /dev/null\n+++ b/{NOTES}\n"
    result = project.run("apply", patch_file(project, header + "@@ -0,0 +1 @@\n+hi\n"))
    assert (project.root / NOTES).stat().st_mode & 0o100
    assert "upstream" not in result.err


def test_a_rename_is_not_upstream_by_its_new_name_alone(project):
    project.commit({NOTES: "unrelated\n"})
    old = "tensorflow/old.txt"
    diff = f"diff --git a/{old} b/{NOTES}\nsimilarity index 100%\nrename from {old}\nrename to {NOTES}\n"
    assert (
        "nothing shows that it is the same file"
        in project.run("apply", patch_file(project, diff), status=1).err
    )


def test_an_added_line_does_not_pass_as_a_signature(project):
    result = project.run("apply", patch_file(project, HEADER + HUNK + "-- \n+lost\n"), status=2)
    assert "belongs to no hunk" in result.err
