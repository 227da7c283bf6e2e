import shutil
from pathlib import Path
from typing import Any

import click
from packaging.version import Version

from tfpatch.cli import bazel_options, building, changes, options, output, results, trying
from tfpatch.cli.headings import Verb
from tfpatch.effects.addon import trial, worker
from tfpatch.effects.authoring.set_files import require_free
from tfpatch.effects.bazel import tool
from tfpatch.effects.bazel.prebuilt import prepared, workspace
from tfpatch.effects.checkout import access, transition
from tfpatch.effects.sample.layouts import LAYOUTS
from tfpatch.effects.sample.write import write_sample
from tfpatch.ground.system import cache
from tfpatch.ground.system.errors import EnvironmentFault
from tfpatch.model.sets import library, locations


@click.command("demo", cls=Verb)
@click.option(
    "--out", type=options.PATH, metavar="DIR", help="Write the sample here. Default: in the cache."
)
@click.option(
    "--layout",
    type=click.Choice(list(LAYOUTS)),
    default="2.16",
    show_default=True,
    help="The release to imitate.",
)
@click.option(
    "--python", metavar="PATH", help="A Python that has TensorFlow. Default: install that release."
)
@options.bazel
@bazel_options.for_remote
@options.as_json
def command(
    out: Path | None,
    layout: str,
    python: str | None,
    bazel: str | None,
    as_json: bool,
    **remote: Any,
) -> int:
    """Apply the bundled sets to a small sample tree, and test them with Bazel.

    With no Bazel at hand, it uses `try`. The first run installs TensorFlow's wheel, about 1.5 GB, into the cache.

    \b
    Example:
      tfpatch demo --out sample
    """
    if out:
        require_free(out)
    with cache.reserved(output.say, "demo", "sample") as place:
        root = (out or place / "tensorflow").resolve()
        version = _bazel_version(bazel, place)
        if not out:
            shutil.rmtree(root, ignore_errors=True)
        write_sample(root, layout, version or Version(prepared.BAZELS[max(prepared.BAZELS)]))
        output.say(
            f"Wrote a sample tree shaped like TensorFlow {layout} to {root}\n\n$ tfpatch apply --mode all --verbose"
        )
        with access.opened(root, output.note) as checkout:
            bundled = locations.bundled_folder()
            change = transition.to_apply(checkout, library.select([], ["all"], bundled), bundled)
            transition.carry_out(checkout, change)
        applied = changes.as_document(checkout, change, False, {})
        if not as_json:
            changes.show(applied, verbose=True)
        if bazel or version:
            output.say("\n$ tfpatch bazel-test --prebuilt")
            report = building.run(
                root, "test", prebuilt=True, bazel=bazel, python=python, keep_server=False, **remote
            )
        else:
            output.say(f"\nWithout Bazel 6 or 7, the tests run with `try`. {tool.HOW_TO_GET}")
            output.say("$ tfpatch try --mode all")
            sets = library.resolve([], ["all"], bundled)
            (wheel,) = trying.wheels(sets, python, [] if python else [LAYOUTS[layout].release])
            with worker.started(wheel) as process:
                report = trial.run(
                    sets, library.MODES["all"], process, trying.for_editing(sets, None), output.say
                )
    if as_json:
        output.document({**applied, "test": report.as_document()})
    else:
        results.show(report)
        output.say(
            f"\nThe sample stays. Try `tfpatch diff`, `status` and `revert` with --tree {root}"
        )
    return report.exit_status


def _bazel_version(given: str | None, place: Path) -> Version | None:
    """Ask which Bazel `--prebuilt` would run. Without one, the changes can still be shown."""
    try:
        return workspace.usable_version(prepared.find_bazel(given, place))
    except EnvironmentFault as error:
        output.note("\n  ".join([error.message, *error.problems]))
        return None
