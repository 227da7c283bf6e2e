"""`try --watch` answers each save once, and nothing else."""

import contextlib
import json
import os
import select
import subprocess
import sys

import pytest
from try_runs import OLD, USER_OP, USER_TEST

pytestmark = pytest.mark.wheel


@contextlib.contextmanager
def watching(patch_set, *arguments, stderr=None):
    """Run `try --watch` in a set's folder while the block runs."""
    command = [sys.executable, "-m", "tfpatch", "try", "--wheel", OLD, "--watch", "--json"]
    with subprocess.Popen(
        [*command, *arguments], cwd=patch_set.root, stdout=subprocess.PIPE, stderr=stderr
    ) as watcher:
        try:
            yield watcher
        finally:
            watcher.terminate()


def next_answer(watcher):
    return json.loads(watcher.stdout.readline())


def save(patch_set, path, text):
    """Save as an editor does, so that the watcher never sees half a file."""
    patch_set.write(".next", text)
    (patch_set.root / ".next").rename(patch_set.root / path)


def test_watch_answers_each_save_and_outlives_mistakes(user_ops):
    with watching(user_ops, "--compile-commands") as watcher:

        def answer_to_edit(path, old, new):
            save(user_ops, path, user_ops.read(path).replace(old, new))
            return next_answer(watcher)

        assert next_answer(watcher)["result"] == "passed"
        assert answer_to_edit("wrapper.py", "(x, name=name)", "(x) + 1")["result"] == "failed"
        error = answer_to_edit("patchset.toml", "format =", "format")["error"]
        assert "not valid TOML" in error["message"]
        assert answer_to_edit("patchset.toml", "format", "format =")["result"] == "failed"
        assert answer_to_edit("wrapper.py", "(x) + 1", "(x)")["result"] == "passed"
    assert watcher.returncode == 130

    # The command for editors must find every header.
    (entry,) = json.loads(user_ops.read("compile_commands.json"))
    assert entry["file"] == f"{user_ops.root}/files/{USER_OP}"
    preprocess = [*entry["arguments"], "-E", "-o", os.devnull]
    subprocess.run(preprocess, cwd=entry["directory"], check=True)


def test_watch_ignores_its_own_reports(user_ops):
    with (
        open(user_ops.root / "files/log.txt", "w") as log,
        watching(user_ops, "--junit", "files/junit.xml", stderr=log) as watcher,
    ):
        assert next_answer(watcher)["result"] == "passed"
        user_ops.write("copy of stdout.txt", "passed")
        # A run that the reports had started would answer in this time.
        answering, _, _ = select.select([watcher.stdout], [], [], 3)
        assert not answering

        save(user_ops, f"files/{USER_TEST}", "raise SystemExit(1)\n")
        assert next_answer(watcher)["result"] == "failed"
