"""The demo: applying the bundled sets to a small sample tree, and testing them there."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from packaging.version import Version

from tfpatch.actions import try_sets
from tfpatch.actions.build import run_tests
from tfpatch.actions.reporter import Reporter
from tfpatch.actions.results.changes import Changes
from tfpatch.actions.set_choice import SetChoice
from tfpatch.actions.wheels import WheelOptions
from tfpatch.actions.workspace import Workspace
from tfpatch.effects.authoring import set_folder
from tfpatch.effects.bazel import tool
from tfpatch.effects.bazel.options import BuildOptions, RemoteOptions
from tfpatch.effects.bazel.prebuilt import bazels
from tfpatch.effects.results.report import RunReport
from tfpatch.effects.sample.layouts import LAYOUTS
from tfpatch.effects.sample.write import write_sample
from tfpatch.ground.system import cache
from tfpatch.ground.system.errors import EnvironmentFault, lines_of
from tfpatch.model.sets import library, locations


@dataclass(frozen=True, kw_only=True)
class DemoResult:
    """What the demo changed in the sample, and what the tests found."""

    changes: Changes
    test: RunReport


def run_demo(
    *,
    layout: str,
    out: Path | None = None,
    python: str | None = None,
    bazel: str | None = None,
    remote: RemoteOptions,
    on_applied: Callable[[Changes], None] | None = None,
    reporter: Reporter,
) -> DemoResult:
    """Write a sample tree into `out` or the cache, apply the bundled sets, and test them.

    Each step is announced as the command that would do it. `on_applied` gets the changes before
    the tests start, which can take minutes.
    """
    if out:
        set_folder.require_free(out)

    with cache.reserved(reporter.say, "demo", "sample") as cache_folder:
        bazel_version = _usable_bazel_version(bazel, cache_folder, reporter)
        root = _write_fresh_sample(out, cache_folder, layout=layout, bazel_version=bazel_version)
        reporter.say(f"Wrote a sample tree shaped like TensorFlow {layout} to {root}")

        reporter.say("\n$ tfpatch apply --mode all --verbose")
        changes = _apply_bundled_sets(root, reporter)
        if on_applied:
            on_applied(changes)

        # A Bazel that the user has named is run even if it will not do, so that its error shows.
        if bazel or bazel_version:
            reporter.say("\n$ tfpatch bazel-test --prebuilt")
            options = BuildOptions(
                prebuilt=True, bazel=bazel, python=python, remote=remote, keep_server=False
            )
            report = run_tests(root, options, reporter=reporter)
        else:
            reporter.say(f"\nWithout Bazel 6 or 7, the tests run with `try`. {tool.HOW_TO_GET}")
            reporter.say("$ tfpatch try --mode all")
            report = _try_bundled_sets(layout=layout, python=python, reporter=reporter)
    return DemoResult(changes=changes, test=report)


def _usable_bazel_version(program: str | None, folder: Path, reporter: Reporter) -> Version | None:
    """Ask which Bazel `--prebuilt` would run. If there is none, note why and go on without."""
    try:
        return bazels.usable_version(bazels.find_bazel(program, folder))
    except EnvironmentFault as error:
        reporter.note("\n  ".join(lines_of(error)))
        return None


def _write_fresh_sample(
    out: Path | None, cache_folder: Path, *, layout: str, bazel_version: Version | None
) -> Path:
    """Write the sample into `out`, or else over the last one in the cache, and return its root."""
    if out:
        root = out.resolve()
    else:
        root = (cache_folder / "tensorflow").resolve()
        shutil.rmtree(root, ignore_errors=True)

    if bazel_version is None:
        # The sample names a Bazel in any case, for the user who installs one later.
        newest_major = max(bazels.BAZELS)
        bazel_version = Version(bazels.BAZELS[newest_major])
    write_sample(root, layout, bazel_version)
    return root


def _apply_bundled_sets(root: Path, reporter: Reporter) -> Changes:
    # Paths, since a name could also be that of a folder where the user runs the demo.
    bundled_folder = locations.bundled_folder()
    set_folders = [bundled_folder / name for name in library.MODES["all"]]

    workspace = Workspace.open(root, patches=bundled_folder, on_note=reporter)
    # The check runs before Bazel does, and once is enough.
    return workspace.apply(set_folders, check=False)


def _try_bundled_sets(*, layout: str, python: str | None, reporter: Reporter) -> RunReport:
    if python:
        options = WheelOptions(python=python)
    else:
        options = WheelOptions(releases=(LAYOUTS[layout].release,))
    choice = SetChoice(modes=("all",), patches=locations.bundled_folder())

    bench = try_sets.set_up_bench(choice, options, reporter=reporter)
    (report,) = try_sets.try_once(bench).runs
    return report
