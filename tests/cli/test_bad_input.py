"""Input as people save it, and text that looks like code."""

import ast
import sys
from xml.etree import ElementTree

import pytest

from scenario import KERNELS_BUILD, NOTES, add_dep, numbered
from tfpatch.actions.matrix.cells import Cell, CellResult, Matrix, Row, Stage
from tfpatch.cli.views import matrix as matrix_view
from tfpatch.model.sets import folder as set_folder

WAYS_TO_SAVE = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "bom": lambda text: "\ufeff" + text,
    "no-last-newline": str.rstrip,
    "comments": lambda text: "# why\n\n" + text.replace("\n", "  # because\n"),
}
# Characters that mean something to Starlark, a shell, XML or Markdown.
ODD_TEXT = "a\"b'c\\d $(e) `f` <g>&|*\x07"


@pytest.mark.parametrize("save", WAYS_TO_SAVE.values(), ids=WAYS_TO_SAVE)
def test_files_as_people_save_them(project, tmp_path, save):
    here = project.at(tmp_path, is_tree=False)
    project.commit({NOTES: numbered(9)})
    here.write("quilt/a.patch", project.diff_for({NOTES: numbered(10)}))
    here.write("quilt/series", "a.patch -p1\n")
    here.write("pins.toml", 'format = 1\n[[release]]\ntag = "v2.16.1"\n')
    folder = project.write_set("s", add_dep(":manip"))
    diff = project.run("diff", "./quilt", folder).out
    pins = here.run("pins", "--pins", "pins.toml").out

    for path in ("quilt/series", "sets/s/patchset.toml", "pins.toml"):
        here.write(path, save(here.read(path)))

    assert project.run("diff", "./quilt", folder).out == diff
    assert here.run("pins", "--pins", "pins.toml").out == pins


def test_spellings_that_mean_the_same(project):
    assert project.run("diff", "--mode", "Standard").raw == project.run("diff", "standard_ops").raw

    with_a_v = project.write_set("s", 'tensorflow = ">=v2.16"\n' + add_dep(":manip"))
    assert project.run("diff", with_a_v).raw


@pytest.mark.parametrize(
    "body",
    ["tensorflow = 2.10", "[[edit]]\nfile = 'a'\nappend = 'b'\ntensorflow = 2.10"],
)
def test_a_version_typed_as_a_number(project, body):
    folder = project.write_set("s", body)
    assert "2.10 cannot be told from 2.1" in project.run("diff", folder, status=2).err


def test_an_invisible_character_in_a_manifest_is_shown(project):
    folder = project.write_set("s", 'summary =\xa0"x"')
    assert r"summary =\xa0" in project.run("diff", folder, status=2).err


def test_a_patch_that_the_series_lists_twice(project, tmp_path):
    here = project.at(tmp_path)
    here.write("quilt/a.patch", "")
    here.write("quilt/series", "a.patch\n./a.patch\n")
    result = project.run("diff", "./quilt", status=2)
    assert "series:2: ./a.patch is listed on line 1 too" in result.err


def test_litter_is_not_part_of_a_set(project):
    litter = [
        "._a.txt",
        "__MACOSX/a.txt",
        ".ipynb_checkpoints/a.txt",
        "env/pyvenv.cfg",
        "c/conda-meta/history",
    ]
    files = dict.fromkeys(["a.txt", *litter], "x\n")
    folder = project.write_set("s", files=files, extra={"venv/pyvenv.cfg": ""})
    # A link that leads out of a set is refused anywhere else.
    (folder / "venv/python").symlink_to(sys.executable)

    assert set(set_folder.read_folder(folder)) == {"patchset.toml", "files/tensorflow/a.txt"}


def test_text_stays_text_in_a_build_file(project):
    in_toml = ODD_TEXT.replace("\\", "\\\\").replace('"', '\\"').replace("\x07", "\\u0007")
    edit = f"""
        [[edit]]
        file = "{KERNELS_BUILD}"
        rule = "roll_op"
        add = {{ copts = ["{in_toml}"] }}
    """
    project.run("apply", project.write_set("s", edit))

    rule = project.owner("tensorflow/core/kernels/roll_op.cc")
    assert ast.literal_eval(rule.call.attributes["copts"]) == [ODD_TEXT]


def test_text_stays_text_in_what_new_writes(project, tmp_path):
    project.run("new", "Foo", "--attr", "s: string = 'a\"); //'", "--out", "foo")
    assert project.run("check", "./foo", "--json").json["findings"] == []

    module = ast.parse((tmp_path / "foo/files/tensorflow/python/ops/foo_op.py").read_text())
    wrapper = module.body[-1]
    assert ast.literal_eval(wrapper.args.defaults[0]) == 'a"); //'


@pytest.mark.parametrize(
    "revision",
    ["--output=planted", "HEAD; touch planted", "$(touch planted)"],
)
def test_text_stays_text_for_git(project, tmp_path, revision):
    project.run("diff", "user_ops", f"--rev={revision}", status=2)
    project.run("bisect", "user_ops", f"--good={revision}", "--bad=HEAD", status=2)
    project.run("import", "--out", "out", "--", f"{revision}..HEAD", status=2)
    assert not list(tmp_path.rglob("planted*"))


def test_text_stays_text_in_reports():
    cause = f"</pre>{ODD_TEXT}"
    cell = Cell(release=ODD_TEXT, set=ODD_TEXT, result=CellResult.FAILED, cause=cause)
    matrix = Matrix(depth=Stage.CHECK, rows=[Row(release=ODD_TEXT, cells=[cell])])

    (suite,) = ElementTree.fromstring(matrix_view.as_junit(matrix))
    assert suite.attrib["name"] == ODD_TEXT.replace("\x07", "?")

    page = matrix_view.as_markdown(matrix)
    assert "<g>" not in page
    assert page.count("</pre>") == 1
    row_of_the_grid = page.splitlines()[4]
    assert row_of_the_grid.count("|") == 3


def test_reading_a_set_runs_none_of_its_code(project, tmp_path):
    trace = tmp_path / "ran"
    code = f"open({str(trace)!r}, 'w')\n"
    folder = project.write_set(
        "s", files={"python/ops/a.py": code}, extra={"conftest.py": code, "setup.py": code}
    )
    for verb in ("diff", "check", "apply", "revert"):
        project.run(verb, folder)
    assert not trace.exists()
