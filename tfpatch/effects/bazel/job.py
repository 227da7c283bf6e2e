"""The entry points of this package: build, test or list what the applied sets affect."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from tfpatch.effects.bazel import configure, confirming, full, remote, runner, targets, tool
from tfpatch.effects.bazel.affected import Affected
from tfpatch.effects.bazel.applied_changes import AppliedChanges
from tfpatch.effects.bazel.options import BuildOptions, RemoteOptions, Scope
from tfpatch.effects.bazel.prebuilt import prepared as ready
from tfpatch.effects.bazel.remote import Remote
from tfpatch.effects.bazel.targets import Target
from tfpatch.effects.results.report import Command, Report, RunReport
from tfpatch.ground.system import cache, machine


def build_or_test(
    command: Command, changes: AppliedChanges, options: BuildOptions, *, say: cache.Say
) -> RunReport:
    """Build or test what the applied sets affect, in full or against the wheel."""
    return run(Job(command, **vars(options)), changes.root, lambda: changes, say)


@dataclass(frozen=True, kw_only=True)
class TargetList:
    """The targets of a scope, and what they leave out."""

    scope: Scope
    targets: list[Target]  # in the order of their labels
    left_out: dict[str, str]  # the labels that were passed over, each with the reason
    unbuilt_files: list[str]  # changed files that none of the targets builds
    doubts: list[str]  # where the BUILD files' answer stands although Bazel's could differ


def list_targets(
    changes: AppliedChanges,
    scope: Scope,
    *,
    ask_bazel: bool = False,
    bazel: str | None = None,
    arguments: tuple[str, ...] = (),
) -> TargetList:
    """List the targets that the applied sets affect, as the BUILD files tell.

    With `ask_bazel`, Bazel corrects that answer: `bazel` names the program, and `arguments` are
    those that a build would get.
    """
    selection = targets.choose(changes, scope)
    doubts = []
    if ask_bazel:
        program = full.find_bazel(changes, bazel)
        settings, rest = remote.with_arguments(RemoteOptions(), arguments)
        with runner.opened(program, Command.TEST, settings, rest) as opened:
            confirmed = confirming.confirm(changes, selection, scope, opened)
        selection = confirmed.selection
        doubts = confirmed.doubts
    elif scope is Scope.ALL:
        targets.add_reverse_deps(changes, selection)
        doubts.append(
            "read from BUILD files, so the deps that macros add are missing; --query asks Bazel"
        )
    return TargetList(
        scope=scope,
        targets=selection.in_order(),
        left_out={str(label): reason for label, reason in selection.left_out.items()},
        unbuilt_files=selection.unbuilt_files(changes, scope),
        doubts=doubts,
    )


# TRANSITION: use BuildOptions and build_or_test in place of Job and run
@dataclass(frozen=True)
class Job:
    command: str  # build or test
    prebuilt: bool
    bazel: str | None = None
    bazel_version: str | None = None  # for bazelisk to run in a full build
    python: str | None = None
    python_version: str | None = None  # to configure for, where no `python` is given
    wheel: str | None = None
    scope: str = "own"
    configure: bool = False
    pip_package: bool = False
    keep_server: bool = True
    remote: Remote = field(default_factory=Remote)
    arguments: tuple[str, ...] = ()


def run(job: Job, root: Path, read: Callable[[], "Affected"], say: cache.Say) -> Report:
    """Carry out the job. A prebuilt run does not call `read` if nothing changed since the last."""
    if job.prebuilt:
        return _prebuilt(job, root, read, say)
    return _in_full(job, read(), say)


def _in_full(job: Job, affected: "Affected", say: cache.Say) -> Report:
    settings, arguments = remote.with_arguments(job.remote, job.arguments)
    bazel = full.find_bazel(affected, job.bazel, job.bazel_version)
    bazel_version = full.check_version(affected, bazel, say)
    try:
        if job.configure:
            configure.run(
                affected.tree, bazel, python=job.python, python_version=job.python_version, say=say
            )
        configure.require_configured(affected.root)
        with runner.opened(bazel, job.command, settings, arguments) as opened:
            return full.run(
                affected,
                opened,
                command=job.command,
                scope=Scope(job.scope),
                bazel_version=bazel_version,
                pip_package=job.pip_package,
                say=say,
            )
    finally:
        if not job.keep_server:
            bazel.capture("shutdown")


def _prebuilt(job: Job, root: Path, read: Callable[[], "Affected"], say: cache.Say) -> Report:
    machine.require_linux("--prebuilt")
    settings, arguments = remote.with_arguments(job.remote, job.arguments)
    key = cache.key(
        job.bazel,
        job.python,
        job.wheel,
        os.getcwd(),
        os.environ.get("PATH"),
        os.environ.get(tool.BAZELISK_VERSION),
    )
    with cache.reserved(say, "prebuilt", cache.key(root)) as place:
        prepared = ready.recall(place, key)
        started = 0 if prepared else ready.forget(place)
        affected = None if prepared else read()
        bazel = ready.bazel_in(place, ready.find_bazel(job.bazel, root))
        try:
            if affected:
                prepared, paths = _prepare(job, affected, bazel, place, say)
                ready.remember(place, key, prepared, paths, started)
            assert prepared
            return ready.build(prepared, bazel, job.command, arguments, settings)
        finally:
            if not job.keep_server and (place / "output").exists():
                bazel.capture("shutdown")


def _prepare(
    job: Job, affected: "Affected", bazel: tool.Bazel, place: Path, say: cache.Say
) -> tuple[ready.Prepared, list[str]]:
    """Get the workspace ready. Also return the paths on which that depends."""
    from tfpatch.effects.bazel.prebuilt import workspace
    from tfpatch.effects.bazel.prebuilt.prepare import prepare
    from tfpatch.effects.wheel import install, probe
    from tfpatch.model.layout import versions

    # A Bazel that will not do is refused before 1.5 GB is installed.
    bazel_version = workspace.usable_version(bazel.within(affected.root))
    release = install.parse_release(job.wheel) if job.wheel else versions.release(affected.tree)
    wheel = probe.probe(job.python or str(install.python_with(release, say)))
    prepared, paths = prepare(affected, bazel, bazel_version, wheel, place, say)
    more_paths = [wheel.package, str(bazel.program), str(affected.root / ".bazelversion"), __file__]
    return prepared, [*paths, *affected.consulted, *more_paths]
