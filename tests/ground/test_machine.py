"""Other systems, awkward streams, and the user's own files in the places where tfpatch writes."""

import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

from tfpatch.ground.system import cache


@pytest.mark.parametrize(
    "arguments",
    [
        ["bazel-test", "--prebuilt"],
        ["matrix", "user_ops", "--depth", "try"],
        ["try", "user_ops", "--wheel", "2.16"],
    ],
)
def test_macos_is_refused_before_anything_is_installed(project, monkeypatch, tmp_path, arguments):
    project.run("apply", "user_ops")
    monkeypatch.setenv("TFPATCH_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(sys, "platform", "darwin")
    assert "works on Linux only" in project.run(*arguments, status=3).err
    assert not (tmp_path / "cache/wheels").exists()


@pytest.mark.parametrize(
    ("redirection", "status"),
    [(">&-", 0), (">&- 2>&-", 0), (">/dev/full", 3), (">/dev/full 2>/dev/full", 3)],
)
@pytest.mark.parametrize("verb", ["list", "list --json", "--help"])
def test_a_closed_or_full_stream_gives_no_traceback(verb, redirection, status):
    done = subprocess.run(
        ["sh", "-c", f'"$0" -m tfpatch {verb} {redirection}', sys.executable], capture_output=True
    )
    assert done.returncode == status
    assert done.stderr in (b"", b"error: No space left on device\n")


def test_clearing_the_cache_spares_what_tfpatch_did_not_make(project, monkeypatch, tmp_path):
    monkeypatch.setenv("TFPATCH_CACHE", str(tmp_path / "scratch"))
    scratch = project.at(tmp_path / "scratch")
    own = ["wheels/my_build.whl", "programs/editor/notes.txt", "demo/tensorflow/talk.md"]
    for path in own:
        scratch.write(path, "mine")
    (cache.folder("wheels", "2.16.1") / "half-installed").write_text("ours")
    (cache.folder("objects", cache.key("kernel")) / "object.o").write_text("ours")
    result = project.run("cache", "--clear", "--json")
    left = [
        str(path.relative_to(scratch.root)) for path in scratch.root.rglob("*") if path.is_file()
    ]
    assert sorted(left) == sorted(own)
    assert sum(result.json["bytes"].values()) == 2 * len("ours")
    assert "my_build.whl" in result.err


def test_a_report_is_written_through_a_link_and_into_a_pipe(project, tmp_path):
    link, pipe = tmp_path / "link.xml", tmp_path / "pipe"
    link.symlink_to("real.xml")
    (tmp_path / "real.xml").write_text("stale")
    os.mkfifo(pipe)
    piped = []
    reader = threading.Thread(target=lambda: piped.append(pipe.read_text()), daemon=True)
    reader.start()
    project.run("matrix", "user_ops", "--rev", "HEAD", "--junit", link, "--json-file", pipe)
    assert link.is_symlink() and pipe.is_fifo()
    reader.join()
    assert "<testsuite" in (tmp_path / "real.xml").read_text()
    assert '"result": "passed"' in piped[0]


def is_running(process_id):
    status = Path(f"/proc/{process_id}/status")
    return status.exists() and "zombie" not in status.read_text()


def test_a_killed_matrix_leaves_no_worker(project, tmp_path, monkeypatch):
    """The workers stay busy, since each waits for a lock on the cache that this test holds."""
    monkeypatch.setenv("TFPATCH_CACHE", str(tmp_path / "cache"))
    command = [sys.executable, "-m", "tfpatch", "matrix", "user_ops", "--rev", "a", "--rev", "b"]
    command += ["--repository", project.root.as_uri()]
    with (
        cache.reserved(print, "releases", "objects"),
        subprocess.Popen(command, stderr=subprocess.PIPE) as parent,
    ):
        assert any(b"waiting for another tfpatch" in line for line in parent.stderr)
        workers = Path(f"/proc/{parent.pid}/task/{parent.pid}/children").read_text().split()
        parent.send_signal(signal.SIGKILL)
        for _ in range(300):
            if not any(map(is_running, workers)):
                break
            time.sleep(0.1)
        assert workers
        assert not any(map(is_running, workers))
