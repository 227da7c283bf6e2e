"""One build or test of a checkout's applied sets, prebuilt or in full."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from tfpatch import cache
from tfpatch.bazel import remote, tool
from tfpatch.bazel.prebuilt import prepared as ready
from tfpatch.bazel.remote import Remote
from tfpatch.results.report import Report

# Reading a tree's rules takes longer to import than Bazel takes to find that nothing has changed.
if TYPE_CHECKING:
    from tfpatch.bazel.affected import Affected


@dataclass(frozen=True)
class Job:
    command: str  # build or test
    prebuilt: bool
    bazel: str | None = None
    bazel_version: str | None = None
    python: str | None = None
    wheel: str | None = None
    scope: str = "own"
    configure: bool = False
    pip_package: bool = False
    keep_server: bool = True
    remote: Remote = field(default_factory=Remote)
    arguments: tuple[str, ...] = ()


def run(job: Job, root: Path, read: Callable[[], "Affected"], say: cache.Say) -> Report:
    """`read` is not called for a prebuilt run if nothing has changed since the last."""
    return (_prebuilt if job.prebuilt else _in_full)(job, root, read, say)


def _in_full(job: Job, root: Path, read: Callable[[], "Affected"], say: cache.Say) -> Report:
    from tfpatch.bazel import full

    settings, arguments = remote.with_arguments(job.remote, job.arguments)
    affected, bazel = read(), tool.find(job.bazel, root, job.bazel_version)
    full.check_version(affected, bazel, say)
    if job.configure:
        full.configure(root, bazel, job.python)
    try:
        return full.run(affected, bazel, job.command, job.scope, arguments, settings, job.pip_package)
    finally:
        if not job.keep_server:
            bazel.capture("shutdown")


def _prebuilt(job: Job, root: Path, read: Callable[[], "Affected"], say: cache.Say) -> Report:
    settings, arguments = remote.with_arguments(job.remote, job.arguments)
    key = cache.key(job.bazel, job.python, job.wheel, os.getcwd(), os.environ.get("PATH"))
    with cache.reserved(say, "prebuilt", cache.key(root)) as place:
        prepared = ready.recall(place, key)
        started = 0 if prepared else ready.forget(place)
        affected = None if prepared else read()
        bazel = tool.find(job.bazel, root)
        try:
            if affected:
                prepared, paths = _prepare(job, affected, bazel, place, say)
                ready.remember(place, key, prepared, paths, started)
            assert prepared
            return ready.build(prepared, ready.bazel_in(place, bazel), job.command, arguments, settings)
        finally:
            if not job.keep_server and (place / "output").exists():
                ready.bazel_in(place, bazel).capture("shutdown")


def _prepare(
    job: Job, affected: "Affected", bazel: tool.Bazel, place: Path, say: cache.Say
) -> tuple[ready.Prepared, list[str]]:
    from tfpatch.bazel.prebuilt.prepare import prepare
    from tfpatch.layout import versions
    from tfpatch.wheel import install, probe

    release = install.parse_release(job.wheel) if job.wheel else versions.release(affected.tree)
    wheel = probe.probe(job.python or str(install.python_with(release, say)))
    prepared, paths = prepare(affected, bazel, wheel, place, say)
    return prepared, [*paths, *affected.consulted, wheel.package, str(bazel.program), __file__]
