"""`apply --until` and `--markers`: working on one patch, with the set never taken as whole."""

import shutil
import tomllib

import pytest

import tfpatch
from scenario import NOTES, add_dep, numbered

OTHER = "tensorflow/other.txt"
LINES = numbered(30, first=10)


def changed(text, *numbers, to="ours"):
    for number in numbers:
        text = text.replace(f"{number}\n", f"{to} {number}\n")
    return text


@pytest.fixture
def series(project):
    """A set of three patches with no blob ids. The second changes two files."""
    project.commit({NOTES: LINES, OTHER: LINES})
    steps = {
        "1-a.patch": {NOTES: changed(LINES, 11)},
        "2-b.patch": {NOTES: changed(LINES, 11, 19, 29), OTHER: changed(LINES, 20)},
        "3-c.patch": {OTHER: changed(LINES, 20, 28)},
    }
    patches = {}
    for name, files in steps.items():
        patches[name] = f"About {name}.\n\n" + project.diff_for(files, ids=False)
        project.commit(files)
    project.git("reset", "-q", "--hard", "HEAD~3")
    entries = "".join(f'\n# Why {name}.\n[[patch]]\nsource = "{name}"\n' for name in patches)
    return project.write_set("pkg", entries, extra=patches)


def sources(folder):
    entries = tomllib.loads((folder / "patchset.toml").read_text())["patch"]
    return [entry["source"] for entry in entries]


def test_capture_edits_the_last_applied_patch(project, series):
    (described,) = project.run("apply", series, "--until", "1", "--json").json["sets"]
    assert (described["result"], described["until"]) == ("partial", "1-a.patch")
    assert (project.read(NOTES), project.read(OTHER)) == (changed(LINES, 11), LINES)

    project.write(OTHER, changed(LINES, 12, to="new"))
    project.run("capture")
    assert "+new 12" in (series / "1-a.patch").read_text()
    assert project.states() == {"pkg": "partial"}
    project.run("apply", series)
    assert project.read(OTHER) == changed(changed(LINES, 20, 28), 12, to="new")
    assert project.states() == {"pkg": "applied"}


def test_a_new_patch_goes_after_it_and_each_comment_stays_with_its_entry(project, series):
    project.run("apply", series)
    project.run("apply", series, "--until", "1-a")
    for number in (12, 13):
        project.write(OTHER, changed(project.read(OTHER), number, to="new"))
        project.run("capture", *(["--into", "pkg:new.patch"] if number == 12 else []))
    assert sources(series) == ["1-a.patch", "new.patch", "2-b.patch", "3-c.patch"]
    assert "+new 13" in (series / "new.patch").read_text()
    assert '# Why 2-b.patch.\n[[patch]]\nsource = "2-b' in (series / "patchset.toml").read_text()


def test_a_quilt_series_gains_the_patch_in_its_place(project, series):
    (series / "patchset.toml").unlink()
    (series / "series").write_text("1-a.patch -p1 # first\n2-b.patch\n")
    project.run("apply", series, "--until", "1")
    project.write(OTHER, changed(LINES, 12, to="new"))
    project.run("capture", "--into", "pkg:new")
    assert (series / "series").read_text() == "1-a.patch -p1 # first\nnew.patch\n2-b.patch\n"
    assert project.run("status", "--json").json["sets"][0]["until"] == "new.patch"


def test_capture_names_a_later_patch_that_the_edit_breaks(project, series):
    project.run("apply", series, "--until", "1")
    project.write(OTHER, changed(LINES, 28, to="new").replace("new 28", "gone"))
    assert "patch 3-c.patch no longer fits" in project.run("capture").err
    project.append(OTHER, "more\n")
    assert "is not applied" in project.run("capture", "--into", "pkg:3", status=1).err


def test_a_part_of_a_set_passes_for_the_whole_nowhere(project, series, tmp_path):
    project.run("apply", series, "--until", "3")
    for command in (
        ["check"],
        ["diff"],
        ["targets"],
        ["bazel-test", "--no-check"],
        ["export", "--format", "quilt", "--out", tmp_path / "out"],
        ["try", "--tree", project.root],
    ):
        assert "only up to 3-c.patch" in project.run(*command, status=1).err
    (described,) = tfpatch.Workspace.open(project.root).status().sets
    assert described.state is tfpatch.SetState.OUT_OF_DATE

    on_top = project.write_set("top", 'requires = ["pkg"]\n' + add_dep(":a"))
    assert "requires all of pkg" in project.run("apply", on_top, status=1).err
    project.run("apply", series, "--until", "1", "--commit", status=2)
    project.run("apply", series, "--until", "9", status=2)


@pytest.fixture(params=["clone", "tarball"])
def conflict(request, project, series):
    """The set, stopped at its second patch. Of that patch's three hunks, only one fits."""
    theirs = LINES.replace("19\n", "theirs\n")
    project.commit({NOTES: theirs, OTHER: LINES.replace("20\n", "theirs\n")})
    if request.param == "tarball":
        shutil.rmtree(project.root / ".git")
    before = project.snapshot()
    (described,) = project.run("apply", series, "--markers", "--json", status=1).json["sets"]
    assert (described["result"], described["conflicts"]) == ("conflict", [NOTES, OTHER])
    return before


MARKERS = """\
<<<<<<< the tree
theirs
||||||| what the patch expects
19
=======
ours 19
>>>>>>> 2-b.patch:6
"""


def test_a_conflict_is_resolved_and_one_file_skipped(project, series, conflict):
    assert project.read(NOTES) == changed(LINES, 11, 29).replace("19\n", MARKERS)
    assert project.states() == {"pkg": "conflict"}
    assert "stopped at a conflict" in project.run("check", status=1).err

    project.replace(NOTES, MARKERS, "both\n")
    assert "not in the set yet" in project.run("apply", series, "--markers", status=1).err
    assert OTHER in project.run("capture", status=1).err
    project.run("capture", "--skip", OTHER)
    assert (series / "2-b.patch").read_text().startswith("About 2-b.patch.\n")
    assert OTHER not in (series / "2-b.patch").read_text()

    project.run("apply", series, "--markers")
    assert project.states() == {"pkg": "applied"}
    assert project.read(NOTES) == changed(LINES, 11, 29).replace("19\n", "both\n")
    assert project.read(OTHER) == changed(LINES, 28).replace("20\n", "theirs\n")
    project.run("revert")
    assert project.snapshot() == conflict


def test_no_marker_gets_into_a_set_and_a_skip_loses_no_edit(project, series, conflict):
    before = project.at(series).snapshot()
    project.replace(NOTES, MARKERS, "theirs\n=======\nours 19\n")
    assert "still has markers" in project.run("capture", "--skip", OTHER, status=1).err
    assert "would lose" in project.run("capture", "--skip", NOTES, "--skip", OTHER, status=1).err
    project.run("capture", "--out", "elsewhere", status=1)
    project.run("apply", series, status=1)
    assert project.at(series).snapshot() == before


def test_revert_takes_the_markers_out(project, conflict):
    project.run("revert")
    assert project.snapshot() == conflict


def test_a_set_is_not_gone_because_its_only_conflict_is_resolved(project):
    project.commit({NOTES: LINES})
    project.write("../fix.patch", project.diff_for({NOTES: changed(LINES, 19)}))
    project.commit({NOTES: LINES.replace("19\n", "theirs\n")})
    project.run("apply", "fix.patch", "--markers", status=1)
    project.write(NOTES, LINES.replace("19\n", "theirs\nand mine\n"))
    project.run("capture")
    assert "+and mine" in project.read("../fix.patch")


def test_a_file_that_may_have_moved_is_patched_only_once_that_is_confirmed(project, series):
    moved = "third_party/new/other.txt"
    (project.root / OTHER).unlink()
    project.commit({moved: LINES})
    project.run("apply", series, "--markers", status=1)
    text, question, _ = project.read(moved).partition("<<<<<<< is this the file")
    assert (text, bool(question)) == (changed(LINES, 20), True)
    project.run("capture", status=1)
    project.write(moved, text)
    project.run("capture")
    assert OTHER not in (series / "2-b.patch").read_text()
    assert f"+++ b/{moved}" in (series / "2-b.patch").read_text()


def test_a_file_that_is_gone_is_a_conflict_until_it_is_skipped(project, series):
    project.git("rm", "-q", OTHER)
    project.git("commit", "-qm", "Remove it")
    project.run("apply", series, "--markers", status=1)
    assert OTHER in project.run("capture", status=1).err
    project.run("capture", "--skip", OTHER)
    project.run("apply", series, "--markers", status=1)
    assert "--drop" in project.run("capture", "--skip", OTHER, status=1).err


def test_a_file_that_both_sides_add_gets_markers_where_they_differ(project):
    project.write("tensorflow/new.txt", "same\nours\n")
    project.git("add", "-A")
    project.write("../add.patch", project.git("diff", "--cached"))
    project.commit({"tensorflow/new.txt": "same\ntheirs"})
    project.run("apply", "add.patch", "--markers", status=1)
    assert project.read("tensorflow/new.txt").startswith("same\n<<<<<<< the tree\ntheirs\n|||")


def test_the_hunks_for_a_missing_copy_do_not_go_to_the_copy_that_remains(project):
    copy = "third_party/copy/notes.txt"
    project.commit({NOTES: LINES, copy: LINES})
    project.write(
        "../fix.patch", project.diff_for(dict.fromkeys([NOTES, copy], changed(LINES, 19)))
    )
    project.git("rm", "-q", copy)
    project.git("commit", "-qm", "Remove the copy")
    project.replace("../fix.patch", "index ", "index f")  # so that git cannot find the old file
    (described,) = project.run("apply", "fix.patch", "--markers", "--json", status=1).json["sets"]
    assert described["conflicts"] == [copy]
    assert project.read(NOTES) == changed(LINES, 19)


@pytest.mark.parametrize("has_conflict", [False, True], ids=["until", "markers"])
def test_a_file_taken_from_git_does_not_undo_the_earlier_patches(project, series, has_conflict):
    if has_conflict:
        project.commit({NOTES: changed(LINES, 29, to="theirs")})
        project.run("apply", series, "--markers", status=1)
    else:
        project.run("apply", series, "--until", "2")
    before = project.at(series).snapshot()

    project.git("checkout", "-q", "--", NOTES)
    assert "git checkout FILE" in project.run("capture", status=1).err
    assert project.at(series).snapshot() == before
    project.run("capture", project.root / NOTES)
    assert "-ours 11" in (series / "2-b.patch").read_text()
