"""Choosing the wheel that stands in for a tree, which may lie between releases."""

import os
from collections.abc import Iterable
from pathlib import Path

from packaging.version import Version

from tfpatch.effects.releases import pins
from tfpatch.effects.releases.pins import Pins
from tfpatch.effects.wheel import install

_MOST_PINS_TO_ASK_FOR = 3
_MINORS_IN_A_MAJOR = 1000  # more than there will be


def default_pins() -> Pins:
    """Read the pins that TFPATCH_PINS names, or else the bundled ones."""
    pins_file = None
    if os.environ.get("TFPATCH_PINS"):
        pins_file = Path(os.environ["TFPATCH_PINS"])
    return pins.load(pins_file)


def release_for(release: Version, all_pins: Pins) -> Version:
    """Return a release if it has a wheel, and otherwise the nearest pinned one that has.

    Master calls itself the release that is yet to come, and 2.16.0 was never published.
    """
    pinned = {pin.wheel for pin in all_pins.releases if pin.wheel}
    if release in pinned:
        return release
    return install.first_available([release, *by_nearness(release, pinned)[:_MOST_PINS_TO_ASK_FOR]])


def by_nearness(release: Version, others: Iterable[Version]) -> list[Version]:
    """Sort releases by how near they are to one. Of two that are as near, the newer is first."""

    def distance(other: Version) -> tuple[int, int]:
        minors = (other.major - release.major) * _MINORS_IN_A_MAJOR + other.minor - release.minor
        if minors:
            return abs(minors), 0
        return 0, abs(other.micro - release.micro)

    return sorted(sorted(others, reverse=True), key=distance)
