"""What try, package and demo have in common."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from tfpatch.cli import options, output
from tfpatch.effects.addon import toolchain
from tfpatch.effects.addon.library import TIMEOUT_SECONDS, Settings
from tfpatch.effects.releases import pins
from tfpatch.effects.wheel import install, probe
from tfpatch.effects.wheel.probe import Wheel
from tfpatch.ground.system import progress
from tfpatch.model.sets import library, locations
from tfpatch.model.sets.folder import MANIFEST
from tfpatch.model.sets.model import PatchSet

_OPTIONS = (
    options.sets,
    options.mode,
    options.patches,
    click.option("--python", metavar="PATH", help="A Python that has TensorFlow."),
    click.option(
        "--wheel",
        "releases",
        metavar="VERSION",
        multiple=True,
        help="This release, installed once into the cache. Repeatable. "
        "Default: the TensorFlow at hand, else the newest release that the sets serve.",
    ),
    options.compiler,
    click.option(
        "--no-cuda", is_flag=True, help="Leave out .cu.cc files, even where nvcc is present."
    ),
    click.option(
        "--timeout",
        type=click.IntRange(1, 10**6),
        default=TIMEOUT_SECONDS,
        show_default=True,
        metavar="SECONDS",
        help="For each test file.",
    ),
    options.as_json,
)


def shared_options(command: options.Command) -> options.Command:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def chosen(words: tuple[str, ...], modes: tuple[str, ...], patches: Path | None) -> list[PatchSet]:
    """The named sets, and those that they require."""
    return library.in_order(
        library.with_requirements(
            named(words, modes, patches), {}, locations.choose_library(patches)
        )
    )


def named(words: tuple[str, ...], modes: tuple[str, ...], patches: Path | None) -> list[PatchSet]:
    """With none named, the set in the current folder."""
    if not words and not modes and not Path(MANIFEST).is_file():
        raise click.UsageError("Name a set, or give --mode. `tfpatch list` shows the sets.")
    return library.select(
        words or (() if modes else (".",)), modes, locations.choose_library(patches)
    )


def wheels(sets: Sequence[PatchSet], python: str | None, releases: Sequence[str]) -> list[Wheel]:
    versions = [install.parse_release(release) for release in releases]
    if not python and not versions and not (python := probe.own_python()):
        own = os.environ.get("TFPATCH_PINS")
        known = [pin.wheel for pin in pins.load(Path(own) if own else None).releases if pin.wheel]
        if not known:
            raise click.UsageError("No pin names a wheel. Give --wheel or --python.")
        versions = [
            max([v for v in known if all(v in found.tensorflow for found in sets)] or known)
        ]
    pythons = [
        *filter(None, [python]),
        *(str(install.python_with(version, output.say)) for version in versions),
    ]
    with progress.step("asking TensorFlow how to compile against it"):
        return [probe.probe(python) for python in dict.fromkeys(pythons)]


def for_editing(sets: Sequence[PatchSet], compiler: str | None, **more: Any) -> Settings:
    edited = frozenset(found.name for found in sets if not locations.is_bundled(found.source))
    return Settings(toolchain.find(compiler), precompile=edited, **more)
