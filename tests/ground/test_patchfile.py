"""All of a patch file is read, or the part that is not is named."""

import gzip
import textwrap

import pytest
from patch_texts import DIFFSTAT, FIRST, GOOD, HEADER, HUNK, MAIL_HEAD, OTHER, added_lines, read

from scenario import NOTES, numbered
from tfpatch.ground.system.errors import BadInput
from tfpatch.ground.system.files import File
from tfpatch.ground.text.diff import mail, patchfile
from tfpatch.model.sets import manifest

SEPARATOR = mail.SEPARATOR.decode()
HUNK_WITH_NO_NUMBERS = "@@ ... @@\n a\n+b\n"
MAIL_THAT_QUOTES_A_DIFF = MAIL_HEAD + "It undoes\n" + OTHER + DIFFSTAT + GOOD


def first_files_hunks(patch):
    return patchfile.parse(patch, "fix.patch")[0].files[0].hunks


def test_a_hunk_keeps_the_function_that_its_header_names():
    patch = GOOD + "@@ -8 +9 @@ void Add::Compute(Context* c) {\n-a\n+b\n"
    headings = [hunk.heading for hunk in first_files_hunks(patch.encode())]
    assert headings == [b"", b"void Add::Compute(Context* c) {"]


# What unidiff would get wrong if it read the file by itself: the hunk, its old lines, its new ones.
TRAPS = {
    "any bytes": (
        b"@@ -1 +1 @@\n-\xe9\r\n+\ra\x0cb\x85\n",
        [b"\xe9\r\n"],
        [b"\ra\x0cb\x85\n"],
    ),
    "lines like a header": (
        b"@@ -1 +1 @@\n--- a\n+++ b\n",
        [b"-- a\n"],
        [b"++ b\n"],
    ),
    "a removed line like a signature": (
        b"@@ -1,2 +1 @@\n a\n-- \n",
        [b"a\n", b"- \n"],
        [b"a\n"],
    ),
    "trimmed above a signature": (
        b"@@ -1,3 +1,3 @@\n-a\n+b\n-- \n2.39\n",
        [b"a\n"],
        [b"b\n"],
    ),
    "trimmed above the next file": (
        b"@@ -1,2 +1,2 @@\n-a\n+b\n" + OTHER.encode(),
        [b"a\n"],
        [b"b\n"],
    ),
    "translated markers": (
        b"@@ -1 +1 @@\n-a\n\\ Kein Zeilenumbruch\n+b\n\\ Kein Zeilenumbruch\n",
        [b"a"],
        [b"b"],
    ),
}


@pytest.mark.parametrize(("text", "old_lines", "new_lines"), TRAPS.values(), ids=TRAPS)
def test_a_hunk_has_just_its_own_lines(text, old_lines, new_lines):
    (hunk,) = first_files_hunks(HEADER.encode() + text)
    assert hunk.old_lines == old_lines
    assert hunk.new_lines == new_lines


@pytest.mark.parametrize(
    ("hunk", "cause"),
    [
        pytest.param("@@ -1,5 +1,5 @@\n-a\n+b\n", "lacks lines", id="more than context is gone"),
        pytest.param("@@ -1,2 +1,2 @@\n-a\n+b\n" + HUNK, "lacks lines", id="short and not last"),
        pytest.param("@@ -1,999999999 +1,999999999 @@\n-a\n+b\n", "lacks lines", id="huge counts"),
        pytest.param("@@ -0,0 +0,0 @@\n", "lacks added or removed", id="no lines"),
        pytest.param("@@ -0,0 +0,0 @@\n+a\n", "has more lines", id="no lines counted"),
    ],
)
def test_a_hunk_that_belies_its_counts_is_refused(hunk, cause):
    with pytest.raises(BadInput, match=f"fix.patch:3: a hunk {cause}"):
        first_files_hunks((HEADER + hunk).encode())


# Each patch, with the line that its error must name.
DAMAGED = {
    "hunk with no numbers": (GOOD + HUNK_WITH_NO_NUMBERS, 7),
    "wrapped time": ("--- a/b.cc\t2024-01-01\n10:00:00\n+++ b/b.cc\n" + HUNK + GOOD, 1),
    "wrapped git header": ("diff --git a/a.cc\nb/a.cc\n" + GOOD, 1),
    "wrapped line": (HEADER + "@@ -1,3 +1,4 @@\n line 1\n+first\nhalf\n line 2\n line 3\n", 6),
    "wrapped last line": ("--- /dev/null\n+++ b/n\n@@ -0,0 +1 @@\n+first\nhalf\n", 5),
    "wrapped at a backslash": (HEADER + HUNK.replace("first\n", "first\n\\\n"), 6),
    "added line after prose": (GOOD + "and also\n+second\n", 8),
    "removed line after a gap": (GOOD + "\n-line 3\n", 8),
    "cut in a header": (GOOD + "\n\nand\n--- a/b.cc\n", 10),
    "cut after the diff line": (GOOD + "diff -u old/b.cc new/b.cc\n", 7),
    "cut before a new file's hunk": (
        GOOD + "diff --git a/n b/n\nnew file mode 100644\nindex 0000000..1234567\n",
        7,
    ),
    "cut before a change": (HEADER + "@@ -1,6 +1,7 @@\n+first\n 1\n 2\n 3\n", 3),
    "top cut off": (" line 8\n+second\n line 9\n" + GOOD, 2),
    "lost git line": (GOOD + "old mode 100644\nnew mode 100755\n", 7),
    "lost rename line": (GOOD + "rename from a\nrename to b\n", 7),
    "indented": (GOOD + "Then:\n" + textwrap.indent(OTHER, "    "), 10),
    "quoted": (GOOD + textwrap.indent(OTHER, "> "), 9),
    "context diff": (GOOD + "*** b.cc\n--- b.cc\n***************\n", 7),
    "normal diff": (GOOD + "3c3\n< a\n---\n> b\n", 7),
    "brief": (GOOD + "Files a/b.cc and b/b.cc differ\n", 7),
    "mail cut after its diffstat": (
        SEPARATOR + MAIL_HEAD + GOOD + SEPARATOR + MAIL_HEAD + DIFFSTAT,
        11,
    ),
}


@pytest.mark.parametrize(("patch", "line"), DAMAGED.values(), ids=DAMAGED)
def test_damage_is_an_error_with_its_line(tmp_path, patch, line):
    with pytest.raises(BadInput, match=f"fix.patch:{line}: "):
        read(tmp_path, patch)


# A sign of damage is looked for only in lines that start as it does, so each start has a case.
@pytest.mark.parametrize(
    "sign",
    [
        "diff --cc b.cc",
        "\ufeff+++ b/b.cc",
        "deleted file mode 100644",
        "new file mode 120000",
        "index 1234567..89abcde",
        "copy from a\ncopy to b",
        "GIT binary patch",
        "literal 12",
        "delta 12",
        "\\ No newline at end of file",
        "Binary files a/b and b/b differ",
        "Cannot display: file marked as a binary type.",
        "File a/b is a directory while file b/b is a regular file",
        "Symbolic links a/b and b/b differ",
        "Submodule third_party/x 1234567..89abcde:",
        "* Unmerged path b.cc",
        "*** Update File: b.cc",
        "content-transfer-encoding: base64",
        "begin 644 b.patch",
        "<<<<<<< ours",
        ">>>>>>> theirs",
        "\t@@ -1 +1 @@",
        "\N{NO-BREAK SPACE}@@ -1 +1 @@",
        "\x1b[36m@@ -1 +1 @@",
    ],
)
def test_a_line_that_only_a_diff_would_have_is_no_prose(tmp_path, sign):
    with pytest.raises(BadInput, match=r"fix\.patch:8: "):
        read(tmp_path, f"{GOOD}And then:\n{sign}\n")


QUILTS_RULER = "=" * 67 + "\n"
PROSE = {
    "lists": "Changes:\n+ more\n- less\n--- and a dash\n\n" + GOOD + OTHER,
    "between files": GOOD + "The same for b:\n- it is alike\n" + OTHER,
    "fenced": f"```diff\n{GOOD}{OTHER}```\n",
    "signature": MAIL_HEAD + GOOD + OTHER + "-- \nA\n+1 555 0100\n",
    "quilt": f"Index: t/a.cc\n{QUILTS_RULER}{GOOD}Index: t/b.cc\n{QUILTS_RULER}{OTHER}",
    "an index line alone": "index 1234567..89abcde 100644\n" + GOOD + OTHER,
    "two mails with no separator": f"{MAIL_HEAD}{GOOD}-- \n2.39\n\n{MAIL_HEAD}{DIFFSTAT}{OTHER}",
    "a symbol as old docstrings name it": f"Export it with\n@@roll\n\n{GOOD}{OTHER}",
}


@pytest.mark.parametrize("patch", PROSE.values(), ids=PROSE)
def test_prose_is_no_damage(tmp_path, patch):
    reading = read(tmp_path, patch)
    assert reading.added == [FIRST, FIRST]
    assert reading.notes == ""


NOTED = {
    "new/kernels/helper.h is only named": "Only in new/kernels: helper.h\n" + GOOD,
    "quotes a diff": MAIL_THAT_QUOTES_A_DIFF,
    "counts 2 files, and its diff has 1": MAIL_HEAD + DIFFSTAT.replace("1 file", "2 files") + GOOD,
    "the mail holds no diff": MAIL_HEAD + "Words.\n" + SEPARATOR + MAIL_HEAD + GOOD,
}


@pytest.mark.parametrize(("note", "patch"), NOTED.items(), ids=NOTED)
def test_what_is_not_applied_is_named(tmp_path, note, patch):
    reading = read(tmp_path, patch)
    assert reading.added == [FIRST]
    assert note in reading.notes


def test_an_exported_message_may_quote_a_diff(tmp_path):
    (diff,) = patchfile.parse(MAIL_THAT_QUOTES_A_DIFF.encode(), "fix.patch")
    exported = mail.stable_header(diff.prose, title="x") + GOOD.encode()
    assert read(tmp_path, exported).added == [FIRST]


def test_the_copy_of_an_applied_set_opens_with_its_damage(tmp_path):
    contents = dict(read(tmp_path, GOOD).patch_set.contents)
    contents["fix.patch"] = File((GOOD + HUNK_WITH_NO_NUMBERS).encode())
    assert added_lines(manifest.parse(contents, "fix.patch")) == [FIRST]


@pytest.mark.parametrize(
    "data",
    [
        pytest.param(GOOD.encode("utf-16"), id="UTF-16"),
        pytest.param(gzip.compress(GOOD.encode()), id="compressed"),
        pytest.param(b"<html>", id="web page"),
        pytest.param(b"", id="empty"),
    ],
)
def test_what_is_no_diff_gets_the_one_hint(tmp_path, data):
    with pytest.raises(BadInput, match="holds no unified diff") as refusal:
        read(tmp_path, data)
    assert "plain text such as UTF-8" in refusal.value.hint


@pytest.mark.parametrize("path", ["vendor/notes.txt", "b/notes.txt", "vendor/tensorflow/BUILD"])
def test_a_new_file_with_no_prefix_keeps_its_folder(project, tmp_path, path):
    project.write(path, "mine\n")
    project.git("add", "-A")
    (tmp_path / "fix.patch").write_text(project.git("diff", "--cached", "--no-prefix"))
    project.git("reset", "-q", "--hard")
    assert f"+++ b/{path}\n" in project.run("diff", "fix.patch").out


def test_a_new_file_whose_first_folder_may_be_a_prefix_needs_strip(project, tmp_path):
    (tmp_path / "fix.patch").write_text("--- /dev/null\n+++ vendor/notes.txt\n@@ -0,0 +1 @@\n+x\n")
    assert "vendor/notes.txt or notes.txt" in project.run("diff", "fix.patch", status=1).err
    assert "+++ b/vendor/notes.txt" in project.run("diff", "fix.patch", "--strip", "0").out


def test_a_damaged_patch_changes_nothing(project, tmp_path):
    project.commit({NOTES: numbered(9)})
    readable = project.diff_for({NOTES: "0\n" + numbered(9)})
    (tmp_path / "fix.patch").write_text(readable + HUNK_WITH_NO_NUMBERS)
    assert "fix.patch:10" in project.run("apply", "fix.patch", status=2).err
    assert project.git("status", "--short") == ""
