"""The entry points of this package: build, test or list what the applied sets affect."""

from collections.abc import Sequence
from dataclasses import dataclass

from tfpatch.effects.bazel import confirming, full, remote, runner, targets, tree_bazel
from tfpatch.effects.bazel.applied_changes import AppliedChanges
from tfpatch.effects.bazel.options import BuildOptions, RemoteOptions, Scope
from tfpatch.effects.bazel.prebuilt import run as prebuilt
from tfpatch.effects.bazel.selection import Target
from tfpatch.effects.results.report import Command, RunReport
from tfpatch.ground.system.errors import BadInput
from tfpatch.ground.system.say import Say, say_nothing


def build_or_test(
    command: Command, changes: AppliedChanges, options: BuildOptions, *, say: Say
) -> RunReport:
    """Build or test what the applied sets affect, in full or against the wheel.

    A target that fails is a result in the report. An error is raised only where Bazel could not
    get to the targets at all.
    """
    if not changes.is_tensorflow:
        _refuse_options_for_tensorflow(options)
    if not options.prebuilt:
        return full.run(command, changes, options, say=say)
    return prebuilt.run(
        changes,
        command=command,
        bazel=options.bazel,
        python=options.python,
        wheel=options.wheel,
        remote=options.remote,
        arguments=options.arguments,
        keep_server=options.keep_server,
        say=say,
    )


def _refuse_options_for_tensorflow(options: BuildOptions) -> None:
    is_given_by_flag = {
        "--prebuilt": options.prebuilt,
        "--configure": options.configure,
        "--pip-package": options.pip_package,
    }
    for flag, is_given in is_given_by_flag.items():
        if is_given:
            raise BadInput(f"{flag} is for TensorFlow, and this tree is another project's")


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
    arguments: Sequence[str] = (),
) -> TargetList:
    """List the targets that the applied sets affect, as the BUILD files tell.

    With `ask_bazel`, Bazel corrects that answer: `bazel` names the program, and `arguments` are
    those that a build would get.
    """
    selection = targets.choose(changes, scope)
    doubts: list[str] = []
    if ask_bazel:
        program = tree_bazel.find(changes.tree, changes.root, program=bazel)
        remote_options, arguments = remote.with_arguments(RemoteOptions(), arguments)
        with runner.opened(
            program, Command.TEST, remote_options, arguments, say=say_nothing
        ) as job_runner:
            confirmed = confirming.confirm(changes, selection, scope, job_runner)
        selection = confirmed.selection
        doubts += confirmed.doubts
    elif scope == Scope.ALL:
        targets.add_reverse_deps(changes, selection)
        doubts.append(
            "read from BUILD files, so the deps that macros add are missing; --query asks Bazel"
        )

    return TargetList(
        scope=scope,
        targets=selection.in_order(),
        left_out={str(label): reason for label, reason in selection.left_out.items()},
        unbuilt_files=targets.unbuilt_files(changes, selection, scope),
        doubts=doubts,
    )
