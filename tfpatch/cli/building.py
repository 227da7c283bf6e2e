"""What bazel-build, bazel-test and `apply --test` have in common."""

from pathlib import Path

from tfpatch.bazel import full, tool
from tfpatch.bazel.affected import Affected
from tfpatch.bazel.prebuilt import run as prebuilt_run
from tfpatch.checkout import access, passed
from tfpatch.cli import output
from tfpatch.layout import versions
from tfpatch.results.report import Report
from tfpatch.wheel import install, probe


def run(
    root: Path,
    command: str,
    *,
    prebuilt: bool,
    bazel: str | None,
    python: str | None,
    scope: str = "own",
    configure: bool = False,
    wheel: str | None = None,
    bazel_arguments: tuple[str, ...] = (),
    pip_package: bool = False,
    keep_server: bool = True,
    no_check: bool = False,
) -> Report:
    with access.opened(root, output.note) as checkout:
        affected = Affected(checkout)
        if not no_check and not passed.holds(checkout):
            from tfpatch.check.checkouts import check_applied
            from tfpatch.cli.findings import stop_on_errors

            stop_on_errors(check_applied(checkout), "Bazel was not run")
            passed.record(checkout)
    found = tool.find(bazel, root)
    if prebuilt:
        release = install.parse_release(wheel) if wheel else versions.release(affected.tree)
        installed = probe.probe(python or str(install.python_with(release, output.say)))
        return prebuilt_run.run(affected, found, installed, command, bazel_arguments, output.say, keep_server)
    full.check_version(affected, found, output.note)
    if configure:
        full.configure(root, found, python)
    return full.run(affected, found, command, scope, bazel_arguments, pip_package)
