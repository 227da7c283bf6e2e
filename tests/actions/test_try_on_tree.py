"""Which tree `try` takes, and what it sees there. Nothing here needs a wheel."""

import shutil

import pytest
from packaging.version import Version

from scenario import KERNEL, git
from tfpatch.actions import nearest_wheel, saves, tree_changes, tree_choice, try_tree
from tfpatch.actions.reporter import Reporter
from tfpatch.actions.set_choice import SetChoice
from tfpatch.actions.tree_choice import TreeChoice, TreePlace
from tfpatch.actions.wheels import SetsToCompile
from tfpatch.model.tree.view import contents

ROLL = "tensorflow/core/kernels/roll_op.cc"
ROLL_TEST = "tensorflow/python/ops/manip_ops_test.py"
APPEND_TO_ROLL = f"[[edit]]\nfile = '{ROLL}'\nappend = '// from the set'\n"
NO_SETS = SetsToCompile(sets=[], named=[])


def changes_in(project):
    return tree_changes.of_checkout(project.root, is_ignored=lambda _: False, reporter=Reporter())


# Which tree


def test_a_set_is_tried_by_itself_even_in_a_checkout(project, monkeypatch):
    monkeypatch.chdir(project.root)
    named = SetChoice(words=("user_ops",))
    from_environment = TreeChoice(tree=project.root)

    assert not try_tree.is_on_tree(named, from_environment, tree_flags=[])
    assert try_tree.is_on_tree(named, TreeChoice(), tree_flags=["--baseline"])
    assert try_tree.is_on_tree(SetChoice(), TreeChoice(), tree_flags=[])

    monkeypatch.chdir(project.write_set("here", APPEND_TO_ROLL))
    assert not try_tree.is_on_tree(SetChoice(), from_environment, tree_flags=[])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "Name a set"),
        ("user_ops --baseline", "--baseline needs a tree. Give --tree DIR or --release"),
        ("user_ops --scope own", "--scope needs a tree"),
        ("-k Roll", "-k needs a tree"),
        ("user_ops --tree tensorflow --release 2.16", "do not go together"),
        ("user_ops --rev HEAD --release 2.16", "do not go together"),
        ("user_ops --tree tensorflow --rev nowhere", "has no revision 'nowhere'"),
        ("--tree tensorflow --rev HEAD", "name a set or give --tests"),
        ("--tree tensorflow --compile-commands", "name a set"),
        ("--tree tensorflow --fuzz 1", "is for a bare patch"),
        (f"--tree tensorflow --tests {ROLL}", "is no test"),
        ("--tree tensorflow --tests ../outside_test.py", "has no file"),
        (f"--tree tensorflow --tests {ROLL_TEST}c", "did you mean 'manip_ops_test.py'"),
    ],
)
def test_a_mistake_is_refused_before_a_wheel_is_needed(project, arguments, message):
    result = project.run("try", *arguments.split(), "--python", "none", "--json", status=2)
    assert message in result.json["error"]["message"]


def test_a_checkout_with_no_change_is_not_run(project, tmp_path):
    project.write("notes.txt", "This is no part of the build.\n")
    project.write("tensorflow/core/kernels/.#roll_op.cc", "an editor's lock")
    project.write(f"{ROLL}.orig", "what `patch` leaves")

    result = project.run("try", "--tree", project.root, "--junit", tmp_path / "a.xml", status=3)
    assert "no applied set and no uncommitted edit" in result.out.splitlines()[-1]
    assert "<skipped" in (tmp_path / "a.xml").read_text()


def test_a_tree_that_git_does_not_track_is_not_one_big_edit(project, tmp_path):
    shutil.rmtree(project.root / ".git")
    git(tmp_path, "init", "-q")
    git(tmp_path, "commit", "-qm", "outer", "--allow-empty")
    assert "git does not track" in project.run("try", "--tree", project.root, status=2).err


# What has changed


def test_a_checkouts_changes_are_its_sets_and_all_its_uncommitted_edits(project):
    project.run("apply", "standard_ops")
    project.append(ROLL, "// edited\n")
    project.write("tensorflow/python/ops/untracked.py", "")
    (project.root / ROLL_TEST).unlink()

    changes = changes_in(project)
    assert {KERNEL, "tensorflow/python/ops/untracked.py"} <= changes.planned.added.keys()
    assert {ROLL, ROLL_TEST} <= {change.path for change in changes.planned.changed}


def test_the_users_own_commits_are_named_since_the_run_lacks_them(project):
    kernel = "tensorflow/core/kernels/roll_op.cc"
    assert changes_in(project).committed == []
    project.commit({kernel: "int wrong;\n", "README.md": "Prose.\n"})
    assert changes_in(project).committed == [kernel]

    project.append(kernel, "int edited;\n")  # the whole file is then swapped in
    assert changes_in(project).committed == []
    project.git("commit", "-qam", "Edit")
    project.git("update-ref", "refs/remotes/origin/main", "HEAD")
    assert changes_in(project).committed == []


def test_a_committed_set_stays_part_of_the_change_when_its_file_is_edited(project):
    stock = project.read(ROLL).encode()
    project.run("apply", "--commit", project.write_set("fix", APPEND_TO_ROLL))
    project.write(ROLL, "// edited\n" + project.read(ROLL))
    assert contents(changes_in(project).planned.base, ROLL) == stock


def test_named_sets_leave_the_checkout_alone_and_say_what_else_it_has(project):
    project.run("apply", "standard_ops")
    project.append(ROLL_TEST, "# edited\n")
    folder = project.write_set("fix", APPEND_TO_ROLL)
    sets = SetChoice(words=(str(folder),)).all_sets(Reporter())
    stamps = project.stamps()

    changes = tree_changes.of_sets_in(project.root, sets, names={}, reporter=Reporter())
    assert changes.paths == [ROLL]
    assert "standard_ops" in changes.notes[0]
    assert f"1 file, such as {ROLL_TEST}" in changes.notes[1]
    assert project.stamps() == stamps


def test_a_release_is_its_pinned_commit_whatever_its_checkout_holds(project, tmp_path, monkeypatch):
    stock = project.read(ROLL).encode()
    project.git("tag", "v2.16.1")
    pins_file = tmp_path / "pins.toml"
    pins_file.write_text(
        f'format = 1\nrepository = "{project.root.as_uri()}"\n[[release]]\ntag = "v2.16.1"\n'
    )
    monkeypatch.setenv("TFPATCH_CACHE", str(tmp_path / "cache"))
    user = project.at(tmp_path, is_tree=False)
    cached = user.run("checkout", "2.16", "--pins", pins_file).out.strip()
    user.append(f"{cached}/{ROLL}", "// edited\n")

    place = tree_choice.locate(TreeChoice(release="2.16", pins_file=pins_file), Reporter())
    with tree_changes.of_sets_at(place.origin(), [], reporter=Reporter()) as changes:
        assert contents(changes.planned.base, ROLL) == stock
    assert place.origin().pinned_version == Version("2.16.1")


# Watching


def test_what_a_watch_compares_follows_contents_and_commits(project):
    report_file = project.root / "tensorflow/junit.xml"

    def fingerprint():
        return saves.fingerprint_of_tree(TreePlace(folder=project.root), report_file)

    clean = fingerprint()
    project.write(ROLL, project.read(ROLL))
    project.write(f"{ROLL}~", "a backup")
    report_file.write_text("<testsuites/>")
    (project.root / "bazel-out").symlink_to(project.root.parent)
    assert fingerprint() == clean

    project.append(ROLL, "// 1\n")
    edited = fingerprint()
    project.replace(ROLL, "// 1", "// 2")
    assert fingerprint() not in (clean, edited)

    project.git("commit", "-qam", "mine")
    assert fingerprint() != clean


@pytest.mark.parametrize("has_git", [True, False])
def test_a_save_during_a_run_is_not_missed(project, has_git):
    if not has_git:
        shutil.rmtree(project.root / ".git")
    place = TreePlace(folder=project.root)
    versions = saves.versions_on_tree(SetChoice(), NO_SETS, place, report_file=None)
    next(versions)
    project.append(ROLL, "// edited\n")
    assert next(versions) == NO_SETS


# Which wheel


@pytest.mark.parametrize(
    ("release", "nearest"),
    [
        ("2.16.0", "2.16.1"),
        ("2.9.7", "2.9.3"),
        ("2.23.0", "2.21.0"),
        ("3.0.0", "2.21.0"),
        ("2.12.0", "2.15.1"),
        ("1.13.0", "1.15.5"),
    ],
)
def test_a_release_with_no_wheel_takes_the_nearest(release, nearest):
    pinned = [Version(text) for text in ("1.15.5", "2.9.3", "2.15.1", "2.16.1", "2.21.0")]
    assert str(nearest_wheel.by_nearness(Version(release), pinned)[0]) == nearest
