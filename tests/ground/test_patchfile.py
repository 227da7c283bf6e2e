"""All of a patch file is read, or the part that is not is named."""

import email.message
import gzip

import pytest

from scenario import NOTES, numbered
from tfpatch.ground.system.errors import BadInput
from tfpatch.ground.system.files import File
from tfpatch.ground.text.diff import mail, patchfile
from tfpatch.model.sets import library, manifest

HEADER = "--- a/a.cc\n+++ b/a.cc\n"
HUNK = "@@ -1,2 +1,3 @@\n line 1\n+first\n line 2\n"
GOOD = HEADER + HUNK
OTHER = GOOD.replace("a.cc", "b.cc")
HEAD = "From: A <a@example.invalid>\nSubject: [PATCH] x\n\n"
STAT = "---\n a.cc | 1 +\n 1 file changed, 1 insertion(+)\n\n"


@pytest.fixture
def read(tmp_path):
    def as_a_set(patch):
        (tmp_path / "fix.patch").write_bytes(patch.encode() if isinstance(patch, str) else patch)
        return library.select([str(tmp_path / "fix.patch")], [], tmp_path)[0]

    return as_a_set


def added(patch_set):
    files = [file for diff in patch_set.patches[0].diffs for file in diff.files]
    return [
        line for file in files for hunk in file.hunks for mark, line in hunk.lines if mark == b"+"
    ]


def letter():
    message = email.message.EmailMessage()
    message["From"], message["Subject"] = "Öwner <a@example.invalid>", "[PATCH] x"
    message.set_content("Why.\n")
    return message


def test_a_hunk_keeps_the_function_that_its_header_names():
    patch = HEADER + HUNK + "@@ -8 +9 @@ void Add::Compute(Context* c) {\n-a\n+b\n"
    hunks = patchfile.parse(patch.encode(), "fix.patch")[0].files[0].hunks
    assert [hunk.heading for hunk in hunks] == [b"", b"void Add::Compute(Context* c) {"]


DAMAGED = {
    "hunk with no numbers": (GOOD + "@@ ... @@\n a\n+b\n", 7),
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
    "indented": (GOOD + "Then:\n" + "".join(f"    {line}\n" for line in OTHER.splitlines()), 10),
    "quoted": (GOOD + "".join(f"> {line}\n" for line in OTHER.splitlines()), 9),
    "context diff": (GOOD + "*** b.cc\n--- b.cc\n***************\n", 7),
    "normal diff": (GOOD + "3c3\n< a\n---\n> b\n", 7),
    "brief": (GOOD + "Files a/b.cc and b/b.cc differ\n", 7),
    "mail cut after its diffstat": (
        f"{mail.SEPARATOR.decode()}{HEAD}{GOOD}{mail.SEPARATOR.decode()}{HEAD}{STAT}",
        11,
    ),
}


@pytest.mark.parametrize(("patch", "line"), DAMAGED.values(), ids=DAMAGED)
def test_damage_is_an_error_with_its_line(read, patch, line):
    with pytest.raises(BadInput, match=f"fix.patch:{line}: "):
        read(patch)


PROSE = {
    "lists": "Changes:\n+ more\n- less\n--- and a dash\n\n" + GOOD + OTHER,
    "between files": GOOD + "The same for b:\n- it is alike\n" + OTHER,
    "fenced": f"```diff\n{GOOD}{OTHER}```\n",
    "signature": HEAD + GOOD + OTHER + "-- \nA\n+1 555 0100\n",
    "quilt": f"Index: t/a.cc\n{'=' * 67}\n{GOOD}Index: t/b.cc\n{'=' * 67}\n{OTHER}",
    "an index line alone": "index 1234567..89abcde 100644\n" + GOOD + OTHER,
    "two mails with no separator": HEAD + GOOD + "-- \n2.39\n\n" + HEAD + STAT + OTHER,
}


@pytest.mark.parametrize("patch", PROSE.values(), ids=PROSE)
def test_prose_is_no_damage(read, caplog, patch):
    assert (added(read(patch)), caplog.text) == ([b"first\n"] * 2, "")


NOTED = {
    "new/kernels/helper.h is only named": "Only in new/kernels: helper.h\n" + GOOD,
    "quotes a diff": HEAD + "It undoes\n" + OTHER + STAT + GOOD,
    "counts 2 files, and its diff has 1": HEAD + STAT.replace("1 file", "2 files") + GOOD,
    "the mail holds no diff": f"{HEAD}Words.\n{mail.SEPARATOR.decode()}{HEAD}{GOOD}",
}


@pytest.mark.parametrize(("note", "patch"), NOTED.items(), ids=NOTED)
def test_what_is_not_applied_is_named(read, caplog, note, patch):
    assert added(read(patch)) == [b"first\n"]
    assert note in caplog.text


def test_an_exported_message_may_quote_a_diff(read):
    prose = read(NOTED["quotes a diff"]).patches[0].diffs[0].prose
    assert added(read(mail.stable_header(prose, "x") + GOOD.encode())) == [b"first\n"]


def test_the_copy_of_an_applied_set_opens_with_its_damage(read):
    contents = dict(read(GOOD).contents)
    contents["fix.patch"] = File(DAMAGED["hunk with no numbers"][0].encode())
    assert added(manifest.parse(contents, "fix.patch")) == [b"first\n"]


@pytest.mark.parametrize("encoding", ["8bit", "quoted-printable", "base64"])
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize("form", ["body", "attachment", "attached mail", "with html"])
def test_a_mail_is_decoded(read, encoding, ending, form):
    line = f'x = "é{"y" * 90}"; \n'
    patch = GOOD.replace("first\n", line)
    message = letter()
    if form in ("body", "with html"):
        message.set_content(patch, cte=encoding)
    if form == "with html":
        message.add_alternative(f"<pre>\n{patch}</pre>", subtype="html")
    elif form == "attachment":
        message.add_attachment(patch, subtype="x-patch", cte=encoding, filename="a.patch")
    elif form == "attached mail":
        inner = mail.SEPARATOR.decode() + HEAD + STAT + patch
        message.add_attachment(inner, subtype="x-patch", cte=encoding, filename="a.patch")
    assert added(read(message.as_bytes().replace(b"\n", ending.encode()))) == [line.encode()]


def test_every_attachment_is_read_or_named(read, caplog):
    message = letter()
    message.add_attachment(GOOD, filename="a.patch")
    message.add_attachment(
        gzip.compress(b"x"), maintype="application", subtype="gzip", filename="c.log.gz"
    )
    message.add_attachment(
        OTHER.encode(), maintype="application", subtype="octet-stream", filename="b.patch"
    )
    assert len(added(read(message.as_bytes()))) == 2
    assert "c.log.gz holds no diff" in caplog.text
    with pytest.raises(BadInput, match="cut short"):
        read(message.as_bytes()[:-80])


@pytest.mark.parametrize(
    "data", [GOOD.encode("utf-16"), gzip.compress(GOOD.encode()), b"<html>", b""], ids=range(4)
)
def test_what_is_no_diff_gets_the_one_hint(read, data):
    with pytest.raises(BadInput, match="holds no unified diff") as refusal:
        read(data)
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
    (tmp_path / "fix.patch").write_text(
        project.diff_for({NOTES: "0\n" + numbered(9)}) + "@@ ... @@\n 8\n+x\n 9\n"
    )
    assert "fix.patch:10" in project.run("apply", "fix.patch", status=2).err
    assert project.git("status", "--short") == ""


def encoded_letter():
    message = letter()
    message.set_content(OTHER, cte="base64")
    return message.as_string()


def with_attachment(data, **label):
    message = letter()
    message.add_attachment(GOOD)
    message.add_attachment(data, maintype="application", subtype="octet-stream", **label)
    return message.as_string()


@pytest.mark.parametrize(
    ("patch", "cause"),
    [
        (f"{HEAD}{GOOD}\n{encoded_letter()}", "encoded, and lies in no mail"),
        (with_attachment(b"notes") + OTHER, "outside the mail's parts"),
        (with_attachment(gzip.compress(OTHER.encode()), filename="b.patch.gz"), "b.patch.gz"),
        (GOOD + "\n" + OTHER.replace("\n", "\n<br>").replace("---", "<p>---"), "indented, quoted"),
    ],
    ids=["mails joined", "after the last part", "compressed attachment", "web page"],
)
def test_a_second_diff_that_cannot_be_read_is_an_error(read, patch, cause):
    with pytest.raises(BadInput, match=cause):
        read(patch)


def test_an_attachment_within_the_html_alternative_is_read(read):
    message = letter()
    message.set_content(GOOD)
    message.add_alternative(f"<pre>\n{GOOD}</pre>", subtype="html")
    message.get_payload(1).add_attachment(OTHER.replace("first", "second"), filename="b.patch")
    assert added(read(message.as_string())) == [b"first\n", b"second\n"]


def test_a_description_may_name_a_symbol_as_old_docstrings_do(read):
    assert added(read(f"Export it with\n@@roll\n\n{GOOD}")) == [b"first\n"]
