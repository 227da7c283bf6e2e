"""Work on a checkout is remembered only while all that it read, and the applied sets, hold."""

import pytest

from scenario import CORE_BUILD, KERNEL_DEP, KERNELS_BUILD, NOTES
from tfpatch.actions import build_gate
from tfpatch.actions.reporter import Reporter
from tfpatch.effects.checkout import access, tree_record
from tfpatch.ground.system import cache
from tfpatch.ground.system.errors import Refused
from tfpatch.ground.system.say import say_nothing

ABSENT = "tensorflow/core/absent.txt"
LISTED = "tensorflow/core/ops"


@pytest.fixture
def project(project, tmp_path, monkeypatch):
    """A tree with a set applied, and a cache of its own."""
    monkeypatch.setenv("TFPATCH_CACHE", str(tmp_path / "cache"))
    project.commit({NOTES: "one\n"})
    project.run("apply", "standard_ops")
    return project


def read_some(disk):
    disk.read(NOTES)
    disk.read(ABSENT)
    disk.entries(LISTED)


def work_runs(project, *, before=None, **options):
    """Ask for the result of some work on the tree, and tell whether the work had to run."""
    runs = []
    with access.opened(project.root, say_nothing) as checkout:

        def work():
            runs.append(True)
            read_some(checkout.disk)
            return "result"

        if before:
            before(checkout.disk)
        path = project.root.parent / "record.json"
        assert tree_record.result_of(work, checkout=checkout, path=path, **options) == "result"
    return bool(runs)


def test_work_is_not_repeated_for_a_file_that_it_did_not_read(project):
    assert work_runs(project)
    project.write("tensorflow/python/unread.txt", "new\n")
    assert not work_runs(project)


@pytest.mark.parametrize("path", [NOTES, ABSENT, f"{LISTED}/new.cc"])
def test_work_is_repeated_when_what_it_read_changes(project, path):
    assert work_runs(project)
    project.write(path, "two\n")
    assert work_runs(project)
    assert not work_runs(project)


def test_work_is_repeated_when_only_a_manifest_changes(project):
    project.run("apply", project.write_set("s", files={"tensorflow/s.txt": "s\n"}))
    assert work_runs(project)
    project.run("apply", project.write_set("s", files={"tensorflow/s.txt": "s\n"}, version="2"))
    assert work_runs(project)


def test_work_is_repeated_for_another_key(project):
    assert work_runs(project, key="2.16.1")
    assert work_runs(project, key="2.17.0")


def test_nothing_is_kept_if_the_caller_doubts_its_key(project):
    assert work_runs(project, may_save=lambda: False)
    assert work_runs(project)


@pytest.mark.parametrize("path", [NOTES, f"{LISTED}/new.cc"])
def test_nothing_is_kept_of_what_changed_between_its_reading_and_the_work(project, path):
    def read_then_edit(disk):
        read_some(disk)
        project.write(path, "two\n")

    assert work_runs(project, before=read_then_edit)
    assert work_runs(project)


def pass_the_gate(project):
    """Run the check before Bazel, and return its warnings."""
    warnings = []
    with access.opened(project.root, say_nothing) as checkout:
        build_gate.before_building(checkout, reporter=Reporter.around(warnings.append))
    return warnings


def test_a_check_that_passed_does_not_hide_a_later_mistake(project):
    assert pass_the_gate(project) == []
    assert list(cache.folder("checks").iterdir())
    project.replace(CORE_BUILD, KERNEL_DEP, "")
    for _ in ("found", "remembered"):
        with pytest.raises(Refused, match="the check found 1 error") as refusal:
            pass_the_gate(project)
        assert "kernel-not-linked" in str(refusal.value.problems[0])


def test_a_remembered_check_repeats_its_warnings(project):
    old = 'x_do_nothing_op",\n    deps = ["'
    project.replace(KERNELS_BUILD, old, f"{old}@nowhere")
    warnings = pass_the_gate(project)
    assert warnings
    assert pass_the_gate(project) == warnings
