from pathlib import Path
from typing import Any

import click

from tfpatch.cli import bazel_options, building, options, output, results
from tfpatch.model.layout.root import find_root


@click.command("bazel-build", cls=bazel_options.PassingThrough)
@options.tree
@bazel_options.for_builds
@click.option(
    "--pip-package",
    is_flag=True,
    help="Also build the pip package's target, as this release names it.",
)
@options.no_check
@options.as_json
def command(tree: Path | None, as_json: bool, **given: Any) -> int:
    """Build what the applied sets affect.

    \b
    Examples:
      tfpatch bazel-build --configure
      tfpatch bazel-build --pip-package -- --config=opt
    """
    bazel_options.check(given)
    report = building.run(find_root(tree), "build", **given)
    if as_json:
        output.document(report.as_document())
    else:
        results.show(report)
    return report.exit_status
