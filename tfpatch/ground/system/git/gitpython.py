"""GitPython's commands, made to behave like those of `process`.

Import this module only on first use: GitPython takes 0.1 s to load, and fails to without a git.

GitPython's `Repo` and its objects are not used. They refuse SHA-256 ids, fail on v4, sparse and
split indexes, and follow GIT_COMMON_DIR and GIT_OBJECT_DIRECTORY to other repositories.
"""

import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tfpatch.ground.system import progress
from tfpatch.ground.system.git import process
from tfpatch.ground.system.machine import GIT_REDIRECTIONS

try:
    from git import Git, RemoteProgress
except ImportError as error:
    raise process.GitMissing() from error


class Commands(Git):
    """git's commands in one folder, as methods: `commands.merge_base(one, other)`.

    A command returns its output as text, or raises `GitFailed`.
    """

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self._folder = folder

    def execute(self, command: Sequence[str], **options: Any) -> Any:  # type: ignore[override]
        program, *arguments = command
        whole_command = [program, *process.global_options(self._folder), *arguments]
        if not shutil.which(program):  # GitPython looks for it only when it is imported
            raise process.GitMissing()
        # GitPython can only add to the environment, so env(1) takes variables out of it.
        for name in GIT_REDIRECTIONS:
            if name in os.environ:
                whole_command = ["env", "-u", name, *whole_command]

        execute: Any = super().execute
        if options.get("as_process"):
            return execute(whole_command, **options)
        status, output, stderr = execute(
            whole_command,
            with_extended_output=True,
            with_exceptions=False,
            stdout_as_string=False,
            **options,
        )
        if status:
            raise process.failure(self._folder, arguments, status=status, stderr=stderr)
        return os.fsdecode(output)


class Meters(RemoteProgress):
    """Shows git's meters as the detail of a step, and keeps its other messages in order."""

    # GitPython does not know the meters of a checkout, nor those round a fetch's own.
    _OTHER_METER = re.compile(r": +\d+%|objects: \d+|Total \d+")

    def __init__(self, step: progress.Step) -> None:
        super().__init__()
        self.messages: list[str] = []
        self._step = step
        self._is_meter = False
        self._parse = self.new_message_handler()

    def read(self, line: str) -> None:
        """Take one line of git's stderr."""
        self._is_meter = False
        self._parse(line)  # calls `update` or `line_dropped`, but neither for an error
        if self._is_meter:
            self._step.detail = line
        elif line:
            self.messages.append(line)

    def update(self, *counts: Any, **named_counts: Any) -> None:
        self._is_meter = True

    def line_dropped(self, line: str) -> None:
        self._is_meter = bool(self._OTHER_METER.search(line))
