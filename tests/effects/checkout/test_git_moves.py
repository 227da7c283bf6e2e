"""What tfpatch says and does stays true when git or the user moves the tree under it."""

import shutil
import subprocess

import pytest

from scenario import CORE_BUILD, KERNEL, NOTES, add_dep, numbered

OTHER = "tensorflow/other.txt"
RULES = "tensorflow/rules/BUILD"
VERSION = "tensorflow/core/public/version.h"
PATCH = '[[patch]]\nsource = "fix.patch"\n'


def changed(text, **lines):
    """`n5="five"` puts that in the place of the line 5."""
    for key, line in lines.items():
        assert f"\n{key[1:]}\n" in text
        text = text.replace(f"\n{key[1:]}\n", f"\n{line}\n")
    return text


@pytest.fixture
def project(project):
    project.commit({NOTES: numbered(40), OTHER: numbered(40)})
    project.git("tag", "v2.16.1")
    return project


def fix(project, name="fix", path=NOTES, **lines):
    patch = project.diff_for({path: changed(project.read(path), **lines)})
    return project.write_set(name, PATCH, extra={"fix.patch": patch})


def edit(project, path=NOTES, **lines):
    project.write(path, changed(project.read(path), **lines))


def pull(project, work, conflicts=False):
    """Lets upstream do some work in a repository of its own, and pulls that."""
    upstream = project.at(project.root.with_name("upstream"))
    if not upstream.root.exists():
        project.git("clone", "-q", ".", upstream.root)
    work(upstream)
    upstream.git("add", "-A")
    upstream.git("commit", "-qm", "Upstream's work", "--allow-empty")
    project.git("pull", "-q", "--rebase", "--autostash", upstream.root, "main")
    assert bool(project.git("ls-files", "--unmerged")) == conflicts


def release(project, minor):
    project.commit({VERSION: project.read(VERSION).replace("16", str(minor))})
    project.git("tag", f"v2.{minor}.1")


def status(project):
    (only,) = project.run("status", "--json").json["sets"]
    return only


def changed_lines(diff):
    return [
        line for line in diff.splitlines() if line[:1] in "+-" and line[:3] not in ("+++", "---")
    ]


def assert_reverts_to_head(project, *left):
    project.run("revert")
    assert changed_lines(project.git("diff", "HEAD")) == list(left)
    assert project.git("ls-files", "--others") == ""


def test_what_a_pull_brings_is_not_the_users_edit(project):
    folder = fix(project, n5="five")
    project.run("apply", folder)
    pull(project, lambda upstream: edit(upstream, n30="30\nupstream"))
    assert status(project)["state"] == "applied"
    assert "no edits" in project.run("capture").out
    edit(project, n15="fifteen")
    project.run("capture")
    assert changed_lines((folder / "fix.patch").read_text()) == ["-5", "+five", "-15", "+fifteen"]
    assert_reverts_to_head(project)


def test_diff_and_export_are_made_on_the_new_head(project):
    project.run("apply", fix(project, n5="five"))
    pull(project, lambda upstream: edit(upstream, n3="three"))
    applied, mail = project.read(NOTES), project.run("export", "--format", "mail").raw
    assert project.run("diff").out.split("@@")[1:] == project.git("diff").split("@@")[1:]
    project.run("revert")
    project.git("am", "-q", stdin=mail)
    assert project.read(NOTES) == applied


@pytest.mark.parametrize("path", [NOTES, OTHER])
def test_earlier_edits_stay_the_users_through_a_pull(project, path):
    folder = fix(project, n5="five")
    edit(project, path, n20="earlier")
    project.run("apply", folder)
    pull(project, lambda upstream: edit(upstream, path, n30="upstream"))
    edit(project, path, n12="later")
    project.run("capture")
    assert "no edits" in project.run("capture").out
    assert changed_lines(project.run("diff", folder, "--rev", "HEAD").out) == [
        "-5",
        "+five",
        "-12",
        "+later",
    ]
    assert_reverts_to_head(project, "-20", "+earlier")


def test_an_earlier_edit_that_was_undone_is_no_edit(project):
    folder = fix(project, n5="five")
    edit(project, n20="earlier")
    project.run("apply", folder)
    project.replace(NOTES, "earlier", "20")
    assert status(project)["state"] == "applied"
    assert_reverts_to_head(project)


def test_an_edit_can_be_captured_after_another_set_is_applied(project):
    folder = fix(project, n5="five")
    project.run("apply", folder)
    edit(project, n20="mine")
    project.run("apply", project.write_set("other", files={"new.txt": "x"}))
    project.run("capture")
    assert "+mine" in (folder / "fix.patch").read_text()
    assert_reverts_to_head(project)


def test_revert_leaves_what_upstream_has_taken(project):
    project.run("apply", fix(project, n5="five", n25="XXV"))
    pull(project, lambda upstream: edit(upstream, n5="five"))
    assert (status(project)["state"], status(project)["upstream_files"]) == ("applied", [NOTES])
    assert "stay" in project.run("revert").err
    assert project.git("status", "--short") == ""


def test_revert_leaves_a_new_file_that_upstream_has_taken(project):
    project.run("apply", project.write_set("s", files={"new.txt": "x\n"}))
    (project.root / "tensorflow/new.txt").unlink()
    pull(project, lambda upstream: upstream.write("tensorflow/new.txt", "x\n"))
    assert_reverts_to_head(project)


@pytest.mark.parametrize("has_been_saved", [False, True])
def test_a_set_that_was_upstream_is_gone_where_upstream_lacks_it(project, has_been_saved):
    folder = fix(project, n5="five")
    if has_been_saved:
        project.run("apply", folder)
    pull(project, lambda upstream: edit(upstream, n5="five"))
    project.run("apply", project.write_set("other") if has_been_saved else folder)
    project.git("checkout", "-q", "v2.16.1")
    assert project.states()["fix"] == "gone"
    assert "unchanged" not in project.run("apply", folder).out
    assert "five" in project.read(NOTES)


@pytest.mark.parametrize("by_hand", [False, True])
def test_a_set_that_was_committed_here_stays_a_set_through_a_pull(project, by_hand):
    project.git("clone", "-q", ".", project.root.with_name("upstream"))
    project.run("apply", fix(project, n5="five"), *["--commit"] * (not by_hand))
    if by_hand:
        project.commit({})
    pull(project, lambda upstream: edit(upstream, n30="upstream"))
    assert (status(project)["state"], status(project)["upstream_files"]) == ("applied", [])
    assert_reverts_to_head(project, "-five", "+5")


def test_a_committed_edit_of_a_committed_set_can_be_captured(project):
    folder = project.write_set("s", files={"new.txt": "one\n"})
    project.run("apply", folder, "--commit")
    project.commit({"tensorflow/new.txt": "one\ntwo\n"})
    assert status(project)["state"] == "modified"
    project.run("capture")
    assert (folder / "files/tensorflow/new.txt").read_text() == "one\ntwo\n"


def test_a_set_is_followed_into_a_renamed_file(project):
    project.write(NOTES, numbered(140, 101))
    project.commit({})
    project.run("apply", fix(project, n105="mine"))
    pull(project, lambda upstream: upstream.git("mv", NOTES, "tensorflow/core/notes.txt"))
    assert (status(project)["state"], status(project)["files"]) == (
        "applied",
        ["tensorflow/core/notes.txt"],
    )
    assert_reverts_to_head(project)


@pytest.mark.parametrize("resolution", ["5\nupstream\nmine", "5\nmine\nupstream"])
def test_a_conflict_that_kept_both_lines_is_reverted(project, resolution):
    project.run("apply", fix(project, n5="5\nmine"))
    pull(project, lambda upstream: edit(upstream, n5="5\nupstream"), conflicts=True)
    assert NOTES in project.run("revert", status=1).err
    project.run("capture", status=1)
    project.write(NOTES, changed(numbered(40), n5=resolution))
    project.git("reset", "-q")
    assert_reverts_to_head(project)


def test_a_line_that_won_a_conflict_gives_way_to_upstreams(project):
    project.run("apply", fix(project, n5="mine"))
    pull(project, lambda upstream: edit(upstream, n5="upstream"), conflicts=True)
    project.write(NOTES, changed(numbered(40), n5="mine"))
    project.git("reset", "-q")
    assert status(project)["state"] == "out-of-date"
    assert_reverts_to_head(project)


def test_a_line_that_was_merged_by_hand_is_not_called_reverted(project):
    project.run("apply", fix(project, n5="mine"))
    pull(project, lambda upstream: edit(upstream, n5="upstream"), conflicts=True)
    project.write(NOTES, changed(numbered(40), n5="both"))
    project.git("reset", "-q")
    assert status(project)["state"] == "modified"
    assert f"{NOTES}:5" in project.run("revert", status=1).err
    project.git("checkout", "-q", NOTES)
    assert status(project)["state"] == "gone"


def test_each_missing_edit_is_seen_and_restored(project):
    folder = fix(project, n5="five", n15="XV", n25="XXV", n35="XXXV")
    project.run("apply", folder)
    applied = project.read(NOTES)
    project.replace(NOTES, "five", "5")
    assert "restored" in project.run("apply", folder).out
    assert project.read(NOTES) == applied
    project.write(NOTES, changed(numbered(40), n5="five"))
    assert status(project)["state"] == "modified"
    assert_reverts_to_head(project)


def test_a_wiped_set_does_not_come_back_with_one_like_it(project):
    for op in ("First", "Second"):
        project.run("new", op, "--input", "lambd: float", "--out", op)
    project.run("apply", "./First")
    project.git("reset", "-q", "--hard")
    project.git("clean", "-qfd")
    project.run("apply", "./Second")
    assert project.states() == {"Second": "applied", "First": "gone"}
    assert_reverts_to_head(project)


def rule(name, *deps):
    listed = "".join(f'        "{dep}",\n' for dep in deps)
    return f'cc_library(\n    name = "{name}",\n    deps = [\n{listed}    ],\n)\n'


@pytest.fixture
def rules(project):
    """Applies a set that adds two rules, and a dep to the second of six. Gives each rule's text."""
    texts = {name: rule(name, f":{name}_dep", ":z") for name in "abcdef"}
    project.commit({RULES: "\n".join(texts.values())})
    body = add_dep(":ours", rule="b", file=RULES)
    for name in ("ours", "ours_too"):
        texts[name] = rule(name, ":z")
        body += f"[[edit]]\nfile = '{RULES}'\nnew_rule = '''{texts[name]}'''\n"
    project.run("apply", "--no-check", project.write_set("s", body))
    texts["b+"] = rule("b", ":b_dep", ":ours", ":z")
    assert project.read(RULES) == joined(texts, "a b+ c d e f ours ours_too")
    return texts


def joined(texts, order):
    return "\n".join(texts[name] for name in order.split())


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("moved", "left"),
    [
        ("a ours b+ c d e f ours_too", "a b c d e f"),
        ("ours_too ours a b+ c d e f", "a b c d e f"),
        ("a b+ c d e ours ours_too f", "a b c d e f"),
        ("a c d e f ours b+ ours_too", "a c d e f b"),
    ],
)
def test_revert_finds_rules_that_were_moved(project, rules, moved, left, ending):
    project.write(RULES, joined(rules, moved).replace("\n", ending))
    assert status(project)["state"] == "modified"
    project.run("apply", "--no-check", project.root.parent / "sets/s")
    project.run("revert")
    assert project.read(RULES) == joined(rules, left).replace("\n", ending)


@pytest.mark.parametrize(
    "edited",
    [
        {"ours": rule("ours", ":mine", ":z")},
        {"b+": rule("b", ":b_dep", ":z"), "e": rule("e", ":e_dep", ":ours", ":z")},
    ],
)
def test_revert_refuses_a_moved_rule_that_was_edited_and_a_moved_dep(project, rules, edited):
    project.write(RULES, joined(rules | edited, "ours a b+ c d e f ours_too"))
    moved = project.snapshot()
    project.run("revert", status=1)
    assert project.snapshot() == moved


def test_a_copy_of_a_checkout_is_judged_by_its_own_files(project, tmp_path):
    project.run("apply", "standard_ops")
    copy = project.at(shutil.copytree(project.root, tmp_path / "copy"))
    (copy.root / KERNEL).unlink()
    assert "check" in copy.run("bazel-build", "--bazel", "no-such-bazel", status=1).err
    assert "restored" in copy.run("apply", "standard_ops").out
    assert copy.read(KERNEL) == project.read(KERNEL)


def test_a_new_release_under_untouched_files_is_noticed(project):
    entry = '[[file]]\nsource = "{}"\nfile = "v.txt"\ntensorflow = "{}"\n'
    body = entry.format("old", "<2.17") + entry.format("new", ">=2.17")
    folder = project.write_set("s", body, extra={"old": "old", "new": "new"})
    project.run("apply", folder)
    assert status(project)["made_on"] == {
        "commit": project.git("rev-parse", "HEAD").strip(),
        "release": "2.16.1",
    }
    pull(project, lambda upstream: release(upstream, 17))
    assert (status(project)["state"], status(project)["stale_files"]) == ("out-of-date", ["v.txt"])
    assert "it would now edit v.txt otherwise" in project.run("bazel-test", status=1).err
    project.run("apply", folder)
    assert (project.read("v.txt"), status(project)["state"]) == ("new", "applied")


def test_a_set_that_no_longer_fits_is_said_so_and_blocks_no_other(project):
    folder = project.write_set(
        "s", 'tensorflow = "<2.17"\n' + add_dep("//a:b", "all_kernels", CORE_BUILD)
    )
    project.run("apply", "--no-check", folder)
    pull(project, lambda upstream: release(upstream, 17))
    assert "no longer fits" in project.run("status").out
    project.run("apply", "--no-check", folder, status=1)
    project.run("apply", "--no-check", project.write_set("other", files={"new.txt": "x"}))
    assert_reverts_to_head(project)


def test_capture_without_git_says_what_it_cannot_see(project):
    folder = fix(project, n5="five")
    shutil.rmtree(project.root / ".git")
    project.run("apply", folder)
    edit(project, OTHER, n5="unseen")
    assert "without git" in project.run("capture").err


def test_capture_keeps_a_hunk_that_only_an_older_release_needs(project):
    folder = fix(project, n5="five", n25="XXV")
    edit(project, n5="five")
    release(project, 17)
    project.run("apply", folder)
    edit(project, n35="XXXV")
    assert project.run("capture", "--json").json["no_longer_served"] == []
    diff = project.run("diff", folder, "--rev", "v2.16.1").out
    assert changed_lines(diff) == ["-5", "+five", "-25", "+XXV", "-35", "+XXXV"]


def test_capture_keeps_an_edit_from_the_releases_that_it_would_break(project):
    folder = fix(project, n5="five")
    edit(project, n25="upstream")
    release(project, 17)
    project.run("apply", folder)
    project.replace(NOTES, "upstream", "mine")
    assert project.run("capture", "--json").json["no_longer_served"] == []
    assert changed_lines(project.run("diff", folder, "--rev", "v2.16.1").out) == ["-5", "+five"]
    assert 'tensorflow = ">=2.17"' in (folder / "patchset.toml").read_text()


def test_capture_names_the_release_that_it_breaks(project):
    folder = fix(project, n5="five")
    edit(project, n25="upstream")
    release(project, 17)
    project.run("apply", folder)
    project.replace(NOTES, "upstream", "mine")
    into = "--into", "fix:fix.patch"
    assert "fix would no longer serve v2.16.1" in project.run("capture", *into, "--dry-run").err
    (loss,) = project.run("capture", *into, "--json").json["no_longer_served"]
    assert (loss["set"], loss["revision"]) == ("fix", "v2.16.1")
    project.run("diff", folder, "--rev", "v2.16.1", status=1)


def test_capture_keeps_a_patch_fitting_where_there_is_no_history(project):
    folder = fix(project, n5="five")
    original = (folder / "fix.patch").read_text()
    edit(project, n7="upstream")
    release(project, 17)
    project.run("apply", folder)
    edit(project, n35="XXXV")
    assert project.run("capture", "--json").json["no_longer_served"] == []
    assert (folder / "fix.patch").read_text() == original


def test_capture_of_one_file_leaves_what_was_undone_in_another(project):
    patch = project.diff_for(
        {path: changed(numbered(40), n5="five", n25="XXV") for path in (NOTES, OTHER)}
    )
    project.run("apply", project.write_set("fix", PATCH, extra={"fix.patch": patch}))
    project.replace(OTHER, "five", "5")
    edit(project, n15="mine")
    project.run("capture", project.root / NOTES)
    assert "five" not in project.read(OTHER)


def test_the_second_committed_version_of_a_set_is_reverted(project):
    patches = [
        project.diff_for({NOTES: changed(numbered(40), n5=word, n20=f"20\n{word}")})
        for word in "AB"
    ]
    for patch, word in zip(patches, "AB", strict=True):
        folder = project.write_set("fix", PATCH, {"new.txt": word}, extra={"fix.patch": patch})
        project.run("apply", folder, "--commit")
    assert (status(project)["state"], status(project)["upstream_files"]) == ("applied", [])
    project.run("revert")
    assert project.git("diff", "v2.16.1") == ""


def test_apply_says_where_the_user_has_overruled_it(project):
    folder = fix(project, n5="five")
    project.run("apply", folder)
    project.replace(NOTES, "five", "mine")
    assert f"you have changed its lines in {NOTES}" in project.run("apply", folder).err


def test_apply_and_status_say_what_a_range_leaves_out(project):
    body = '[[file]]\nsource = "old"\nfile = "old.txt"\ntensorflow = "<2"\n'
    folder = project.write_set("s", body, extra={"old": "x"})
    for command in (["apply", folder], ["apply", folder], ["status"]):
        assert "old.txt: left out" in project.run(*command).err


def test_a_set_takes_over_an_edit_that_went_with_the_set_under_it(project):
    project.run("apply", fix(project, "lower", n5="five"))
    project.git("checkout", "-q", ".")
    upper = fix(project, "upper", n5="five")
    edit(project, n5="five")
    assert "already upstream" in project.run("apply", upper).err
    project.git("checkout", "-q", ".")
    project.run("revert", "lower")
    assert status(project)["state"] == "gone"
    project.run("apply", upper)
    assert "five" in project.read(NOTES)


def test_capture_does_not_vouch_for_a_base_that_the_clone_lacks(project):
    folder = fix(project, n5="five")
    project.at(folder).append("patchset.toml", 'base = "v2.15.0"\n')
    project.run("apply", folder)
    edit(project, n35="XXXV")
    assert (
        "may no longer serve v2.15.0"
        in project.run("capture", "--into", "fix:fix.patch", "--dry-run").err
    )
    assert "captured.patch" in project.run("capture").out


def test_a_deleted_file_comes_back_as_upstream_has_changed_it(project):
    (project.root / NOTES).unlink()
    project.run("capture", "--out", "deletes")
    pull(project, lambda upstream: edit(upstream, n5="upstream"), conflicts=True)
    project.git("rm", "-q", NOTES)
    project.git("reset", "-q")
    assert_reverts_to_head(project)


def test_a_removal_next_to_upstreams_change(project):
    patch = project.diff_for({NOTES: numbered(40).replace("\n5\n", "\n")})
    folder = project.write_set("fix", PATCH, extra={"fix.patch": patch})
    project.run("apply", folder)
    pull(project, lambda upstream: edit(upstream, n6="six\nand more"), conflicts=True)
    assert status(project)["state"] == "modified"
    assert "conflict markers" in project.run("apply", folder, status=1).err
    project.write(NOTES, project.git("show", f"HEAD:{NOTES}").replace("\n5\n", "\n"))
    project.git("reset", "-q")
    assert status(project)["modified_files"] == []
    assert_reverts_to_head(project)


def test_a_set_that_is_aside_does_not_claim_what_upstream_has_taken(project):
    project.run("apply", fix(project, n5="five", n25="XXV"))
    project.git("stash", "-q")
    pull(project, lambda upstream: edit(upstream, n5="five"))
    project.run("apply", project.write_set("other", files={"new.txt": "x"}))
    assert project.states()["fix"] == "gone"
    assert_reverts_to_head(project)


NEW = "tensorflow/new.txt"


def with_new_file(project):
    folder = fix(project, n5="five")
    project.at(folder).write(f"files/{NEW}", "one\ntwo\n")
    project.run("apply", folder)
    return folder


def test_capture_after_git_clean_keeps_the_sets_files(project):
    folder = with_new_file(project)
    project.git("clean", "-fdq")
    edit(project, n15="fifteen")
    assert NEW in project.run("capture").err
    assert (folder / "files" / NEW).exists()
    assert "+fifteen" in (folder / "fix.patch").read_text()
    project.run("capture", project.root / NEW)
    assert not (folder / "files" / NEW).exists()


@pytest.mark.parametrize("command", ["merge", "cherry-pick", "rebase"])
def test_capture_waits_for_the_end_of_a_merge(project, command):
    project.git("switch", "-qc", "upstream")
    project.commit({OTHER: "theirs\n", "tensorflow/theirs.txt": "theirs\n"})
    project.git("switch", "-q", "main")
    folder = fix(project, n5="five")
    project.run("apply", "--commit", folder)
    project.commit({OTHER: "ours\n"})
    with pytest.raises(subprocess.CalledProcessError):
        project.git(command, "upstream")
    project.write(OTHER, "both\n")
    project.git("add", "-A")
    assert f"`git {command}` is not finished" in project.run("capture", status=1).err


def test_a_set_that_is_kept_in_the_tree_is_not_captured_into_itself(project):
    folder = shutil.move(fix(project, n5="five"), project.root / "fork")
    project.commit({})
    project.run("apply", folder)
    for line in ("n15", "n25"):
        edit(project, **{line: "mine"})
        assert [file["path"] for file in project.run("capture", "--json").json["files"]] == [NOTES]
    assert project.read("fork/fix.patch").count("+mine") == 2


def test_a_copy_of_a_checkout_captures_into_its_own_copy_of_a_set(project, tmp_path):
    project.run("apply", shutil.move(fix(project, n5="five"), project.root / "fork"))
    copy = project.at(shutil.copytree(project.root, tmp_path / "copy", symlinks=True))
    edit(copy, n15="fifteen")
    copy.run("capture")
    assert "fifteen" in copy.read("fork/fix.patch")
    assert "fifteen" not in project.read("fork/fix.patch")


@pytest.mark.parametrize("is_committed", [False, True])
def test_a_new_file_that_git_converted_to_crlf_is_not_edited(project, is_committed):
    project.git("config", "core.autocrlf", "true")
    folder = with_new_file(project)
    if is_committed:
        project.commit({})
        (project.root / NEW).unlink()
        project.git("checkout", "-q", "--", NEW)
    else:
        project.git("stash", "-uq")
        project.git("stash", "pop", "-q")
    assert project.read(NEW) == "one\r\ntwo\r\n"
    assert (status(project)["state"], status(project)["upstream_files"]) == ("applied", [])
    project.append(NEW, "three\r\n")
    project.run("capture")
    assert project.at(folder).read(f"files/{NEW}") == "one\ntwo\nthree\n"
    project.run("revert")
    assert not (project.root / NEW).exists()


def test_a_conversion_that_git_would_record_is_an_edit(project):
    with_new_file(project)
    project.write(NEW, "one\r\ntwo\r\n")
    assert status(project)["modified_files"] == [NEW]


def test_a_set_stays_a_set_when_its_commit_is_squashed(project):
    project.run("apply", fix(project, n5="five"))
    project.commit({})
    project.commit({OTHER: "mine\n"})
    project.git("reset", "-q", "--soft", "HEAD~2")
    project.git("commit", "-qm", "Both")
    assert changed_lines(project.run("diff").out) == ["-5", "+five"]
    assert_reverts_to_head(project, "-five", "+5")


def test_revert_does_not_leave_its_edits_in_a_renamed_file(project):
    project.run("apply", fix(project, n5="five"))
    project.git("mv", NOTES, NEW)
    assert f"{NOTES} is now {NEW}" in project.run("revert", status=1).err
    project.git("mv", NEW, NOTES)
    assert_reverts_to_head(project)


def test_revert_says_what_the_index_still_has(project):
    folder = with_new_file(project)
    assert "index" not in project.run("revert").err
    project.run("apply", folder)
    project.git("add", "-A")
    assert f"index still has its edits to {NEW}, {NOTES};" in project.run("revert").err


def test_revert_says_that_a_set_had_changed_nothing(project):
    folder = fix(project, n5="five")
    project.commit({NOTES: changed(numbered(40), n5="five")})
    project.run("apply", folder)
    assert "nothing to undo" in project.run("revert").err


def test_a_committed_set_is_followed_into_a_renamed_file(project):
    renamed = "tensorflow/core/notes.txt"
    project.commit({NOTES: numbered(140, 101)})
    pull(project, lambda upstream: None)
    project.run("apply", "--commit", fix(project, n105="mine"))
    pull(project, lambda upstream: upstream.git("mv", NOTES, renamed))
    assert (status(project)["state"], status(project)["files"]) == ("applied", [renamed])
    assert_reverts_to_head(project, "-mine", "+105")


def test_an_export_from_a_crlf_checkout_fits_the_repository(project):
    folder = fix(project, n5="five")
    project.git("config", "core.autocrlf", "true")
    (project.root / NOTES).unlink()
    project.git("checkout", "-q", "--", NOTES)
    project.run("apply", folder)
    assert "five\r\n" in project.read(NOTES)
    assert project.run("diff").out == project.run("diff", folder, "--rev", "HEAD").out
    mails = project.run("export", "--format", "mail").raw
    project.run("revert")
    project.git("am", "--keep-cr", stdin=mails)
    assert project.git("show", f"HEAD:{NOTES}") == changed(numbered(40), n5="five")
