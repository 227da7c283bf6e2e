"""Other systems, awkward streams, and the user's own files where tfpatch writes."""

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
    script = f'"$0" -m tfpatch {verb} {redirection}'
    done = subprocess.run(["sh", "-c", script, sys.executable], capture_output=True)
    assert done.returncode == status
    assert done.stderr in (b"", b"error: No space left on device\n")


# Every verb flushes what it prints, and a library that it calls may not. With no newline, this
# text stays in the stream's buffer until tfpatch ends.
WITH_UNFLUSHED_OUTPUT = """
import sys
from tfpatch.cli.main import main, tfpatch

@tfpatch.result_callback()
def leave_text_in_the_buffer(status):
    sys.stderr.write("pending")
    return status

main()
"""


def test_output_that_is_lost_only_at_exit_is_no_success():
    # -E keeps PYTHONUNBUFFERED from writing the text at once.
    command = [sys.executable, "-E", "-c", WITH_UNFLUSHED_OUTPUT, "list"]
    with open("/dev/full", "wb") as full_device:
        done = subprocess.run(command, stdout=subprocess.PIPE, stderr=full_device)
    assert b"user_ops" in done.stdout
    assert done.returncode == 3


def test_clearing_the_cache_spares_what_tfpatch_did_not_make(project, monkeypatch, tmp_path):
    monkeypatch.setenv("TFPATCH_CACHE", str(tmp_path / "scratch"))
    scratch = project.at(tmp_path / "scratch")
    users_files = ["wheels/my_build.whl", "programs/editor/notes.txt", "demo/tensorflow/talk.md"]
    for path in users_files:
        scratch.write(path, "mine")
    (cache.folder("wheels", "2.16.1") / "half-installed").write_text("ours")
    (cache.folder("objects", cache.key("kernel")) / "object.o").write_text("ours")

    result = project.run("cache", "--clear", "--json")

    files_left = set(filter(Path.is_file, scratch.root.rglob("*")))
    assert files_left == {scratch.root / path for path in users_files}
    assert sum(result.json["bytes"].values()) == 2 * len("ours")
    assert "my_build.whl" in result.err


def test_a_mirror_touches_only_what_differs(tmp_path):
    cache.mirror(tmp_path, {"same": b"1", "edited": b"1", "gone": b"1", "folder/file": b"1"})
    untouched = (tmp_path / "same").stat()

    cache.mirror(tmp_path, {"same": b"1", "edited": b"2", "folder": Path("same")})

    assert sorted(os.listdir(tmp_path)) == ["edited", "folder", "same"]
    assert (tmp_path / "same").stat().st_ctime_ns == untouched.st_ctime_ns
    assert (tmp_path / "edited").read_bytes() == b"2"
    assert (tmp_path / "folder").readlink() == Path("same")


def test_a_report_is_written_through_a_link_and_into_a_pipe(project, tmp_path):
    link = tmp_path / "link.xml"
    link.symlink_to("real.xml")
    (tmp_path / "real.xml").write_text("stale")
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    piped = []
    reader = threading.Thread(target=lambda: piped.append(pipe.read_text()), daemon=True)
    reader.start()

    project.run("matrix", "user_ops", "--rev", "HEAD", "--junit", link, "--json-file", pipe)

    assert link.is_symlink()
    assert pipe.is_fifo()
    reader.join()
    assert "<testsuite" in (tmp_path / "real.xml").read_text()
    assert '"result": "passed"' in piped[0]


def is_running(process_id):
    """Return whether a process exists and has not ended."""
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
        for _ in range(300):  # a worker looks for its parent five times a second
            if not any(map(is_running, workers)):
                break
            time.sleep(0.1)
        assert workers
        assert not any(map(is_running, workers))
