"""Results do not depend on the user's git, locale, umask or paths."""

import os
import stat
import subprocess
import sys

import pytest

from scenario import KERNELS_BUILD, NOTES, numbered

ODD_GIT_CONFIG = {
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


def as_variables(git_config):
    """Return the environment variables that give git these settings."""
    variables = {"GIT_CONFIG_COUNT": str(len(git_config))}
    for number, (key, value) in enumerate(git_config.items()):
        variables[f"GIT_CONFIG_KEY_{number}"] = key
        variables[f"GIT_CONFIG_VALUE_{number}"] = value
    return variables


ENVIRONMENTS = {
    "git-config": as_variables(ODD_GIT_CONFIG),
    "git-variables": {
        "GIT_DIR": "/nowhere",
        "GIT_WORK_TREE": "/nowhere",
        "GIT_INDEX_FILE": "/nowhere",
        "GIT_OBJECT_DIRECTORY": "/nowhere",
        "GIT_ICASE_PATHSPECS": "1",
        "GIT_NOGLOB_PATHSPECS": "1",
        "GIT_TRACE": "1",
        "GIT_DIFF_OPTS": "-u0",
        "GIT_EXTERNAL_DIFF": "false",
    },
    "ascii-locale": {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"},
    "german-git": {"LANGUAGE": "de", "LC_ALL": "C.UTF-8", "TZ": "Asia/Kathmandu"},
}
# The git command that gives a checkout each kind of index.
INDEXES = {
    "sparse": ["sparse-checkout", "set", "--sparse-index", "tensorflow", "third_party"],
    "v4": ["update-index", "--index-version", "4"],
    "split": ["update-index", "--split-index"],
}


def days_work(project, *, variables=None, tree=None):
    """Apply, commit, edit, capture, check, import and revert. Return all that came of it.

    Each command is a process of its own, since Python reads the locale when it starts.
    """
    sets_folder = project.root.with_name(f"{project.root.name} sets")
    sets_folder.mkdir()
    environment = os.environ | (variables or {})

    def run(*arguments):
        command = [sys.executable, "-m", "tfpatch", *arguments, "--tree", tree or project.root]
        done = subprocess.run(
            command, env=environment, umask=0o022, cwd=sets_folder, capture_output=True
        )
        assert done.returncode == 0, done.stderr.decode()
        return done.stdout

    results = {}
    run("apply", "standard_ops", "--commit")
    project.write("tensorflow/süß é.txt", "grüße\n")
    project.replace(NOTES, "4\n", "vier €\n")
    run("capture", "--out", "mine")
    results["diff"] = run("diff")
    results["links of the op"] = run("check", "--json", "--op", "XDoNothing").count(b"role")
    results["check prints"] = bool(run("check"))

    run("revert", "mine")
    run("apply", "./mine")
    for path, file in project.snapshot().items():
        if path.startswith("tensorflow/"):  # a sparse checkout lacks the rest
            results[path] = file

    run("import", "HEAD~..HEAD", "--out", "imported")
    (patch,) = (sets_folder / "imported").rglob("*.patch")
    results["name of the patch"] = patch.name
    results["patch after its date"] = patch.read_bytes().partition(b"Subject")[2]

    run("revert")
    results["left after revert"] = project.git("diff", "HEAD~", "--stat")
    return results


@pytest.fixture
def new_project(make_project):
    """A function that makes a checkout with one more commit, in a folder of the given name."""

    def make(name):
        project = make_project(name=name)
        project.commit({NOTES: numbered(9), "other/file": "x"})
        return project

    return make


def test_the_same_work_gives_the_same_results(new_project, tmp_path):
    usual = days_work(new_project("usual"))

    for name, variables in ENVIRONMENTS.items():
        assert days_work(new_project(name), variables=variables) == usual, name

    assert days_work(new_project("a trée, 100%")) == usual

    link = tmp_path / "link"
    link.symlink_to(tmp_path / "linked")
    assert days_work(new_project("linked"), tree=link) == usual

    for name, command in INDEXES.items():
        project = new_project(name)
        project.git(*command)
        assert days_work(project) == usual, name


def test_the_umask_changes_no_files_mode(project):
    usual_umask = os.umask(0o077)
    try:
        project.run("apply", "standard_ops")
    finally:
        os.umask(usual_umask)
    edited = project.root / KERNELS_BUILD
    added = project.root / "tensorflow/core/ops/x_do_nothing_op.cc"
    assert stat.S_IMODE(edited.stat().st_mode) == 0o666 & ~usual_umask
    assert stat.S_IMODE(added.stat().st_mode) == 0o644
