import textwrap
from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from tfpatch.actions.matrix import cells, matrix
from tfpatch.cli import bazel_options, building, options, output, results
from tfpatch.effects.bazel.job import Job
from tfpatch.effects.releases import pins
from tfpatch.effects.results.report import EXIT_STATUS, FAILED, NOT_RUN
from tfpatch.effects.wheel import install
from tfpatch.ground.system import git
from tfpatch.model.layout.root import MARKER, find_root
from tfpatch.model.sets import library, locations


@click.command("matrix", cls=bazel_options.PassingThrough)
@options.sets
@options.mode
@options.patches
@click.option(
    "--release", "releases", metavar="VERSION", multiple=True, help="Only this pin. Repeatable."
)
@click.option(
    "--rev",
    "revs",
    metavar="REV",
    multiple=True,
    help="This git revision instead of the pins. Repeatable.",
)
@click.option(
    "--depth",
    type=click.Choice(matrix.DEPTHS, case_sensitive=False),
    default="check",
    show_default=True,
    help="After check: try, bazel-test --prebuilt, or the full bazel-test.",
)
@options.pins
@options.repository
@options.tree_only
@click.option(
    "--python", metavar="PATH", help="A Python that has TensorFlow, in place of each pin's wheel."
)
@click.option("--wheel", metavar="VERSION", help="This release in place of each pin's wheel.")
@options.compiler
@options.bazel
@bazel_options.for_remote
@options.junit
@click.option("--summary", type=options.PATH, metavar="FILE", help="Append the result as Markdown.")
@click.option("--json-file", type=options.PATH, metavar="FILE", help="Write the result as JSON.")
@options.as_json
def command(
    words: tuple[str, ...],
    modes: tuple[str, ...],
    patches: Path | None,
    releases: tuple[str, ...],
    revs: tuple[str, ...],
    depth: str,
    pins_file: Path | None,
    repository: str | None,
    tree: Path | None,
    wheel: str | None,
    compiler: str | None,
    junit: Path | None,
    summary: Path | None,
    json_file: Path | None,
    as_json: bool,
    bazel_arguments: tuple[str, ...],
    **given: Any,
) -> int:
    """Run sets against each pinned release.

    With no set named, it takes all in the folder of sets. Releases come from --tree or --repository, else from the
    TensorFlow clone that you are in, else from the pins file's repository.

    \b
    Examples:
      tfpatch matrix ./my_op --tree ~/tensorflow
      tfpatch matrix --mode all --release 2.21 --depth try --junit results.xml
    """
    output.make_way(junit, json_file)
    sets = library.resolve_or_all(words, modes, locations.choose_library(patches))
    found = pins.load(pins_file, repository)
    revisions: list[pins.Pin | str] = [*map(found.find, releases), *revs] or [*found.releases]
    job = Job(
        "test",
        prebuilt=depth == "prebuilt",
        configure=depth == "build",
        wheel=wheel and str(install.parse_release(wheel)),
        remote=building.remote_of(given),
        arguments=bazel_arguments,
        **given,
    )
    is_typed = (
        click.get_current_context().get_parameter_source("tree")
        == click.core.ParameterSource.COMMANDLINE
    )
    source = ((is_typed or not repository) and _local(tree)) or found.repository
    request = matrix.Request(sets, source, depth, job, compiler)
    rows = matrix.run(request, list(dict.fromkeys(revisions)), output.say)
    flat = [cell for row in rows for cell in row.cells]
    actions = dict(sum((Counter(row.actions) for row in rows), Counter()))
    document = {
        "result": cells.verdict(flat),
        "depth": depth,
        "cells": list(map(asdict, flat)),
        "actions": actions,
    }
    if junit:
        junit.write_bytes(cells.as_junit(rows))
    if json_file:
        json_file.write_text(output.as_text(document) + "\n")
    if summary:
        summary.parent.mkdir(parents=True, exist_ok=True)
        with summary.open("a", encoding="utf-8", errors="replace") as stream:
            stream.write(cells.as_markdown(rows, depth, results.actions_line(actions)))
    if as_json:
        output.document(document)
    else:
        _show(rows, depth, actions)
    return EXIT_STATUS[cells.verdict(flat)]


def _local(tree: Path | None) -> str | None:
    if tree:
        return str(find_root(tree, or_repository=True))
    around = (folder for folder in (Path.cwd(), *Path.cwd().parents) if (folder / MARKER).is_file())
    return next((str(folder) for folder in around if git.find_repository(folder)), None)


def _show(rows: list[cells.Row], depth: str, actions: dict[str, int]) -> None:
    grid = [
        [row.cells[0].release, *(cells.words(cell.result) for cell in row.cells)] for row in rows
    ]
    output.table([["", *(cell.set for cell in rows[0].cells)], *grid])
    for row in rows:
        alike: dict[tuple[str, str, str], list[str]] = {}
        for cell in row.cells:
            if cell.result in (FAILED, NOT_RUN):
                alike.setdefault((cell.result, cell.step, cell.cause), []).append(cell.set)
        for (result, step, cause), names in alike.items():
            head = f"{row.cells[0].release}, {', '.join(names)}: {output.word(cells.words(result))} ({step})"
            click.echo(f"\n{head}\n{textwrap.indent(cause, '  ')}")
    if left_out := cells.not_covered(rows):
        click.echo("\nNot covered:\n" + textwrap.indent("\n".join(left_out), "  "))
    click.echo("\n".join(["", *filter(None, [results.actions_line(actions)])]))
    click.echo(cells.summary([cell for row in rows for cell in row.cells], depth))
