"""Skips a case that starts the wheel's Python again, since that process would lack the swap.

Such a case would test the stock code, and could pass for a wrong change or fail for a right one. A
plain fork keeps the swap. A Python that a shell or another program starts goes unnoticed.
"""

from __future__ import annotations

import multiprocessing.util
import os
import shutil
import subprocess
import sys
import unittest
from typing import Any

import case_report  # type: ignore[import-not-found,unused-ignore]

_REASON = "it starts another Python, which would run the wheel's code without the change"


def skip_cases_that_start_one() -> None:
    """Watch the two ways in which the standard library starts a program."""
    start_process = subprocess.Popen.__init__
    spawn = multiprocessing.util.spawnv_passfds

    def checked_start(process: Any, args: Any, *rest: Any, **options: Any) -> None:
        program = args[0] if isinstance(args, (list, tuple)) and args else args
        _skip_if_this_python(options.get("executable") or program)
        start_process(process, args, *rest, **options)

    def checked_spawn(path: Any, args: Any, passfds: Any) -> Any:
        _skip_if_this_python(path)
        return spawn(path, args, passfds)

    subprocess.Popen.__init__ = checked_start  # type: ignore[method-assign,assignment]
    multiprocessing.util.spawnv_passfds = checked_spawn


def _skip_if_this_python(program: Any) -> None:
    # While the test is being imported there is nothing to skip.
    if not case_report.is_running() or not isinstance(program, (str, bytes, os.PathLike)):
        return
    path = shutil.which(os.fsdecode(program))
    if path and os.path.samefile(path, sys.executable):
        raise unittest.SkipTest(_REASON)
