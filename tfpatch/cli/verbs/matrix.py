"""`tfpatch matrix`."""

from dataclasses import replace
from pathlib import Path

import click

from tfpatch.actions import output_files
from tfpatch.actions.matrix.cells import DEPTHS, Stage
from tfpatch.actions.matrix.run import RevisionChoice, run_matrix
from tfpatch.actions.set_choice import SetChoice
from tfpatch.cli import output
from tfpatch.cli.options import bazel, common, sets, trees
from tfpatch.cli.options.groups import group
from tfpatch.cli.verb import BazelVerb
from tfpatch.cli.views import matrix as matrix_view
from tfpatch.effects.bazel.options import BuildOptions
from tfpatch.model.sets import conditions

_revisions = group(
    "revisions",
    RevisionChoice,
    click.option(
        "--release",
        "releases",
        metavar="VERSION",
        multiple=True,
        help="Only this pin. Repeatable.",
    ),
    click.option(
        "--rev",
        "revs",
        metavar="REV",
        multiple=True,
        help="This git revision instead of the pins. Repeatable.",
    ),
    trees.pins_file,
    trees.repository,
    trees.tree,
)
_build = group(
    "build",
    BuildOptions,
    click.option(
        "--python",
        metavar="PATH",
        help="A Python that has TensorFlow, in place of each pin's wheel.",
    ),
    click.option("--wheel", metavar="VERSION", help="This release in place of each pin's wheel."),
    # BuildOptions does not take this one, which is here only for its place in the help.
    common.compiler,
    bazel.program,
    bazel.remote,
)


@click.command("matrix", cls=BazelVerb)
@sets.choice
@_revisions
@click.option(
    "--depth",
    type=click.Choice([depth.value for depth in DEPTHS], case_sensitive=False),
    default=Stage.CHECK.value,
    show_default=True,
    help="After check: try, bazel-test --prebuilt, or the full bazel-test.",
)
@click.option(
    "--combination",
    "combinations",
    multiple=True,
    metavar="NAME[=VALUE],...",
    help="Run with these names, besides those of --with. Each one adds a row for every release.",
)
@click.option("--apart", is_flag=True, help="Run each set with only those that it requires.")
@_build
@common.junit
@click.option("--summary", type=common.PATH, metavar="FILE", help="Append the result as Markdown.")
@click.option("--json-file", type=common.PATH, metavar="FILE", help="Write the result as JSON.")
@common.as_json
def command(
    *,
    choice: SetChoice,
    revisions: RevisionChoice,
    depth: str,
    combinations: tuple[str, ...],
    apart: bool,
    build: BuildOptions,
    compiler: str | None,
    junit: Path | None,
    summary: Path | None,
    json_file: Path | None,
    as_json: bool,
) -> int:
    """Run sets against each pinned release.

    With no set named, it takes all in the folder of sets. Releases come from --tree or
    --repository, else from the TensorFlow clone that you are in, else from the pins file's
    repository.

    \b
    Examples:
      tfpatch matrix ./my_op --tree ~/tensorflow
      tfpatch matrix --mode all --release 2.21 --depth try --junit results.xml
      tfpatch matrix ./pkg --release 2.16 --combination x86_64,cuda --combination ppc64le
    """
    # A repository goes before TFPATCH_TREE, and after a --tree that was typed.
    if revisions.repository and not trees.is_tree_typed():
        revisions = replace(revisions, tree=None)

    output_files.make_way(junit)
    output_files.make_way(json_file)

    matrix = run_matrix(
        choice,
        revisions,
        depth=Stage(depth),
        build=build,
        compiler=compiler,
        combinations=[_parse_combination(text) for text in combinations],
        apart=apart,
        reporter=output.REPORTER,
    )

    document = matrix_view.as_json(matrix)
    if junit:
        junit.write_bytes(matrix_view.as_junit(matrix))
    if json_file:
        json_file.write_text(output.json_text(document) + "\n")
    if summary:
        _append(summary, matrix_view.as_markdown(matrix))

    if as_json:
        output.print_json(document)
    else:
        matrix_view.show(matrix)
    return matrix.result.exit_status


def _parse_combination(text: str) -> dict[str, str]:
    return conditions.parse_names(text.replace(",", " ").split(), option="--combination")


def _append(path: Path, text: str) -> None:
    """Add to a file, since all steps of a CI job share one summary."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a", encoding="utf-8", errors="replace") as stream:
        stream.write(text)
