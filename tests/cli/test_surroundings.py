"""Results do not depend on the user's git, locale, umask or paths."""

import os
import subprocess
import sys

import pytest

from scenario import KERNELS_BUILD, NOTES, git, numbered

_ODD_CONFIG = {
    "core.quotePath": "true",
    "core.abbrev": "20",
    "core.pager": "false",
    "color.ui": "always",
    "diff.noprefix": "true",
    "diff.external": "false",
    "diff.renames": "copies",
    "diff.orderFile": os.devnull,
    "status.showUntrackedFiles": "no",
    "status.branch": "true",
    "status.relativePaths": "true",
    "merge.conflictStyle": "zdiff3",
    "log.showSignature": "true",
    "log.decorate": "full",
    "format.signature": "odd",
    "format.numbered": "true",
    "format.coverLetter": "true",
    "format.subjectPrefix": "ODD",
    "format.pretty": "oneline",
    "i18n.logOutputEncoding": "UTF-16",
}
SURROUNDINGS = {
    "git-config": {
        "GIT_CONFIG_COUNT": str(len(_ODD_CONFIG)),
        **{f"GIT_CONFIG_KEY_{at}": key for at, key in enumerate(_ODD_CONFIG)},
        **{f"GIT_CONFIG_VALUE_{at}": value for at, value in enumerate(_ODD_CONFIG.values())},
    },
    "git-variables": {
        **dict.fromkeys(
            ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY"], "/nowhere"
        ),
        **dict.fromkeys(["GIT_ICASE_PATHSPECS", "GIT_NOGLOB_PATHSPECS", "GIT_TRACE"], "1"),
        "GIT_DIFF_OPTS": "-u0",
        "GIT_EXTERNAL_DIFF": "false",
    },
    "ascii-locale": {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"},
    "german-git": {"LANGUAGE": "de", "LC_ALL": "C.UTF-8", "TZ": "Asia/Kathmandu"},
}


def days_work(project, environment=(), umask=0o022, root=None):
    """Apply, edit, capture, commit, import and export. Returns all that came of it."""
    sets = project.at(project.root.with_name(f"{project.root.name} sets"))
    sets.root.mkdir()

    def run(*arguments):
        command = [sys.executable, "-m", "tfpatch", *arguments, "--tree", root or project.root]
        done = subprocess.run(
            command,
            env={**os.environ, **dict(environment)},
            umask=umask,
            cwd=sets.root,
            capture_output=True,
        )
        assert done.returncode == 0, done.stderr.decode()
        return done.stdout

    run("apply", "standard_ops", "--commit")
    project.write("tensorflow/süß é.txt", "grüße\n")
    project.replace(NOTES, "4\n", "vier €\n")
    run("capture", "--out", "mine")
    found = [
        run("diff"),
        run("check", "--json", "--op", "XDoNothing").count(b"role"),
        bool(run("check")),
    ]
    run("revert", "mine")
    run("apply", "./mine")
    found.append(
        {path: file for path, file in project.snapshot().items() if path.startswith("tensorflow/")}
    )
    run("import", "HEAD~..HEAD", "--out", "imported")
    (patch,) = (sets.root / "imported").rglob("*.patch")
    run("revert")
    return (
        *found,
        patch.name,
        patch.read_bytes().partition(b"Subject")[2],
        project.git("diff", "HEAD~", "--stat"),
    )


@pytest.fixture
def make(make_project):
    def make(name):
        project = make_project(name=name)
        project.commit({NOTES: numbered(9), "other/file": "x"})
        return project

    return make


def test_the_same_work_gives_the_same_results(make, tmp_path):
    usual = days_work(make("usual"))
    for name, environment in SURROUNDINGS.items():
        assert days_work(make(name), environment) == usual, name
    assert days_work(make("a trée, 100%")) == usual
    (tmp_path / "link").symlink_to(tmp_path / "linked")
    assert days_work(make("linked"), root=tmp_path / "link") == usual
    for name, command in {
        "sparse": ["sparse-checkout", "set", "--sparse-index", "tensorflow", "third_party"],
        "v4": ["update-index", "--index-version", "4"],
    }.items():
        project = make(name)
        git(project.root, *command)
        assert days_work(project) == usual, name


def test_the_umask_changes_no_files_mode(project):
    before = os.umask(0o077)
    try:
        project.run("apply", "standard_ops")
    finally:
        os.umask(before)
    paths = (KERNELS_BUILD, "tensorflow/core/ops/x_do_nothing_op.cc")
    assert [(project.root / path).stat().st_mode & 0o777 for path in paths] == [
        0o666 & ~before,
        0o644,
    ]
