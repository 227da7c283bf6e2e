import os
import shutil
import tomllib

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from scenario import (
    CORE_BUILD,
    KERNEL,
    KERNEL_DEP,
    KERNELS_BUILD,
    NOTES,
    USER_OPS_PY,
    add_dep,
    numbered,
)
from tfpatch.ground.text import syntax
from tfpatch.model.sets import locations

TWO_PATCHES = (
    '# My comment.\n[[patch]]\nsource = "one.patch"  # first\n\n[[patch]]\nsource = "two.patch"\n'
)


@pytest.fixture
def project(project):
    project.commit({NOTES: numbered(30), "other.txt": "a\n"})
    return project


def assert_reproduces(project, *sets):
    """The edits are the sets' now: revert takes them away, and apply brings them back."""
    edited = project.snapshot()
    assert set(project.states().values()) == {"applied"}
    project.run("revert")
    assert project.git("status", "--short") == ""
    project.run("apply", "--no-check", *sets)
    assert project.snapshot() == edited


def manifest(folder):
    return tomllib.loads((folder / "patchset.toml").read_text())


def test_edits_become_a_new_set_each_in_its_plainest_form(project, tmp_path):
    project.write("tensorflow/new/file.txt", "new\n")
    project.replace(
        KERNELS_BUILD,
        'deps = [":roll_op"]',
        'deps = [\n        ":extra",\n        ":roll_op",\n    ]',
    )
    project.replace(
        KERNELS_BUILD,
        "\ntf_kernel_library(",
        '\ncc_library(\n    name = "extra",\n)\n\ntf_kernel_library(',
    )
    project.append(CORE_BUILD, "# no [[edit]] says this\n")
    project.replace(NOTES, "7\n", "seven\n")
    os.remove(project.root / "other.txt")
    assert "--out" in project.run("capture", status=1).err
    report = project.run("capture", "--out", "mine", "--json").json
    assert {file["path"]: file["into"] for file in report["files"]} == {
        "tensorflow/new/file.txt": "files/tensorflow/new/file.txt",
        KERNELS_BUILD: "[[edit]]",
        **dict.fromkeys([CORE_BUILD, NOTES, "other.txt"], "captured.patch"),
    }
    written = manifest(tmp_path / "mine")
    assert written["edit"][0] == {
        "file": KERNELS_BUILD,
        "rule": "manip",
        "add": {"deps": [":extra"]},
    }
    assert written["patch"] == [
        {"source": "captured.patch", "base": project.git("rev-parse", "HEAD").strip()}
    ]
    assert_reproduces(project, "./mine")


def test_the_daily_loop_on_a_bundled_set_goes_to_a_copy(project, tmp_path):
    project.run("apply", "user_ops", "standard_ops")
    project.append(KERNEL, "// better\n")
    project.replace(USER_OPS_PY, "Returns zeros", "Gives zeros")
    project.replace(CORE_BUILD, KERNEL_DEP, KERNEL_DEP[:-1] + "  # ours\n")
    assert "--copy-to" in project.run("capture", status=1).err
    project.run("capture", "--copy-to", "copies")
    assert (tmp_path / f"copies/standard_ops/files/{KERNEL}").read_text().endswith("// better\n")
    assert "Gives zeros" in (tmp_path / "copies/user_ops/wrapper.py").read_text()
    assert "better" not in (locations.bundled_folder() / f"standard_ops/files/{KERNEL}").read_text()
    assert_reproduces(project, "copies/user_ops", "copies/standard_ops")


def test_an_edit_goes_to_the_patch_that_owns_its_file(project):
    first = "Why.\n" + project.diff_for(
        {NOTES: numbered(30).replace("\n3\n", "\nthree\n"), "other.txt": "b\n"}
    )
    second = project.diff_for({NOTES: numbered(30).replace("\n25\n", "\nXXV\n")}, ids=False)
    folder = project.write_set("mine", TWO_PATCHES, extra={"one.patch": first, "two.patch": second})
    saved = project.at(folder)
    original = saved.read("patchset.toml")
    project.run("apply", folder)
    project.write("other.txt", "c\n")
    project.replace(NOTES, "three", "III")
    result = project.run("capture", status=1)
    assert f"{NOTES}: changed by mine:one.patch, mine:two.patch" in result.err
    project.run("capture", "other.txt")
    assert saved.read("one.patch").endswith(first[first.index(f"diff --git a/{NOTES}") :])
    project.run("capture", "--into", "mine:one.patch")
    assert saved.read("one.patch").startswith("Why.\n")
    assert "+III" in saved.read("one.patch")
    assert saved.read("two.patch") == second
    assert saved.read("patchset.toml") == original
    assert_reproduces(project, folder)


def test_edits_from_before_apply_are_left_out(project):
    project.replace(NOTES, "\n2\n", "\nearlier\n")
    project.write("scratch/earlier.txt", "x")
    folder = project.write_set("mine", add_dep(":a"))
    project.run("apply", "--no-check", folder)
    assert "no edits" in project.run("capture").out
    project.replace(NOTES, "\n20\n", "\nlater\n")
    project.run("capture")
    assert "earlier" not in project.run("diff", folder, "--rev", "HEAD").out
    project.run("revert")
    assert project.read(NOTES) == numbered(30).replace("\n2\n", "\nearlier\n")


def test_other_releases_variants_and_the_manifests_comments_stay(project):
    entry = '# for {0}\n[[file]]\nsource = "{0}"\nfile = "v.txt"\ntensorflow = "{1}"\n'
    folder = project.write_set(
        "s", entry.format("old", "<2") + entry.format("new", ">=2"), extra={"old": "1", "new": "2"}
    )
    original = (folder / "patchset.toml").read_text()
    project.run("apply", folder)
    project.write("v.txt", "3")
    project.append(NOTES, "31\n")
    project.run("capture")
    assert [(folder / name).read_text() for name in ("old", "new")] == ["1", "3"]
    assert (folder / "patchset.toml").read_text().startswith(original)


def test_into_a_bare_patch(project, tmp_path):
    (tmp_path / "fix.patch").write_text(project.diff_for({"other.txt": "b\n"}))
    project.run("apply", "fix.patch")
    project.append(NOTES, "31\n")
    project.write("new.txt", "n\n")
    project.run("capture")
    assert_reproduces(project, "fix.patch")


def test_a_set_that_has_changed_since_is_not_overwritten(project):
    folder = project.write_set("s", files={"f": "1"})
    project.run("apply", folder)
    project.write("tensorflow/f", "in the tree")
    project.write_set("s", files={"f": "in the set"})
    assert "has changed" in project.run("capture", status=1).err


PIECES = st.sampled_from(
    ["", "\n", "# c\n", '        ":dep",\n', "é\r\n", "x = 1", "\0", 'y(name = "n")\n', "'''\\\n"]
)
SPLICES = st.lists(st.tuples(st.floats(0, 1), st.integers(0, 3), PIECES), min_size=1, max_size=3)


@pytest.mark.parametrize("path", [NOTES, KERNEL, KERNELS_BUILD, USER_OPS_PY])
@settings(max_examples=12, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(splices=SPLICES)
def test_any_edit_is_reproduced_by_apply_and_undone_by_revert(project, tmp_path, path, splices):
    project.run("revert", "--forget")
    project.git("reset", "-q", "--hard")
    project.git("clean", "-qfd")
    library = tmp_path / "library"
    shutil.rmtree(library, ignore_errors=True)
    shutil.copytree(locations.bundled_folder(), library)
    project.run("apply", "--no-check", "user_ops", "standard_ops", "--patches", library)
    lines = project.read(path).splitlines(keepends=True)
    for place, removed, piece in splices:
        start = int(place * len(lines))
        lines[start : start + removed] = [piece]
    edited = "".join(lines)
    project.write(path, edited)

    is_wired = path in (KERNELS_BUILD, USER_OPS_PY)
    if is_wired and "\r" in edited:  # an [[edit]] cannot mix line endings
        project.run("capture", "--out", library / "more")
        assert_reproduces(project, "user_ops", "standard_ops", "more", "--patches", library)
    elif path == NOTES:  # no set owns it
        project.run("capture", "--into", "standard_ops")
        assert_reproduces(project, "user_ops", "standard_ops", "--patches", library)
    elif not is_wired or syntax.parses(edited.encode()):
        project.run("capture")
        assert_reproduces(project, "user_ops", "standard_ops", "--patches", library)
    else:
        assert "syntax error" in project.run("capture", status=1).err
