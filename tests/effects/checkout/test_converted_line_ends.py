"""Line ends that git has converted are nobody's edit."""

import pytest
from git_moves import (
    NEW,
    add_numbered_files,
    apply_fix_with_new_file,
    set_status,
    with_lines,
    write_fix,
)

from scenario import NOTES, numbered


@pytest.fixture
def project(project):
    return add_numbered_files(project)


@pytest.mark.parametrize("is_committed", [False, True])
def test_a_new_file_that_git_converted_to_crlf_is_not_edited(project, is_committed):
    project.git("config", "core.autocrlf", "true")
    folder = apply_fix_with_new_file(project)
    if is_committed:
        project.commit({})
        (project.root / NEW).unlink()
        project.git("checkout", "-q", "--", NEW)
    else:
        project.git("stash", "-uq")
        project.git("stash", "pop", "-q")
    assert project.read(NEW) == "one\r\ntwo\r\n"
    status = set_status(project)
    assert status["state"] == "applied"
    assert status["upstream_files"] == []
    project.append(NEW, "three\r\n")
    project.run("capture")
    assert project.at(folder).read(f"files/{NEW}") == "one\ntwo\nthree\n"
    project.run("revert")
    assert not (project.root / NEW).exists()


def test_a_conversion_that_git_would_record_is_an_edit(project):
    apply_fix_with_new_file(project)
    project.write(NEW, "one\r\ntwo\r\n")
    assert set_status(project)["modified_files"] == [NEW]


def test_an_export_from_a_crlf_checkout_fits_the_repository(project):
    folder = write_fix(project, n5="five")
    project.git("config", "core.autocrlf", "true")
    (project.root / NOTES).unlink()
    project.git("checkout", "-q", "--", NOTES)
    project.run("apply", folder)
    assert "five\r\n" in project.read(NOTES)
    assert project.run("diff").out == project.run("diff", folder, "--rev", "HEAD").out
    mails = project.run("export", "--format", "mail").raw
    project.run("revert")
    project.git("am", "--keep-cr", stdin=mails)
    assert project.git("show", f"HEAD:{NOTES}") == with_lines(numbered(40), n5="five")
