"""`tfpatch package`."""

from pathlib import Path

import click

from tfpatch.actions.package import PackageResult, PackageRun, package_sets
from tfpatch.actions.set_choice import SetChoice
from tfpatch.actions.wheels import WheelOptions
from tfpatch.cli import output
from tfpatch.cli.options import common, sets, wheel
from tfpatch.cli.output import Json
from tfpatch.cli.verb import Verb
from tfpatch.cli.views import reports


@click.command("package", cls=Verb)
@sets.choice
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
    wheel_options: WheelOptions,
    as_json: bool,
    out: Path,
    name: str | None,
    bare_library: bool,
) -> int:
    """Build a wheel that adds a set's ops to stock TensorFlow.

    The set's tests first run on that wheel, as installed. If one fails, nothing is written.

    \b
    Example:
      tfpatch package ./my_op --wheel 2.21.0
      pip install dist/my_op-*.whl
    """
    result = package_sets(
        choice,
        wheel_options,
        out=out,
        name=name,
        bare_library=bare_library,
        on_run=None if as_json else _show_run,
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
        "test": reports.as_json(run.test),
    }
