"""Ordinary diffs: their forms, and where their hunks land."""

import os
import shutil
import subprocess
import sys

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import ops
from scenario import KERNELS_BUILD, NOTES, add_dep, numbered, similar_rules
from tfpatch.ground.system.errors import Misfit
from tfpatch.ground.text.diff import binary, hunk_placer, hunks, patchfile

HEADER = f"--- a/{NOTES}\n+++ b/{NOTES}\n"
HEADER_WITHOUT_PREFIXES = f"--- {NOTES}\n+++ {NOTES}\n"
HUNK = "@@ -2,5 +2,5 @@\n 2\n 3\n-4\n+four\n 5\n 6\n"
TRIMMED_HUNK = HUNK.removesuffix(" 6\n")
WITH_FOUR = numbered(9).replace("4", "four")  # what HUNK makes of the notes


@pytest.fixture
def project(project):
    project.commit({NOTES: numbered(9)})
    return project


def patch_file(project, text, name="fix.patch"):
    """Save a patch beside the tree, and return its path."""
    project.at(project.root.parent).write(name, text)
    return project.root.parent / name


def as_mail(diff):
    """Wrap a diff as `git format-patch` does."""
    return (
        "From 1234567 Mon Sep 17 00:00:00 2001\n"
        "From: A <a@example.invalid>\n"
        "Subject: [PATCH] Fix it\n"
        f"\n---\n{diff}-- \n2.39\n\n"
    )


def adding(path):
    return f"--- /dev/null\n+++ b/{path}\n@@ -0,0 +1 @@\n+x\n"


FORMS = {
    "prose": "Why this is needed.\n--- a dash in prose\n\n" + HEADER + HUNK,
    "p0": HEADER_WITHOUT_PREFIXES + HUNK,
    "orig": f"--- ./{NOTES}.orig\t2020-01-01 10:00:00 +0000\n+++ ./{NOTES}\t2020-01-02\n{HUNK}",
    "recursive": (
        f"Only in x: y\ndiff -ru old/{NOTES} new/{NOTES}\n--- old/{NOTES}\n+++ tf-2/{NOTES}\n{HUNK}"
    ),
    "absolute": f"--- /home/u/tf/{NOTES}\n+++ /home/u/tf/{NOTES}.new\n{HUNK}",
    "no last newline": HEADER + HUNK.removesuffix("\n"),
    "short": HEADER + TRIMMED_HUNK,
    "short before a signature": as_mail(HEADER + TRIMMED_HUNK),
    "CRLF and a byte-order mark": "\ufeff" + (HEADER + HUNK).replace("\n", "\r\n"),
    "offset": HEADER + HUNK.replace("-2,5 +2,5", "-70,5 +70,5"),
    "two mails": (
        as_mail(HEADER + HUNK.replace("four", "vier"))
        + as_mail(HEADER + HUNK.replace("-4", "-vier"))
    ),
}


@pytest.mark.parametrize("text", FORMS.values(), ids=FORMS)
@pytest.mark.parametrize("ending", ["\n", "\r\n"], ids=["LF tree", "CRLF tree"])
def test_each_form_gives_the_same_result(project, text, ending):
    project.write(NOTES, numbered(9).replace("\n", ending))
    project.run("apply", patch_file(project, text))
    assert project.read(NOTES) == WITH_FOUR.replace("\n", ending)


def test_a_blank_context_line_that_lost_its_space(project):
    project.write(NOTES, "a\n\nb\n")
    project.run("apply", patch_file(project, HEADER + "@@ -1,3 +1,3 @@\n a\n\n-b\n+c\n"))
    assert project.read(NOTES) == "a\n\nc\n"


MALFORMED = {
    "holds no unified diff": "<html>Sign in</html>\n",
    "context diff": "*** a\n--- b\n***************\n",
    "fix.patch:3: a hunk has more lines than its header counts": HEADER + HUNK + "+lost\n",
    "more lines than its header counts": HEADER + HUNK.replace("+four\n", "+four\n+more\n"),
    "lacks lines that its header counts": HEADER + HUNK.replace("+four\n", ""),
    "lacks added or removed lines": HEADER + "@@ -1 +1 @@\n 1\n",
    "cut off from its file's header": HEADER + HUNK + "a comment\n" + HUNK,
    "submodule": "diff --git a/m b/m\nindex 1234567..89abcde 160000\n",
    "without its data": (
        "diff --git a/b b/b\nindex 1234567..89abcde 100644\nBinary files a/b and b/b differ\n"
    ),
    "may inflate to at most": (
        "diff --git a/b b/b\nnew file mode 100644\n"
        "GIT binary patch\nliteral 9999999999\nHcmV?d00001\n\n"
    ),
}


@pytest.mark.parametrize(("message", "text"), MALFORMED.items(), ids=MALFORMED)
def test_a_malformed_patch_is_refused_by_name(project, message, text):
    assert message in project.run("apply", patch_file(project, text), status=2).err


def test_an_added_line_does_not_pass_as_a_signature(project):
    fix = patch_file(project, HEADER + HUNK + "-- \n+lost\n")
    assert "belongs to no hunk" in project.run("apply", fix, status=2).err


@pytest.mark.parametrize("path", ["../outside", ".git/hooks/x", "tensorflow/../../outside"])
def test_a_patch_never_writes_outside_the_tree(project, path):
    project.run("apply", patch_file(project, adding(path)), status=1)
    assert not (project.root / path).exists()


def test_everything_that_git_can_record(project):
    blob = bytes(range(256)).decode("latin-1") * 9
    project.commit(
        {
            "old name": numbered(40),
            "blob": blob,
            "gone": "x\n",
            "was_file": "f\n",
            "source": numbered(50, first=9),
        }
    )
    before = project.snapshot()

    os.rename(project.root / "old name", project.root / 'new "näme"')
    project.append('new "näme"', "no newline")
    os.remove(project.root / "gone")
    os.remove(project.root / "was_file")
    (project.root / "link").symlink_to(NOTES)
    (project.root / NOTES).chmod(0o755)
    project.commit(
        {
            "blob": blob + "more",
            "empty": "",
            "odd": "a\fb\rc\u2028d\r\n",  # `splitlines` would split at each of these
            "x.patch": as_mail(HEADER + HUNK),
            "copy": numbered(50, first=9),
            "was_file/now_folder": "f2\n",
        }
    )
    after = project.snapshot()
    mail = project.git("format-patch", "-1", "--stdout", "--find-copies-harder")
    project.git("reset", "-q", "--hard", "HEAD~")

    project.run("apply", patch_file(project, mail))
    assert project.snapshot() == after
    project.run("revert")
    assert project.snapshot() == before


def test_a_binary_delta_does_not_drop_the_end_of_a_longer_file(project):
    old = "\0" + numbered(500)
    new = old + "more"
    project.commit({"blob": old})
    project.write("blob", new)
    (diff,) = patchfile.parse(project.git("diff", "--binary").encode(), "fix.patch")
    delta = diff.files[0].binary
    assert delta.is_delta
    assert binary.apply(old.encode(), delta) == new.encode()

    # All that the delta copies is in this file too, so only its size gives it away.
    with pytest.raises(Misfit, match="made for another file"):
        binary.apply(old.encode() + b"upstream's end", delta)


ANY_LINE = st.sampled_from(
    [b"a\n", b"b\n", b"\n", b"-- \n", b"c\r\n", b"\xe9\n", b"+++ x\n", b"end"]
)
ANY_TEXT = st.lists(ANY_LINE).map(b"".join)


@settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(old=ANY_TEXT, new=ANY_TEXT, context=st.integers(0, 3))
def test_the_hunks_that_git_writes_give_gits_result(tmp_path, old, new, context):
    (tmp_path / "old").write_bytes(old)
    (tmp_path / "new").write_bytes(new)
    command = ["git", "diff", "--no-index", f"-U{context}", "old", "new"]
    diff = subprocess.run(command, cwd=tmp_path, stdout=subprocess.PIPE).stdout
    file_hunks = []
    if diff:
        file_hunks = patchfile.parse(diff, "fix.patch")[0].files[0].hunks
    assert hunks.apply(old, hunk_placer.on_original(old, file_hunks)) == new


def test_a_quilt_folder_with_mixed_levels(project):
    second_hunk = HUNK.replace("-4\n+four", "-four\n+IV")
    patch_file(project, HEADER + HUNK, name="q/z.patch")
    patch_file(project, HEADER_WITHOUT_PREFIXES + second_hunk, name="q/a.diff")
    listing = "\ufeff# order\r\nz.patch  # why\r\n\r\na.diff -p0"
    series = patch_file(project, listing, name="q/series")
    project.run("apply", series.parent)
    assert "IV" in project.read(NOTES)
    assert project.states() == {"q": "applied"}

    series.write_text("z.patch\n")
    assert project.states() == {"q": "out-of-date"}


def test_the_same_name_from_another_source_is_refused(project):
    project.run("apply", patch_file(project, HEADER + HUNK))
    other = patch_file(project, adding("new"), name="elsewhere/fix.patch")
    assert "--name" in project.run("apply", other, status=1).err
    project.run("apply", other, "--name", "other")
    assert list(project.states()) == ["fix", "other"]


def test_a_patch_that_fits_by_its_blob_id_loads_no_slow_module(project):
    fix = patch_file(project, as_mail(project.diff_for({NOTES: WITH_FOUR})))
    tfpatch = [sys.executable, "-X", "importtime", "-m", "tfpatch"]
    arguments = ["apply", "--no-check", "--tree", project.root, fix]
    imports = subprocess.run([*tfpatch, *arguments], capture_output=True, text=True).stderr
    assert project.read(NOTES) == WITH_FOUR
    assert "text.diff.patchfile" in imports
    for module in ("text.placement", "planning.porting", "email.parser"):
        assert module not in imports


@pytest.mark.parametrize("has_ids", [True, False])
def test_a_patch_that_is_upstream_is_reported(project, has_ids):
    diff = project.diff_for({NOTES: numbered(9) + "ten\n"}, ids=has_ids)
    project.commit({NOTES: "zero\n" + numbered(9) + "ten\n"})
    assert "already upstream" in project.run("apply", patch_file(project, diff)).err
    assert project.git("status", "--short") == ""


def test_a_hunk_added_by_hand_is_not_upstream_by_the_index_line(project):
    project.commit({NOTES: numbered(40)})
    changed = numbered(40).replace("\n5\n", "\nfive\n")
    diff = project.diff_for({NOTES: changed})
    project.commit({NOTES: changed})
    added_by_hand = "@@ -29,3 +29,3 @@\n 29\n-30\n+thirty\n 31\n"
    project.run("apply", patch_file(project, diff + added_by_hand))
    assert project.read(NOTES) == changed.replace("\n30\n", "\nthirty\n")


def test_a_new_script_that_the_tree_has_gets_its_mode(project):
    project.commit({NOTES: "x\n"})
    header = f"diff --git a/{NOTES} b/{NOTES}\nnew file mode 100755\n"
    said = project.run("apply", patch_file(project, header + adding(NOTES))).err
    assert (project.root / NOTES).stat().st_mode & 0o100
    assert "upstream" not in said


def test_a_rename_is_not_upstream_by_its_new_name_alone(project):
    project.commit({NOTES: "unrelated\n"})
    diff = (
        f"diff --git a/tensorflow/old.txt b/{NOTES}\n"
        "similarity index 100%\n"
        "rename from tensorflow/old.txt\n"
        f"rename to {NOTES}\n"
    )
    said = project.run("apply", patch_file(project, diff), status=1).err
    assert "nothing shows that it is the same file" in said


def test_a_refusal_shows_the_hunk_the_nearest_text_and_the_way_forward(project):
    project.write(NOTES, numbered(9).replace("2", "two"))
    fix = patch_file(project, HEADER + HUNK)
    refusal = project.run("apply", fix, status=1).err
    assert "| +four" in refusal
    assert "nearest text is on line 2" in refusal
    assert "|  two" in refusal
    assert "tfpatch rebase" in refusal
    assert "with fuzz 1" in project.run("apply", fix, "--fuzz", "1").err


def test_a_hunk_for_the_end_of_a_file_goes_there_and_not_to_its_stated_line(project):
    project.write(NOTES, "a\nb\nmore\na\nb\n")
    project.run("apply", patch_file(project, HEADER + "@@ -1,2 +1,3 @@\n a\n b\n+last\n"))
    assert project.read(NOTES) == "a\nb\nmore\na\nb\nlast\n"


def test_a_hunk_above_the_one_before_it_is_refused_and_not_misplaced(project):
    lower_hunk = "@@ -7,3 +7,3 @@\n 7\n-8\n+eight\n 9\n"
    fix = patch_file(project, HEADER + lower_hunk + HUNK)
    assert "the hunk on line 8 of the patch" in project.run("apply", fix, status=1).err
    assert project.read(NOTES) == numbered(9)


def diff_for_dep(project, *, rule, has_ids=True):
    """Commit the rules a, b and c, and return a diff that gives one of them another dep."""
    project.commit({KERNELS_BUILD: similar_rules("a", "b", "c")})
    with_dep = similar_rules("a", "b", "c", extra=rule)
    return project.diff_for({KERNELS_BUILD: with_dep}, ids=has_ids)


@pytest.mark.parametrize(
    ("has_ids", "options"),
    [pytest.param(True, [], id="blob"), pytest.param(False, ["--base", "old"], id="base")],
)
def test_with_the_old_file_a_hunk_goes_to_the_rule_of_that_name(project, has_ids, options):
    diff = diff_for_dep(project, rule="b", has_ids=has_ids)
    project.git("tag", "old")
    project.commit({KERNELS_BUILD: similar_rules("c", "a", "z", "b")})
    project.run("apply", "--no-check", patch_file(project, diff), *options)
    assert project.read(KERNELS_BUILD) == similar_rules("c", "a", "z", "b", extra="b")


def test_with_the_old_file_a_rule_that_has_gone_is_not_replaced_by_its_like(project):
    diff = diff_for_dep(project, rule="b")
    project.commit({KERNELS_BUILD: similar_rules("a", "z", "c")})
    said = project.run("apply", patch_file(project, diff), status=1).err
    assert "the rule b, which the patch edits, is gone" in said


def test_without_it_several_matches_are_refused_and_a_landing_is_reported(project):
    fix = patch_file(project, diff_for_dep(project, rule="a", has_ids=False))
    assert "a hunk landed in the rule a" in project.run("diff", fix).err

    project.write(KERNELS_BUILD, "# moved\n" + similar_rules("a", "b", "c"))
    assert "matches at lines 5, 14" in project.run("diff", fix, status=1).err
    said = project.run("diff", fix, "--nearest").err
    assert "in the rule a with the nearest of 2 matches" in said


def test_a_later_patch_merges_from_an_earlier_ones_result(project):
    first = project.diff_for({NOTES: WITH_FOUR})
    project.write(NOTES, WITH_FOUR)
    second = project.diff_for({NOTES: WITH_FOUR.replace("6", "six")})
    project.commit({NOTES: numbered(9).replace("7", "seven").replace("2", "two")})
    # Make git forget the second patch's old file.
    shutil.rmtree(project.root / ".git/logs")
    project.git("gc", "-q", "--prune=now")

    project.run("apply", patch_file(project, as_mail(first) + as_mail(second)))
    assert project.read(NOTES).split() == ["1", "two", "3", "four", "5", "six", "seven", "8", "9"]


def test_a_file_that_has_moved_is_followed(project):
    diff = project.diff_for({NOTES: WITH_FOUR})
    os.remove(project.root / NOTES)
    project.commit({"third_party/xla/notes.txt": numbered(10)})
    assert "followed" in project.run("apply", patch_file(project, diff)).err
    assert "four" in project.read("third_party/xla/notes.txt")


def test_patches_and_ops_mix_and_bring_their_targets(project):
    definition = "tensorflow/core/ops/manip_ops.cc"
    diff = project.diff_for({definition: project.read(definition) + ops.registration("Foo")})
    manifest = '[[op]]\nname = "Foo"\nwrapper = "none"\n'
    manifest += '[[patch]]\nsource = "foo.patch"\n'
    manifest += add_dep(":manip", rule="foo_op")
    files = {"core/kernels/foo_op.cc": ops.kernel("Foo"), **ops.api_defs("Foo")}
    project.run("apply", project.write_set("foo", manifest, files, extra={"foo.patch": diff}))
    assert project.reaches("//tensorflow/core:all_kernels", "tensorflow/core/kernels/foo_op.cc")
    assert "//tensorflow/core/ops:manip_ops_op_lib" in project.run("targets").out
