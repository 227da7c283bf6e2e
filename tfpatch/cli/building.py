"""What bazel-build, bazel-test and `apply --test` have in common."""

import functools
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tfpatch.cli import bazel_options, output
from tfpatch.effects.bazel import job
from tfpatch.effects.bazel.remote import Remote
from tfpatch.effects.checkout import passed, state
from tfpatch.effects.results.report import Report

if TYPE_CHECKING:
    from tfpatch.effects.bazel.affected import Affected


def remote_of(given: dict[str, Any]) -> Remote:
    """Takes its options out of those given."""
    return Remote(**{name: given.pop(name) for name in bazel_options.REMOTE_NAMES if name in given})


def run(root: Path, command: str, no_check: bool = False, **given: Any) -> Report:
    must_check = not no_check and not passed.holds(state.state_folder(root), root)
    if must_check:
        _read(root, must_check)
    remote, arguments = remote_of(given), given.pop("bazel_arguments", ())
    asked = job.Job(command, remote=remote, arguments=arguments, **given)
    return job.run(asked, root, functools.partial(_read, root), output.say)


def _read(root: Path, must_check: bool = False) -> "Affected":
    from tfpatch.effects.bazel.affected import Affected
    from tfpatch.effects.checkout import access, outlook

    with access.opened(root, output.note) as checkout:
        affected = Affected(checkout)
        if must_check:
            from tfpatch.actions.check_checkout import check_applied
            from tfpatch.cli.findings import stop_on_errors

            outlook.require_current(checkout)
            stop_on_errors(check_applied(checkout), "Bazel was not run")
            passed.record(checkout)
    return affected
