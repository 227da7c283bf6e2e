"""Input as people save it, text that looks like code, and input beyond the limits."""

import ast
import base64
import sys
import zlib
from xml.etree import ElementTree

import pytest

from scenario import KERNELS_BUILD, NOTES, add_dep, numbered
from tfpatch.actions.matrix import cells
from tfpatch.ground.text.diff import binary
from tfpatch.model.sets import folder as set_folder

SAVED = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "bom": lambda text: "\ufeff" + text,
    "no-last-newline": str.rstrip,
    "comments": lambda text: "# why\n\n" + text.replace("\n", "  # because\n"),
}
ODD = "a\"b'c\\d $(e) `f` <g>&|*\x07"


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
def test_files_as_people_save_them(project, tmp_path, save):
    here = project.at(tmp_path)
    project.commit({NOTES: numbered(9)})
    here.write("quilt/a.patch", project.diff_for({NOTES: numbered(10)}))
    folder = project.write_set("s", add_dep(":manip"))
    texts = {
        "quilt/series": "a.patch -p1\n",
        "sets/s/patchset.toml": (folder / "patchset.toml").read_text(),
        "pins.toml": 'format = 1\n[[release]]\ntag = "v2.16.1"\n',
    }
    results = []
    for form in (str, save):
        for path, text in texts.items():
            here.write(path, form(text))
        listing = project.at(tmp_path, is_tree=False).run("pins", "--pins", "pins.toml")
        results.append((project.run("diff", "./quilt", folder).out, listing.out))
    assert results[0] == results[1]


def test_spellings_that_mean_the_same(project):
    assert project.run("diff", "--mode", "Standard").raw == project.run("diff", "standard_ops").raw
    assert project.run(
        "diff", project.write_set("s", 'tensorflow = ">=v2.16"\n' + add_dep(":manip"))
    ).raw


@pytest.mark.parametrize(
    "line", ["tensorflow = 2.10", "[[edit]]\nfile = 'a'\nappend = 'b'\ntensorflow = 2.10"]
)
def test_a_version_typed_as_a_number(project, line):
    assert (
        "2.10 cannot be told from 2.1"
        in project.run("diff", project.write_set("s", line), status=2).err
    )


def test_text_stays_text_in_a_build_file(project):
    value = ODD.replace("\\", "\\\\").replace('"', '\\"').replace("\x07", "\\u0007")
    edit = f'[[edit]]\nfile = "{KERNELS_BUILD}"\nrule = "roll_op"\nadd = {{ copts = ["{value}"] }}'
    project.run("apply", project.write_set("s", edit))
    assert ast.literal_eval(
        project.owner("tensorflow/core/kernels/roll_op.cc").call.attributes["copts"]
    ) == [ODD]


def test_text_stays_text_in_what_new_writes(project, tmp_path):
    project.run("new", "Foo", "--attr", "s: string = 'a\"); //'", "--out", "foo")
    assert project.run("check", "./foo", "--json").json["findings"] == []
    module = ast.parse((tmp_path / "foo/files/tensorflow/python/ops/foo_op.py").read_text())
    assert ast.literal_eval(module.body[-1].args.defaults[0]) == 'a"); //'


@pytest.mark.parametrize(
    "revision", ["--output=planted", "HEAD; touch planted", "$(touch planted)"]
)
def test_text_stays_text_for_git(project, tmp_path, revision):
    project.run("diff", "user_ops", f"--rev={revision}", status=2)
    project.run("bisect", "user_ops", f"--good={revision}", "--bad=HEAD", status=2)
    project.run("import", "--out", "out", "--", f"{revision}..HEAD", status=2)
    assert not list(tmp_path.rglob("planted*"))


def test_text_stays_text_in_reports():
    rows = [cells.Row([cells.Cell(ODD, ODD, "failed", cause=f"</pre>{ODD}")])]
    assert ElementTree.fromstring(cells.as_junit(rows))[0].attrib["name"] == ODD.replace(
        "\x07", "?"
    )
    page = cells.as_markdown(rows, "check", "")
    assert ("<g>" not in page, page.count("</pre>"), page.splitlines()[4].count("|")) == (
        True,
        1,
        3,
    )


def test_reading_a_set_runs_none_of_its_code(project, tmp_path):
    code = f"open({str(tmp_path / 'ran')!r}, 'w')\n"
    folder = project.write_set(
        "s", files={"python/ops/a.py": code}, extra={"conftest.py": code, "setup.py": code}
    )
    for verb in ("diff", "check", "apply", "revert"):
        project.run(verb, folder)
    assert not (tmp_path / "ran").exists()


def binary_patch(name, header, packed):
    rows = (packed[at : at + 52].ljust(52, b"\0") for at in range(0, len(packed), 52))
    body = "".join(f"z{base64.b85encode(row).decode()}\n" for row in rows)
    return f"diff --git a/{name} b/{name}\nnew file mode 100644\nindex 000..111\nGIT binary patch\n{header}\n{body}\n"


@pytest.mark.parametrize(
    ("patch", "message"),
    [
        (binary_patch("a", "literal 10", zlib.compress(bytes(10**6))), "not the stated one"),
        (binary_patch("a", f"literal {10**12}", b""), "at most"),
        (
            "".join(
                binary_patch(name, "literal 600000", zlib.compress(bytes(600000))) for name in "ab"
            ),
            "at most",
        ),
        (binary_patch("a", "delta 6", zlib.compress(b"\0\xff\xff\xff\xff\x7f")), "at most"),
    ],
    ids=["lying", "huge", "many", "delta"],
)
def test_binary_hunks_that_inflate_hugely(project, tmp_path, monkeypatch, patch, message):
    monkeypatch.setattr(binary, "MOST_BYTES", 2**20)
    (tmp_path / "a.patch").write_text(patch)
    assert message in project.run("apply", "a.patch", status=2).err


def test_a_set_beyond_the_size_limit(project):
    folder = project.write_set("s")
    with open(folder / "big", "wb") as sparse:
        sparse.truncate(set_folder.MOST_BYTES + 1)
    assert "which is the limit" in project.run("apply", folder, status=2).err


@pytest.mark.parametrize(
    ("body", "files"),
    [
        ("a = " + "[" * 10**5, {}),
        (f"[[edit]]\nfile = '{'a/' * 2000}b'\nappend = 'x'", {}),
        (f"[[edit]]\nfile = '{KERNELS_BUILD}'\nappend = 'a = {'[' * 10**4}{']' * 10**4}'", {}),
        (
            f"[[edit]]\nfile = '{KERNELS_BUILD}'\nrule = 'roll_op'\nset = {{ a = {'[' * 300}{']' * 300} }}",
            {},
        ),
        ("", {"core/api_def/python_api/api_def_Roll.pbtxt": "op {" * 10**5 + "}" * 10**5}),
    ],
    ids=["toml", "path", "build", "value", "api-def"],
)
def test_deep_nesting_is_refused(project, body, files):
    assert "nest" in project.run("apply", project.write_set("s", body, files), status=(1, 2)).err
    assert project.git("status", "--short") == ""


@pytest.mark.parametrize("line", ['tensorflow = ">=2.%s"', 'requires = ["user_ops>=%s"]'])
def test_a_number_of_thousands_of_digits(project, line):
    assert (
        "such as" in project.run("diff", project.write_set("s", line % ("9" * 5000)), status=2).err
    )


@pytest.mark.parametrize("character", [r"\ud800", r"\0"])
def test_a_label_that_no_file_name_can_hold(project, character):
    project.replace(
        KERNELS_BUILD, '"//tensorflow/core:framework"', f'"//tensorflow/co{character}re:framework"'
    )
    assert project.run("check", "--json", status=1).json["findings"][0]["code"] == "unknown-label"


def test_a_patch_that_the_series_lists_twice(project, tmp_path):
    project.at(tmp_path).write("quilt/a.patch", "")
    project.at(tmp_path).write("quilt/series", "a.patch\n./a.patch\n")
    assert (
        "series:2: ./a.patch is listed on line 1 too"
        in project.run("diff", "./quilt", status=2).err
    )


def test_litter_is_not_part_of_a_set(project):
    litter = [
        "._a.txt",
        "__MACOSX/a.txt",
        ".ipynb_checkpoints/a.txt",
        "env/pyvenv.cfg",
        "c/conda-meta/history",
    ]
    folder = project.write_set(
        "s", files=dict.fromkeys(["a.txt", *litter], "x\n"), extra={"venv/pyvenv.cfg": ""}
    )
    (folder / "venv/python").symlink_to(sys.executable)
    assert set(set_folder.read_folder(folder)) == {"patchset.toml", "files/tensorflow/a.txt"}


def test_an_invisible_character_in_a_manifest_is_shown(project):
    assert (
        r"summary =\xa0"
        in project.run("diff", project.write_set("s", 'summary =\xa0"x"'), status=2).err
    )
