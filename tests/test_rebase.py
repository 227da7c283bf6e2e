import re
import shutil
import tomllib

import pytest
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from scenario import KERNELS_BUILD, NOTES, add_dep, numbered, similar_rules
from tfpatch.authoring import ranges

VERSION = "tensorflow/core/public/version.h"


@pytest.fixture
def project(project):
    files = dict.fromkeys(["fits", "merged", "upstream", NOTES], numbered(9))
    project.commit({**files, KERNELS_BUILD: similar_rules("a", "b", "c")})
    project.git("tag", "old")
    return project


def release(project, files):
    project.commit({VERSION: project.read(VERSION).replace("16", "17"), **files})
    project.git("tag", "new")


def patch_set(project, changes, head=""):
    patches = {f"{path.rpartition('/')[2]}.patch": project.diff_for({path: text}) for path, text in changes.items()}
    return project.write_set(
        "mine", head + "".join(f'\n[[patch]]\nsource = "{name}"\n' for name in patches), extra=patches
    )


def results(report):
    return {part["part"]: part["result"] for part in report.json["parts"]}


def without_history(project, tmp_path, revision):
    project.git("checkout", "-q", revision)
    return project.at(shutil.copytree(project.root, tmp_path / revision, ignore=shutil.ignore_patterns(".git")))


def test_each_outcome_and_both_releases_are_served_with_no_history(project, tmp_path):
    four = numbered(9).replace("4", "four")
    changes = {
        **dict.fromkeys(["fits", "merged", "upstream"], four),
        KERNELS_BUILD: similar_rules("a", "b", "c", extra="b"),
    }
    folder = patch_set(project, changes, '# Keep me.\ntensorflow = "==2.16.*"\n')
    before, on_old = project.at(folder).snapshot(), project.run("diff", folder).raw
    upstream = {"fits": "0\n" + numbered(9), "merged": numbered(9).replace("6", "six"), "upstream": four}
    release(project, {**upstream, KERNELS_BUILD: similar_rules("b", "a", "c")})
    assert results(project.run("rebase", folder, "--onto", "new", "--from", "old", "--json")) == {
        "patch fits.patch": "fits",
        "patch merged.patch": "merged",
        "patch upstream.patch": "already-upstream",
        "patch BUILD.patch": "merged",
    }
    after = project.at(folder).snapshot()
    assert [path for path in before if after[path] != before[path]] == ["patchset.toml"]
    assert '# Keep me.\ntensorflow = ">=2.16,<2.18"\n' in (folder / "patchset.toml").read_text()
    assert project.run("rebase", folder, "--onto", "new", "--json").json["written"] == []
    assert without_history(project, tmp_path, "old").run("diff", folder).raw == on_old
    new = without_history(project, tmp_path, "new")
    new.run("apply", "--no-check", folder)
    assert (new.read("merged"), new.read(KERNELS_BUILD)) == (
        four.replace("6", "six"),
        similar_rules("b", "a", "c", extra="b"),
    )


@pytest.fixture
def stopped(project):
    folder = patch_set(project, {NOTES: numbered(9).replace("4", "ours"), "fits": numbered(10)})
    release(project, {NOTES: numbered(9).replace("4", "theirs")})
    project.append(NOTES, "uncommitted\n")
    snapshots = project.snapshot(), project.at(folder).snapshot()
    report = project.run("rebase", folder, "--onto", "new", "--from", "old", "--json", status=1)
    assert results(report) == {"patch notes.txt.patch": "conflict", "patch fits.patch": "fits"}
    assert "<<<<<<< TensorFlow 2.17.1\ntheirs\n" in project.read(NOTES)
    return folder, snapshots


def test_a_conflict_is_resolved_in_the_checkout(project, stopped):
    folder, (tree, _) = stopped
    assert "rebase" in project.run("apply", folder, status=1).err
    assert "still conflict markers" in project.run("rebase", "--continue", status=1).err
    project.write(NOTES, numbered(9).replace("4", "both"))
    project.run("rebase", "--continue")
    assert project.snapshot() == tree
    assert "-theirs\n+both\n" in project.run("diff", folder, "--rev", "new").out
    assert "-4\n+ours\n" in project.run("diff", folder, "--rev", "old").out


def test_abort_puts_everything_back(project, stopped):
    folder, snapshots = stopped
    project.run("rebase", "--abort")
    assert (project.snapshot(), project.at(folder).snapshot()) == snapshots
    assert "no rebase is in progress" in project.run("rebase", "--abort", status=2).err


def test_skip_leaves_the_patch_to_the_old_release(project, stopped):
    project.run("rebase", "--skip")
    assert ["ours" in project.run("diff", stopped[0], "--rev", rev).out for rev in ("old", "new")] == [True, False]


def test_a_file_that_upstream_added_too_becomes_a_variant(project):
    folder = project.write_set("mine", files={"f.txt": "ours\n"})
    release(project, {"tensorflow/f.txt": "theirs\n"})
    project.run("rebase", folder, "--onto", "new", "--from", "old", status=1)
    project.write("tensorflow/f.txt", "both\n")
    project.run("rebase", "--continue")
    assert [project.run("diff", folder, "--rev", rev).out.split()[-1] for rev in ("old", "new")] == ["+ours", "+both"]


@pytest.mark.parametrize("form", ["edit", "patch"])
def test_a_rule_that_has_moved_is_followed_with_its_labels(make_project, form):
    old, new = make_project("2.8", "old"), make_project("2.16", "new")
    body, extra = add_dep(":manip_grad", "manip_ops", "tensorflow/python/BUILD"), {}
    if form == "patch":
        extra = {"p.patch": old.run("diff", old.write_set("edit", body)).out}
        body = '[[patch]]\nsource = "p.patch"\n'
    folder = old.write_set("mine", body, extra=extra)
    old.git("fetch", "-q", new.root, "main:next")
    assert "followed the rule manip_ops" in old.run("rebase", folder, "--onto", "next").out
    assert [entry["tensorflow"] for entry in tomllib.loads((folder / "patchset.toml").read_text())[form]] == [
        "<2.16",
        ">=2.16",
    ]
    for project in (old, new):
        project.run("apply", folder)
        assert (
            project.owner("tensorflow/python/ops/manip_grad.py").label
            in project.owner("tensorflow/python/ops/manip_ops.py").deps
        )


@pytest.mark.parametrize(
    ("written", "origin", "onto", "wanted"),
    [
        ("", "2.15.0", "2.16.1", ("<2.16", ">=2.16")),
        ("==2.15.*", "2.15.0", "2.16.1", (">=2.15,<2.16", ">=2.16,<2.17")),
        (">=2.13,<2.20", "2.15.0", "2.16.1", (">=2.13,<2.16", ">=2.16,<2.20")),
        ("", "2.16.1", "2.15.0", (">=2.16", "<2.16")),
        ("", "2.16.0", "2.16.1", ("<2.16.1", ">=2.16.1")),
    ],
)
def test_ranges_split_with_no_overlap(written, origin, onto, wanted):
    assert ranges.split(SpecifierSet(written), Version(origin), Version(onto)) == wanted


def test_porting_backwards_starts_from_the_nearest_base(project):
    project.git("tag", "-d", "old")
    for minor, word, line in ((16, "a", "4"), (17, "b", "6"), (18, "c", "6")):
        text = re.sub(r"(MINOR_VERSION) \d+", rf"\1 {minor}", project.read(VERSION))
        project.commit({VERSION: text, NOTES: numbered(9).replace(line, word)})
        project.git("tag", word)
    folder = patch_set(project, {NOTES: project.read(NOTES).replace("4", "four")})
    project.at(folder).append("patchset.toml", 'base = "c"\n')
    project.run("rebase", folder, "--onto", "b")
    # From c, the variant for b would be refused, with no conflict to resolve.
    assert project.run("rebase", folder, "--onto", "a", "--json", status=1).json.get("result") == "conflict"
