"""What a slow step shows, on a real terminal and in a pipe."""

import os
import pty
import subprocess
import sys

from tfpatch.ground.system import progress

# The step ends when the test closes its input, so nothing here depends on the machine's speed.
SLOW_STEP = """
import sys
from tfpatch.ground.system import progress

with progress.shown():
    with progress.step("quick"):
        pass
    with progress.step("polishing [bold]", total=4) as step:
        step.advance()
        step.detail = "the lens"
        sys.stdin.read()
"""
COMMAND = [sys.executable, "-c", SLOW_STEP]
SHOW_CURSOR = b"\x1b[?25h"


def test_a_pipe_gets_plain_lines_for_slow_steps_only():
    with subprocess.Popen(COMMAND, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as child:
        line = child.stderr.readline().decode()
    assert line.startswith("polishing [bold] (1 of 4, ")
    assert line.endswith(" s) the lens\n")


def test_a_library_shows_no_progress():
    assert not progress.is_shown()
    with progress.shown():
        assert progress.is_shown()
    assert not progress.is_shown()


def test_a_terminal_gets_a_bar_and_its_cursor_back():
    screen, terminal = pty.openpty()
    environment = {**os.environ, "TERM": "xterm", "COLUMNS": "100", "PYTHONIOENCODING": "utf-8"}
    shown = b""
    with subprocess.Popen(
        COMMAND, stdin=subprocess.PIPE, stderr=terminal, env=environment
    ) as child:
        os.close(terminal)
        while b"the lens" not in shown:
            shown += os.read(screen, 4096)
        child.stdin.close()
        while SHOW_CURSOR not in shown:
            shown += os.read(screen, 4096)
    os.close(screen)
    assert "━" in shown.decode(errors="replace")
    assert b"polishing [bold] (1 of 4" in shown
