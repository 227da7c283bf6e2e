from pathlib import Path
from typing import Any

import click

from tfpatch.cli import bazel_options, building, options, output, results
from tfpatch.effects.results.junit import suites_of, write
from tfpatch.model.layout.root import find_root


@click.command("bazel-test", cls=bazel_options.PassingThrough)
@options.tree
@bazel_options.for_tests
@options.no_check
@options.as_json
def command(tree: Path | None, as_json: bool, **given: Any) -> int:
    """Test what the applied sets affect.

    The ordinary build takes hours. With --prebuilt, the pip wheel stands in for all that the sets do not own.

    \b
    Examples:
      tfpatch bazel-test --prebuilt
      tfpatch bazel-test --configure --scope upstream --junit results.xml -- --jobs=8
    """
    bazel_options.check(given)
    status, document = run(find_root(tree), as_json, **given)
    if as_json:
        output.document(document)
    return status


def run(root: Path, as_json: bool, junit: Path | None, **given: Any) -> tuple[int, dict[str, Any]]:
    output.make_way(junit)
    report = building.run(root, "test", **given)
    if not as_json:
        results.show(report)
    if junit:
        junit.write_bytes(write(suites_of(report)))
    return report.exit_status, report.as_document()
