"""`apply` and `revert` on a tree that nobody else touches."""

import os
import shutil

import pytest

from scenario import CORE_BUILD, KERNEL, KERNELS_BUILD, add_dep, git
from tfpatch.cli import main
from tfpatch.model.sets import locations


def test_apply_then_revert_restores_bytes_and_modes(any_layout):
    (any_layout.root / CORE_BUILD).chmod(0o440)
    before = any_layout.snapshot()
    any_layout.run("apply", "--mode", "all")
    assert (any_layout.root / CORE_BUILD).stat().st_mode & 0o777 == 0o440
    assert any_layout.states() == dict.fromkeys(["user_ops", "standard_ops", "xla"], "applied")
    any_layout.run("revert")
    assert any_layout.snapshot() == before
    assert any_layout.states() == {}


def test_reverting_one_set_equals_applying_the_others(any_layout):
    any_layout.run("apply", "--mode", "standard", "--mode", "XLA")
    wanted = any_layout.snapshot()
    any_layout.run("revert")
    any_layout.run("apply", "--mode", "all")
    any_layout.run("revert", "user_ops")
    assert any_layout.snapshot() == wanted


def test_applying_again_touches_nothing(project):
    project.run("apply", "--mode", "all")
    stamps = project.stamps()
    report = project.run("apply", "--mode", "all", "--json").json
    assert {entry["result"] for entry in report["sets"]} == {"unchanged"}
    assert project.stamps() == stamps


def test_an_edited_set_replaces_the_old_one_and_touches_only_what_differs(project, tmp_path):
    copy = shutil.copytree(locations.bundled_folder() / "standard_ops", tmp_path / "copy")
    project.run("apply", copy, "xla")
    stamps = project.stamps()
    project.at(copy).append(f"files/{KERNEL}", "// edited\n")
    assert project.states()["standard_ops"] == "out-of-date"
    assert "standard_ops 1.0.0: replaced" in project.run("apply", copy).out
    touched = [path for path, stamp in project.stamps().items() if stamp != stamps[path]]
    assert touched == [KERNEL]


def test_another_version_takes_away_what_it_no_longer_has(project):
    project.run("apply", "--no-check", project.write_set("mine", add_dep(":old"), {"old.txt": "x"}))
    shutil.rmtree(project.root.parent / "sets")
    project.run("apply", "--no-check", project.write_set("mine", add_dep(":new"), version="2"))
    assert '":old"' not in project.read(KERNELS_BUILD)
    assert project.git("status", "--short") == f" M {KERNELS_BUILD}\n"


def test_one_misfit_stops_everything_and_all_are_listed(project):
    body = add_dep(":a", rule="rol_op")
    body += add_dep(":b", file="tensorflow/nowhere/BUILD")
    body += add_dep(":fits")
    broken = project.write_set("broken", body)
    before = project.snapshot()
    result = project.run("apply", "--mode", "all", broken, "--json", status=1)
    first, second = result.json["error"]["problems"]
    assert first == (
        f"broken: edit (patchset.toml:4): {KERNELS_BUILD}: "
        "no rule named 'rol_op'; did you mean 'roll_op'?"
    )
    assert "tensorflow/nowhere/BUILD: no such file" in second
    assert project.snapshot() == before


def test_dry_run_writes_nothing(project):
    before = project.snapshot()
    assert KERNEL in project.run("apply", "standard_ops", "--dry-run").out
    assert project.snapshot() == before
    assert project.states() == {}


def test_requires_are_brought_in_and_cannot_go_alone(project):
    project.run("apply", "xla")
    assert list(project.states()) == ["standard_ops", "xla"]
    assert "xla requires standard_ops" in project.run("revert", "--mode", "standard", status=1).err


def test_a_required_version_is_enforced(project):
    project.write_set("base")
    needy = project.write_set("needy", 'requires = ["base>=1.1"]')
    result = project.run("apply", needy, status=1)
    assert "needy requires base>=1.1, not version 1.0.0" in result.err


def test_sets_that_require_each_other_are_refused(project):
    project.write_set("a", 'requires = ["b"]')
    circular = project.write_set("b", 'requires = ["a"]')
    assert "b -> a -> b" in project.run("apply", circular, status=2).err


def test_a_set_is_reverted_after_its_folder_has_gone(project):
    first = project.write_set("first", add_dep(":first"))
    second = project.write_set("second", add_dep(":second"))
    project.run("apply", "--no-check", first, second)
    shutil.rmtree(first.parent)
    project.run("revert", first)
    assert project.owner("tensorflow/core/kernels/roll_op.cc").deps[0].name == "second"


def test_a_file_that_the_tree_has_is_neither_claimed_nor_overwritten(project):
    path = "core/user_ops/fact.cc"
    same = project.write_set("same", files={path: project.read(f"tensorflow/{path}")})
    assert "already in the tree" in project.run("apply", same).err
    project.run("revert")
    assert project.git("status", "--short") == ""
    other = project.write_set("other", files={path: "different"})
    assert "with other contents" in project.run("apply", other, status=1).err


@pytest.mark.parametrize(("layout", "wanted"), [("2.8", "old"), ("2.16", "new")])
def test_a_file_has_variants_by_release(make_project, layout, wanted):
    entry = '[[file]]\nsource = "{}"\nfile = "note.txt"\ntensorflow = "{}"\n'
    project = make_project(layout)
    body = entry.format("old", "<2.16") + entry.format("new", ">=2.16")
    project.run("apply", project.write_set("variants", body, extra={"old": "old", "new": "new"}))
    assert project.read("note.txt") == wanted


def test_a_set_outside_its_range_does_not_fit(project):
    result = project.run("apply", project.write_set("old", 'tensorflow = "<2"'), status=1)
    assert "it is for TensorFlow <2, and this is 2.16.1" in result.err


def test_crlf_is_kept(project):
    for path in project.git("ls-files").splitlines():
        project.write(path, project.read(path).replace("\n", "\r\n"))
    project.git("commit", "-qam", "CRLF")
    project.run("apply", "--mode", "all")
    edited = project.git("diff", "--name-only").splitlines()
    assert len(edited) > 10
    for path in edited:
        assert "\n" not in project.read(path).replace("\r\n", ""), path
    project.run("revert")
    assert project.git("status", "--short") == ""


@pytest.mark.parametrize("kind", ["shallow", "worktree", "tarball", "vendored"])
def test_each_kind_of_checkout_keeps_its_own_state(project, tmp_path, kind):
    other = project.at(tmp_path / "outer/a tree é")
    if kind == "shallow":
        git(tmp_path, "clone", "-q", "--depth=1", f"file://{project.root}", other.root)
    elif kind == "worktree":
        project.git("worktree", "add", "-q", "--detach", other.root)
    else:
        shutil.copytree(project.root, other.root, ignore=shutil.ignore_patterns(".git"))
    if kind == "vendored":
        for command in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "vendor"]):
            git(other.root.parent, *command)
    before = other.snapshot()
    other.run("apply", "--mode", "all")
    assert len(other.states()) == 3
    assert project.states() == {}
    assert (other.root / ".tfpatch").exists() == (kind == "tarball")
    other.run("revert")
    assert other.snapshot() == before


def test_the_tree_is_found_upwards_or_in_the_environment(project, monkeypatch, capfdbinary):
    assert main.run(["status"]) == 2
    assert b"is not in a TensorFlow source tree" in capfdbinary.readouterr().err
    monkeypatch.setenv("TFPATCH_TREE", str(project.root))
    assert main.run(["apply", "user_ops"]) == 0
    monkeypatch.delenv("TFPATCH_TREE")
    os.chdir(project.root / "tensorflow/core")
    assert main.run(["revert", "user_ops"]) == 0


def test_a_set_never_writes_through_a_symlink(project, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    (project.root / "tensorflow/link").symlink_to(tmp_path / "elsewhere")
    folder = project.write_set("s", files={"link/x": "x"})
    assert "symlink" in project.run("apply", folder, status=1).err
    assert list((tmp_path / "elsewhere").iterdir()) == []


def test_a_repeated_apply_notices_an_edited_set_and_a_lost_file(project):
    def apply_with(text):
        folder = project.write_set("s", files={"f": text})
        (entry,) = project.run("apply", folder, "--json").json["sets"]
        return entry["result"]

    assert apply_with("1") == "applied"
    assert apply_with("1") == "unchanged"
    assert apply_with("2") == "replaced"
    (project.root / "tensorflow/f").unlink()
    assert apply_with("2") == "applied"
    assert project.read("tensorflow/f") == "2"


def test_a_record_that_an_older_tfpatch_left_does_not_outlive_the_state(project):
    shutil.rmtree(project.root / ".git")
    before = project.snapshot()
    project.run("apply", "user_ops")
    project.write(".tfpatch/passed.json", "[]")
    project.run("revert")
    assert project.snapshot() == before
