"""What `try` and `package` both start from: the sets, and the wheels to compile them against."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.version import Version

from tfpatch.actions.boundary import WrongUsage
from tfpatch.actions.reporter import Reporter
from tfpatch.actions.set_choice import NAME_A_SET, SetChoice
from tfpatch.effects.addon.settings import TIMEOUT_SECONDS
from tfpatch.effects.releases import pins
from tfpatch.effects.wheel import install, probe
from tfpatch.effects.wheel.probe import Wheel
from tfpatch.ground.system import progress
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


def read_sets(choice: SetChoice, reporter: Reporter) -> SetsToCompile:
    """Read the chosen sets. With none chosen, read the set in the current folder."""
    if choice.is_empty:
        if not Path(MANIFEST).is_file():
            raise WrongUsage(NAME_A_SET)
        choice = replace(choice, words=(".",))

    named_sets = choice.named_sets(reporter)
    return SetsToCompile(
        sets=choice.with_requirements(named_sets, reporter),
        named=[patch_set.name for patch_set in named_sets],
    )


def find_wheels(sets: Sequence[PatchSet], options: WheelOptions, reporter: Reporter) -> list[Wheel]:
    """Install the wheels that are asked for, and ask each how to compile against it.

    The default is the TensorFlow at hand, and else the newest pinned release that the sets serve.
    """
    python = options.python
    releases = [install.parse_release(release) for release in options.releases]
    if not python and not releases:
        python = probe.own_python()
        if not python:
            releases = [_newest_pinned_release(sets)]

    pythons = []
    if python:
        pythons.append(python)
    for release in releases:
        installed = str(install.python_with(release, reporter.say))
        if installed not in pythons:
            pythons.append(installed)

    with progress.step("asking TensorFlow how to compile against it"):
        return [probe.probe(python) for python in pythons]


def _newest_pinned_release(sets: Sequence[PatchSet]) -> Version:
    # These verbs have no --pins, but follow the variable that it would read.
    pins_file = None
    if os.environ.get("TFPATCH_PINS"):
        pins_file = Path(os.environ["TFPATCH_PINS"])

    pinned = [pin.wheel for pin in pins.load(pins_file).releases if pin.wheel]
    if not pinned:
        raise WrongUsage("No pin names a wheel. Give --wheel or --python.")

    for release in sorted(pinned, reverse=True):
        if all(release in patch_set.tensorflow for patch_set in sets):
            return release
    # The run will then say which set is for other releases.
    return max(pinned)
