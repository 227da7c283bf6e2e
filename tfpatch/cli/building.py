"""What bazel-build, bazel-test and `apply --test` have in common."""

from pathlib import Path
from typing import Any

from tfpatch.bazel import job
from tfpatch.bazel.affected import Affected
from tfpatch.bazel.remote import Remote
from tfpatch.checkout import access, passed
from tfpatch.cli import bazel_options, output
from tfpatch.results.report import Report
from tfpatch.wheel import install


def remote_of(given: dict[str, Any]) -> Remote:
    """Takes its options out of those given."""
    return Remote(**{name: given.pop(name) for name in bazel_options.REMOTE_NAMES if name in given})


def run(root: Path, command: str, no_check: bool = False, wheel: str | None = None, **given: Any) -> Report:
    with access.opened(root, output.note) as checkout:
        affected = Affected(checkout)
        if not no_check and not passed.holds(checkout):
            from tfpatch.check.checkouts import check_applied
            from tfpatch.cli.findings import stop_on_errors

            stop_on_errors(check_applied(checkout), "Bazel was not run")
            passed.record(checkout)
    remote, arguments = remote_of(given), given.pop("bazel_arguments", ())
    release = install.parse_release(wheel) if wheel else None
    return job.run(job.Job(command, wheel=release, remote=remote, arguments=arguments, **given), affected, output.say)
