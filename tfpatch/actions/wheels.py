"""What `try` and `package` both start from: the sets, and the wheels to compile them against."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.version import Version

from tfpatch.actions import nearest_wheel
from tfpatch.actions.boundary import WrongUsage
from tfpatch.actions.reporter import Reporter
from tfpatch.actions.set_choice import NAME_A_SET, SetChoice
from tfpatch.effects.addon.settings import TIMEOUT_SECONDS
from tfpatch.effects.releases import pins
from tfpatch.effects.releases.pins import Pin
from tfpatch.effects.wheel import install, probe
from tfpatch.effects.wheel.probe import Wheel
from tfpatch.ground.system import progress
from tfpatch.model.sets import selection
from tfpatch.model.sets.folder import MANIFEST
from tfpatch.model.sets.model import PatchSet


@dataclass(frozen=True, kw_only=True)
class WheelOptions:
    """Which wheels to compile against, and how."""

    python: str | None = None  # one that has TensorFlow
    releases: tuple[str, ...] = ()  # each is installed once into the cache
    compiler: str | None = None
    no_cuda: bool = False
    timeout: int = TIMEOUT_SECONDS  # for each test file


@dataclass(frozen=True, kw_only=True)
class SetsToCompile:
    """The sets of one run."""

    sets: list[PatchSet]  # with all that they require, in order
    # Those that were asked for. Only their own tests can speak for them.
    named: list[str]


def names_a_set(choice: SetChoice) -> bool:
    """Tell whether a set is chosen, or else the current folder is one."""
    return not choice.is_empty or Path(MANIFEST).is_file()


def read_sets(choice: SetChoice, reporter: Reporter) -> SetsToCompile:
    """Read the chosen sets. With none chosen, read the set in the current folder."""
    if choice.is_empty:
        if not Path(MANIFEST).is_file():
            raise WrongUsage(NAME_A_SET)
        choice = replace(choice, words=(".",))

    named_sets = replace(choice, takes_source=True).named_sets(reporter)
    return SetsToCompile(
        sets=choice.with_requirements(named_sets, reporter),
        named=[patch_set.name for patch_set in named_sets],
    )


def note_left_out(to_compile: SetsToCompile, reporter: Reporter) -> None:
    """Name the entries that their conditions leave out, for a run that makes no plan on a tree."""
    for note in selection.notes_on_left_out(to_compile.sets):
        reporter.note(note)


def find_wheels(sets: Sequence[PatchSet], options: WheelOptions, reporter: Reporter) -> list[Wheel]:
    """Install the wheels that are asked for, and ask each how to compile against it.

    The default is the TensorFlow at hand, and else the newest pinned release that the sets serve.
    """
    pythons = _given_pythons(options, reporter)
    if not pythons:
        python = probe.own_python()
        if not python:
            python = str(install.python_with(_newest_pinned_release(sets), reporter.say))
        pythons.append(python)
    return _probe_each(pythons)


def find_wheels_for_tree(
    release: Version,
    options: WheelOptions,
    *,
    pin: Pin | None,
    pins_file: Path | None,
    reporter: Reporter,
) -> list[Wheel]:
    """Do as `find_wheels` does, with the wheel of a tree's release as the default.

    `pin` is given if the tree is that pinned release.
    """
    pythons = _given_pythons(options, reporter)
    if not pythons:
        if pin and pin.wheel:
            python = install.python_with(pin.wheel, reporter.say, pin.python)
        else:
            nearest = nearest_wheel.release_for(release, pins.load(pins_file))
            python = install.python_with(nearest, reporter.say)
        pythons.append(str(python))
    return _probe_each(pythons)


def _given_pythons(options: WheelOptions, reporter: Reporter) -> list[str]:
    """List the Pythons that the user names, and install the releases that they name."""
    releases = [install.find_release(release) for release in options.releases]
    pythons = []
    if options.python:
        pythons.append(options.python)
    for release in releases:
        installed = str(install.python_with(release, reporter.say))
        if installed not in pythons:
            pythons.append(installed)
    return pythons


def _probe_each(pythons: Sequence[str]) -> list[Wheel]:
    with progress.step("asking TensorFlow how to compile against it"):
        return [probe.probe(python) for python in pythons]


def _newest_pinned_release(sets: Sequence[PatchSet]) -> Version:
    pinned = [pin.wheel for pin in nearest_wheel.default_pins().releases if pin.wheel]
    if not pinned:
        raise WrongUsage("No pin names a wheel. Give --wheel or --python.")

    for release in sorted(pinned, reverse=True):
        if all(release in patch_set.tensorflow for patch_set in sets):
            return release
    # The run will then say which set is for other releases.
    return max(pinned)
