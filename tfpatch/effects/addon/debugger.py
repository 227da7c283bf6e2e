"""Running a test that crashed once more, under gdb, and leaving the user at their own frame."""

import json
import shutil
import signal
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from tfpatch.effects.addon.library import Build
from tfpatch.effects.addon.settings import Settings
from tfpatch.effects.addon.worker import Ending
from tfpatch.effects.results.report import RunReport
from tfpatch.effects.wheel.probe import INSIDE, Wheel
from tfpatch.ground.system import cache, machine
from tfpatch.ground.system.errors import EnvironmentFault
from tfpatch.ground.system.say import Say

NOTHING_CRASHED = "nothing crashed, so gdb was not started"

# gdb's own Python runs this once the program has stopped.
_SELECT_OWN_FRAME = """\
frame = gdb.newest_frame() if gdb.selected_thread() else None
while frame:
    source = frame.find_sal().symtab
    if source and source.filename in {own_files!r}:
        frame.select()
        gdb.execute("frame")
        break
    frame = frame.older()
"""


def find() -> str:
    """Return the path of gdb."""
    program = shutil.which("gdb")
    if not program:
        raise EnvironmentFault("gdb was not found", hint="Install it, and put it on PATH.")
    return program


def has_crashed(ending: Ending) -> bool:
    """Whether a signal ended a job, other than that of its timeout."""
    return ending.status < 0 and -ending.status != signal.SIGALRM


def stop_at_first_crash(
    request: dict[str, Any],
    endings: Sequence[Ending],
    *,
    build: Build,
    wheel: Wheel,
    settings: Settings,
    report: RunReport,
    say: Say,
    worker_arguments: Sequence[str] = (),
    worker_variables: Mapping[str, str] | None = None,
) -> None:
    """Give the terminal to gdb, for the first job of the worker's request that crashed."""
    crashed = []
    for job, ending in zip(request["jobs"], endings, strict=True):
        if has_crashed(ending):
            crashed.append(job)
    if not crashed:
        report.notes.append(NOTHING_CRASHED)
        return

    request_file = build.place / "logs" / "gdb.json"
    request_file.write_text(json.dumps({**request, "jobs": crashed[:1]}))
    script = build.place / "logs" / "select_frame.py"
    own_files = [build.description.shown(path) for path in build.description.files]
    script.write_text(_SELECT_OWN_FRAME.format(own_files=own_files), encoding="utf-8")

    # `env` keeps a sanitizer's runtime out of gdb itself.
    variables = {**(worker_variables or {}), **settings.variables}
    variables["TFPATCH_ONE_JOB"] = str(request_file)
    program = ["env", *(f"{name}={value}" for name, value in variables.items())]
    program += [wheel.python, str(INSIDE / "serve.py"), *worker_arguments]
    command = [find(), "-quiet", "-ex", "set print thread-events off"]
    command += [f"--directory={_folder_with_sources(build)}"]
    command += ["-ex", "run", "-ex", f"source {script}", "--args", *program]

    say(f"running {crashed[0]['test'] or 'the loading of the ops'} again, under gdb")
    # Ctrl-C is gdb's now. Unlike SIG_IGN, a handler is not passed on to it.
    earlier_handler = signal.signal(signal.SIGINT, lambda *_: None)
    try:
        subprocess.run(command, env={"TF_CPP_MIN_LOG_LEVEL": "1", **machine.environment()})
    finally:
        signal.signal(signal.SIGINT, earlier_handler)


def _folder_with_sources(build: Build) -> Path:
    """Write the files for gdb to list. In the stage, a #line has moved each of their lines."""
    folder = build.place / "logs" / "sources"
    folder.mkdir(exist_ok=True)
    cache.mirror(folder, {path: file.data for path, file in build.description.files.items()})
    return folder
