"""`check --fix` in a checkout that has applied sets."""

from scenario import CORE_BUILD, KERNEL_DEP


def test_wiring_that_was_taken_out_of_an_applied_set_is_put_back(project):
    project.run("apply", "standard_ops")
    wired = project.read(CORE_BUILD)
    project.replace(CORE_BUILD, KERNEL_DEP, "")

    report = project.run("check", "--fix", "--json").json

    assert [fix["path"] for fix in report["fixes"]] == [CORE_BUILD]
    assert report["findings"] == []
    assert project.read(CORE_BUILD) == wired


def test_a_finding_that_is_ignored_is_not_mended(project):
    project.run("apply", "standard_ops")
    project.replace(CORE_BUILD, KERNEL_DEP, "")

    project.run("check", "--fix", "--ignore", "kernel-not-linked")

    assert KERNEL_DEP not in project.read(CORE_BUILD)
