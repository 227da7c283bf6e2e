"""The slow commands, which talk to another repository or write a whole tree.

These functions load GitPython.
"""

import io
from pathlib import Path

from tfpatch.ground.system import progress
from tfpatch.ground.system.git.history import commands_in
from tfpatch.ground.system.git.process import GitFailed


def with_progress(folder: Path, command: str, *arguments: str) -> None:
    """Run a command that was given `--progress`, such as a fetch, and show its meters.

    Its other messages are the problems of the `GitFailed` that a failure raises. That error does
    not quote the arguments, since an address among them can hold a login.
    """
    from tfpatch.ground.system.git.gitpython import Meters  # slow to import

    commands = commands_in(folder)
    with progress.step(f"running `git {command}`") as step:
        meters = Meters(step)
        running = commands.execute(["git", command, *arguments], as_process=True, with_stdout=False)
        with running.proc as child:
            try:
                # Text mode also ends a line at the CR with which git redraws a meter.
                for line in io.TextIOWrapper(child.stderr, encoding="utf-8", errors="replace"):
                    meters.read(line.strip())
                child.wait()
            finally:
                child.terminate()  # after an interrupt
    if child.returncode:
        raise GitFailed(
            f"`git {command}` failed with status {child.returncode} in {folder}",
            problems=meters.messages,
        )


def remote_tags(folder: Path, repository: str) -> dict[str, str]:
    """Ask another repository for its tags, and return the id of each one's commit."""
    listing = str(commands_in(folder).ls_remote("--", repository, tags=True))
    commit_ids = {}
    for row in listing.splitlines():
        object_id, reference = row.split("\t")
        # An annotated tag has two rows. The second, "NAME^{}", has its commit.
        tag = reference.removeprefix("refs/tags/").removesuffix("^{}")
        commit_ids[tag] = object_id
    return commit_ids
