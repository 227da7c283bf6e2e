import re
import shutil
import tomllib

import pytest
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from scenario import KERNELS_BUILD, NOTES, add_dep, numbered, similar_rules
from tfpatch.effects.authoring import ranges

VERSION = "tensorflow/core/public/version.h"


@pytest.fixture
def project(project):
    files = dict.fromkeys(["fits", "merged", "upstream", NOTES], numbered(9))
    project.commit({**files, KERNELS_BUILD: similar_rules("a", "b", "c")})
    project.git("tag", "old")
    return project


def release(project, files):
    """Commit the files as TensorFlow 2.17, with the tag `new`."""
    project.commit({VERSION: project.read(VERSION).replace("16", "17"), **files})
    project.git("tag", "new")


def patch_set(project, changes, head=""):
    """Write a set with one patch for each file, which gives it this text."""
    patches = {
        f"{path.rpartition('/')[2]}.patch": project.diff_for({path: text})
        for path, text in changes.items()
    }
    return project.write_set(
        "mine",
        head + "".join(f'\n[[patch]]\nsource = "{name}"\n' for name in patches),
        extra=patches,
    )


def results(report):
    return {part["part"]: part["result"] for part in report.json["parts"]}


def without_history(project, tmp_path, revision):
    project.git("checkout", "-q", revision)
    return project.at(
        shutil.copytree(project.root, tmp_path / revision, ignore=shutil.ignore_patterns(".git"))
    )


def test_each_outcome_and_both_releases_are_served_with_no_history(project, tmp_path):
    four = numbered(9).replace("4", "four")
    changes = {
        **dict.fromkeys(["fits", "merged", "upstream"], four),
        KERNELS_BUILD: similar_rules("a", "b", "c", extra="b"),
    }
    folder = patch_set(project, changes, '# Keep me.\ntensorflow = "==2.16.*"\n')
    before, on_old = project.at(folder).snapshot(), project.run("diff", folder).raw
    upstream = {
        "fits": "0\n" + numbered(9),
        "merged": numbered(9).replace("6", "six"),
        "upstream": four,
    }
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
    assert new.read("merged") == four.replace("6", "six")
    assert new.read(KERNELS_BUILD) == similar_rules("b", "a", "c", extra="b")


@pytest.fixture
def stopped(project):
    """A rebase that waits at a conflict: the set, and snapshots of the tree and the set before."""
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
    folder, _ = stopped
    assert "ours" in project.run("diff", folder, "--rev", "old").out
    assert "ours" not in project.run("diff", folder, "--rev", "new").out
    assert patch_ranges(folder) == ["!=2.17.*", None]


def test_a_file_that_upstream_added_too_becomes_a_variant(project):
    folder = project.write_set("mine", files={"f.txt": "ours\n"})
    release(project, {"tensorflow/f.txt": "theirs\n"})
    project.run("rebase", folder, "--onto", "new", "--from", "old", status=1)
    project.write("tensorflow/f.txt", "both\n")
    project.run("rebase", "--continue")
    assert project.run("diff", folder, "--rev", "old").out.endswith("+ours\n")
    assert project.run("diff", folder, "--rev", "new").out.endswith("+both\n")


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
    entries = tomllib.loads((folder / "patchset.toml").read_text())[form]
    assert [entry["tensorflow"] for entry in entries] == ["<2.16", ">=2.16"]
    for project in (old, new):
        project.run("apply", folder)
        gradient_rule = project.owner("tensorflow/python/ops/manip_grad.py")
        wrapper_rule = project.owner("tensorflow/python/ops/manip_ops.py")
        assert gradient_rule.label in wrapper_rule.deps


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
    report = project.run("rebase", folder, "--onto", "a", "--json", status=1)
    assert report.json.get("result") == "conflict"


FOUR = numbered(9).replace("4", "four")


def tag(project, version, files=None):
    """Commit the files as a release, on whatever is checked out."""
    text = project.read(VERSION)
    for part, number in zip(("MAJOR", "MINOR", "PATCH"), version.split("."), strict=True):
        text = re.sub(rf"({part}_VERSION) \d+", rf"\1 {number}", text)
    project.commit({VERSION: text, **(files or {})})
    project.git("tag", f"v{version}")


def rebased(project, folder, onto, status=0):
    return project.run("rebase", folder, "--from", "old", "--onto", onto, "--json", status=status)


def patch_ranges(folder):
    return [
        entry.get("tensorflow")
        for entry in tomllib.loads((folder / "patchset.toml").read_text())["patch"]
    ]


def test_a_fix_in_a_patch_release_is_retired_there_alone(project):
    folder = patch_set(project, {NOTES: FOUR})
    tag(project, "2.16.3", {NOTES: FOUR})
    left_out = rebased(project, folder, "v2.16.3").json["left_out"]
    assert left_out == [{"part": "patch notes.txt.patch", "tensorflow": "!=2.16.3", "when": None}]
    result = project.run("diff", folder)
    assert "patch notes.txt.patch: left out, as it is for TensorFlow !=2.16.3" in result.err
    project.git("checkout", "-q", "old")
    tag(project, "2.17.0")
    assert "+four" in project.run("diff", folder).out


def test_a_variant_that_lacks_an_upstream_hunk_serves_only_the_release_that_has_it(project):
    folder = patch_set(project, {NOTES: FOUR.replace("8", "eight")})
    tag(project, "2.16.3", {NOTES: FOUR.replace("6", "six")})
    (part,) = rebased(project, folder, "v2.16.3").json["parts"]
    assert part["notes"] == [f"{NOTES}: its change at the old line 4 is already upstream"]
    assert patch_ranges(folder) == ["!=2.16.3", "==2.16.3"]


@pytest.mark.parametrize(
    ("later", "wanted"), [(FOUR, "<2.17"), (numbered(9), "!=2.17.*")], ids=["kept", "reverted"]
)
def test_a_fix_on_the_main_line_is_retired_unless_a_later_release_lacks_it(project, later, wanted):
    folder = patch_set(project, {NOTES: FOUR})
    tag(project, "2.17.0", {NOTES: FOUR})
    tag(project, "2.18.0", {NOTES: later})
    rebased(project, folder, "v2.17.0")
    assert patch_ranges(folder) == [wanted]


def test_a_patch_that_the_origin_has_is_carried_from_its_own_base(project):
    folder = patch_set(project, {NOTES: FOUR})
    project.at(folder).append("patchset.toml", 'base = "old"\n')
    tag(project, "2.16.3", {NOTES: FOUR})
    tag(project, "2.17.0", {NOTES: numbered(9).replace("4", "theirs")})
    report = project.run(
        "rebase", folder, "--from", "v2.16.3", "--onto", "v2.17.0", "--json", status=1
    )
    assert results(report) == {"patch notes.txt.patch": "conflict"}


def test_a_variant_does_not_take_over_a_release_that_it_would_break(project):
    folder = patch_set(project, {NOTES: FOUR})
    tag(project, "2.17.0")
    project.git("checkout", "-q", "old")
    tag(project, "2.16.3", {NOTES: numbered(9).replace("4", "theirs")})
    rebased(project, folder, "v2.16.3", status=1)
    project.write(NOTES, numbered(9).replace("4", "both"))
    assert project.run("rebase", "--continue", "--json").json["no_longer_served"] == []
    assert "+four" in project.run("diff", folder, "--rev", "v2.17.0").out
    assert "+both" in project.run("diff", folder, "--rev", "v2.16.3").out


def test_a_commit_of_the_same_release_that_is_no_longer_served_is_named(project):
    folder = patch_set(project, {NOTES: FOUR})
    project.commit({NOTES: numbered(9).replace("4", "theirs")})
    rebased(project, folder, "HEAD", status=1)
    project.write(NOTES, numbered(9).replace("4", "both"))
    assert "warning: old is no longer served" in project.run("rebase", "--continue").err


def test_a_fix_in_one_commit_stays_for_the_others_of_its_release(project):
    folder = patch_set(project, {NOTES: FOUR})
    project.commit({NOTES: FOUR})
    assert results(rebased(project, folder, "HEAD")) == {
        "patch notes.txt.patch": "already-upstream"
    }
    assert "+four" in project.run("diff", folder, "--rev", "old").out


def test_a_match_in_a_twin_does_not_settle_a_conflict(project):
    def function(name, extra=""):
        return f"void {name}() {{\n  a();\n  b();\n  c();\n{extra}  d();\n  e();\n  f();\n}}\n"

    path = "tensorflow/twins.cc"
    project.commit({path: function("Avg") + function("Max")})
    project.git("tag", "-f", "old")
    diff = project.diff_for({path: function("Avg") + function("Max", "  check();\n")})
    folder = project.write_set(
        "mine",
        '[[patch]]\nsource = "p.patch"\n',
        extra={"p.patch": re.sub("@@ void.*", "@@", diff)},
    )
    release(project, {path: function("Avg")})
    assert results(rebased(project, folder, "new", status=1)) == {"patch p.patch": "conflict"}


def test_a_resolution_in_other_files_is_kept_and_earlier_edits_are_not(project):
    folder = patch_set(project, {NOTES: FOUR})
    release(project, {NOTES: "moved away\n", "merged": numbered(12)})
    project.git("checkout", "-q", "old")  # so that the checkout's files are not the new release's
    project.replace("merged", "1\n", "earlier\n")
    project.write("scratch", "earlier\n")
    rebased(project, folder, "new", status=1)
    project.write(NOTES, "moved away\n")
    project.replace("merged", "4\n", "four\n")
    project.write("tensorflow/helper.txt", "helper\n")
    project.run("rebase", "--continue")
    diff = project.run("diff", folder, "--rev", "new").out
    assert re.findall(r"(?m)^[+-](\w+)$", diff) == ["4", "four", "helper"]
    assert "four" in project.read("merged")


def test_a_resolution_that_drops_the_change_is_not_called_upstream(project, stopped):
    project.git("checkout", "-q", NOTES)
    report = project.run("rebase", "--continue", "--json")
    assert results(report)["patch notes.txt.patch"] == "skipped"


def test_a_resolution_that_was_committed_is_not_passed_over(project, stopped):
    project.commit({NOTES: numbered(9), "merged": FOUR})
    assert "HEAD has moved" in project.run("rebase", "--continue", status=1).err


@pytest.mark.parametrize("way", ["--abort", "--skip"])
def test_giving_up_overwrites_no_edit_and_loses_none(project, stopped, way):
    project.write(NOTES, "an hour of work\n")
    assert "is left as it is" in project.run("rebase", way).err
    assert project.read(NOTES) == "an hour of work\n"
    assert project.read(f"{NOTES}.before-rebase").endswith("9\nuncommitted\n")


def test_abort_after_a_switch_of_branch_does_not_undo_the_switch(project):
    folder = patch_set(project, {NOTES: FOUR})
    release(project, {NOTES: numbered(9).replace("4", "theirs")})
    rebased(project, folder, "new", status=1)
    project.git("checkout", "-qf", "old")
    project.run("rebase", "--abort")
    assert project.git("status", "--short") == ""


@pytest.mark.parametrize("head", ["old", "new"])
@pytest.mark.parametrize("redone", ["9", "nine"], ids=["left", "edited"])
def test_a_resolution_from_gits_version_undoes_nothing(project, head, redone):
    """After `git checkout FILE` it lacks the first patch's change, and perhaps upstream's too."""
    first = numbered(9).replace("1", "first")
    patches = {"1.patch": project.diff_for({NOTES: first})}
    patches["2.patch"] = project.diff_for({NOTES: numbered(9).replace("5", "ours")}, ids=False)
    entries = "".join(f'\n[[patch]]\nsource = "{name}"\n' for name in patches)
    folder = project.write_set("mine", entries, extra=patches)
    release(project, {NOTES: numbered(9).replace("5", "theirs").replace("7", "upstream")})
    project.git("checkout", "-q", head)
    project.run("rebase", folder, "--onto", "new", "--from", "old", status=1)
    project.git("checkout", NOTES)
    project.write(NOTES, project.read(NOTES).replace("9", redone))
    assert "only your edits" in project.run("rebase", "--continue").err
    project.git("checkout", "-qf", "new")
    project.run("apply", "--no-check", folder)
    kept = first.replace("5", "theirs").replace("7", "upstream")
    assert project.read(NOTES) == kept.replace("9", redone)


def test_the_middle_marker_is_a_marker_too(project, stopped):
    project.write(NOTES, re.sub(r"(?m)^[<>]{7} .*\n", "", project.read(NOTES)))
    assert "conflict markers" in project.run("rebase", "--continue", status=1).err


def test_one_file_of_a_conflict_is_skipped_and_the_rest_of_the_patch_is_kept(project):
    patch = project.diff_for(dict.fromkeys([NOTES, "merged", "fits"], FOUR))
    folder = project.write_set("mine", '[[patch]]\nsource = "p.patch"\n', extra={"p.patch": patch})
    release(project, dict.fromkeys([NOTES, "merged"], numbered(9).replace("4", "theirs")))
    rebased(project, folder, "new", status=1)
    assert "has no conflict" in project.run("rebase", "--skip", "fits", status=2).err
    assert "still conflict markers" in project.run("rebase", "--skip", NOTES, status=1).err
    project.write("merged", numbered(9).replace("4", "both"))
    project.run("rebase", "--skip", NOTES)
    assert project.git("status", "--short") == ""
    diff = project.run("diff", folder, "--rev", "new").out
    assert re.findall(r"(?m)^\+(\w+)$", diff) == ["four", "both"]


def test_a_base_that_the_set_no_longer_serves_is_not_its_origin(project):
    folder = patch_set(project, {NOTES: FOUR})
    project.at(folder).append("patchset.toml", 'base = "old"\n')
    tag(project, "2.17.0")
    project.run("rebase", folder, "--prune-to", ">=2.17")
    tag(project, "2.18.0")
    project.git("checkout", "-q", "v2.17.0")
    report = project.run("rebase", folder, "--onto", "v2.18.0", "--json")
    assert results(report) == {"patch notes.txt.patch": "fits"}
