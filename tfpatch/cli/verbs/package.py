"""`tfpatch package`."""

from dataclasses import replace
from pathlib import Path

import click

from tfpatch.actions.package import PackageResult, PackageRun, package_hotfix, package_sets
from tfpatch.actions.set_choice import SetChoice
from tfpatch.actions.tree_choice import TreeChoice
from tfpatch.actions.wheels import WheelOptions
from tfpatch.cli import output
from tfpatch.cli.options import common, sets, tests, trees, wheel
from tfpatch.cli.options.groups import group
from tfpatch.cli.output import Json
from tfpatch.cli.verb import Verb
from tfpatch.cli.views import reports
from tfpatch.plan.swap.choices import Request

_tree = group(
    "tree_choice",
    TreeChoice,
    trees.tree,
    trees.release,
    trees.rev,
    trees.pins_file,
    trees.repository,
)


@click.command("package", cls=Verb)
@sets.choice
@_tree
@tests.request
@wheel.options
@common.as_json
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    default="dist",
    show_default=True,
    help="Write into DIR.",
)
@click.option("--name", help="The package's name. Default: the last set's.")
@click.option(
    "--so",
    "bare_library",
    is_flag=True,
    help="Also write the bare library, for tf.load_op_library.",
)
def command(
    *,
    choice: SetChoice,
    tree_choice: TreeChoice,
    request: Request,
    wheel_options: WheelOptions,
    as_json: bool,
    out: Path,
    name: str | None,
    bare_library: bool,
) -> int:
    """Build a wheel that adds a set's ops to stock TensorFlow, or fixes it.

    The set's tests first run on that wheel, as installed. If one fails, nothing is written. With
    --tree, --rev or --release, the wheel is a hotfix: it also holds the set's changes to existing
    code, and serves exactly one version of TensorFlow.

    \b
    Examples:
      tfpatch package ./my_op --wheel 2.21.0
      pip install dist/my_op-*.whl
      tfpatch package fix.patch --release 2.11
    """
    tree_choice = replace(tree_choice, is_tree_typed=trees.is_tree_typed())
    on_run = None if as_json else _show_run
    if tree_choice.is_explicit:
        if bare_library:
            raise click.UsageError("--so is not for a hotfix, whose library needs its package.")
        result = package_hotfix(
            choice,
            wheel_options,
            tree=tree_choice,
            request=request,
            out=out,
            name=name,
            on_run=on_run,
            reporter=output.REPORTER,
        )
    else:
        flags = tests.given_flags()
        if flags:
            raise click.UsageError(
                f"{flags[0]} needs a tree. Give --tree DIR or --release VERSION."
            )
        result = package_sets(
            choice,
            wheel_options,
            out=out,
            name=name,
            bare_library=bare_library,
            on_run=on_run,
            reporter=output.REPORTER,
        )

    if as_json:
        output.print_json(_result_json(result))
    else:
        click.echo(reports.verdict(result.result, [run.test for run in result.runs]))
    return result.result.exit_status


def _show_run(run: PackageRun) -> None:
    reports.show(run.test)

    names_by_heading = {
        "Data files": run.data_files,
        "Bundled libraries": run.bundled_libraries,
        "Needed on each machine that uses it, and not bundled": run.needed_libraries,
    }
    for heading, names in names_by_heading.items():
        if names:
            click.echo(f"{heading}: {', '.join(names)}")

    for path in run.files:
        click.echo(f"Wrote {path}")
    for condition in run.conditions:
        click.echo(f"  {condition}")
    if run.obstacle:
        click.echo(f"Nothing was written: {run.obstacle}.")
    elif not run.files:
        click.echo("Nothing was written.")


def _result_json(result: PackageResult) -> Json:
    return {
        "result": result.result,
        "name": result.name,
        "runs": [_run_json(run) for run in result.runs],
    }


def _run_json(run: PackageRun) -> Json:
    return {
        "result": run.result,
        "files": [str(path) for path in run.files],
        "data_files": run.data_files,
        "bundled_libraries": run.bundled_libraries,
        "needed_libraries": run.needed_libraries,
        "conditions": run.conditions,
        "test": reports.as_json(run.test),
    }
