"""One build or test of a checkout's applied sets, prebuilt or in full."""

from dataclasses import dataclass, field

from packaging.version import Version

from tfpatch import cache
from tfpatch.bazel import full, remote, tool
from tfpatch.bazel.affected import Affected
from tfpatch.bazel.prebuilt import run as prebuilt_run
from tfpatch.bazel.remote import Remote
from tfpatch.layout import versions
from tfpatch.results.report import Report
from tfpatch.wheel import install, probe


@dataclass(frozen=True)
class Job:
    command: str  # build or test
    prebuilt: bool
    bazel: str | None = None
    bazel_version: str | None = None
    python: str | None = None
    wheel: Version | None = None
    scope: str = "own"
    configure: bool = False
    pip_package: bool = False
    keep_server: bool = True
    remote: Remote = field(default_factory=Remote)
    arguments: tuple[str, ...] = ()


def run(job: Job, affected: Affected, say: cache.Say) -> Report:
    settings, arguments = remote.with_arguments(job.remote, job.arguments)
    bazel = tool.find(job.bazel, affected.root, job.bazel_version)
    if job.prebuilt:
        python = job.python or str(install.python_with(job.wheel or versions.release(affected.tree), say))
        return prebuilt_run.run(
            affected, bazel, probe.probe(python), job.command, arguments, settings, say, job.keep_server
        )
    full.check_version(affected, bazel, say)
    if job.configure:
        full.configure(affected.root, bazel, job.python)
    try:
        return full.run(affected, bazel, job.command, job.scope, arguments, settings, job.pip_package)
    finally:
        if not job.keep_server:
            bazel.capture("shutdown")
