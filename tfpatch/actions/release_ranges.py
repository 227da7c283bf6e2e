"""Which releases of TensorFlow a group of sets serves."""

from collections.abc import Sequence

from packaging.version import Version

from tfpatch.effects.releases.pins import Pin
from tfpatch.model.layout import versions
from tfpatch.model.sets.model import PatchSet


def sets_not_for(release: Version, sets: Sequence[PatchSet]) -> dict[str, str]:
    """Name the sets that do not serve the release, each with the reason.

    Each set must come after those that it requires.
    """
    reasons: dict[str, str] = {}
    for patch_set in sets:
        if release not in patch_set.tensorflow:
            reasons[patch_set.name] = f"it is for TensorFlow {patch_set.tensorflow}"
            continue
        for required in patch_set.requires:
            if required.name in reasons:
                reasons[patch_set.name] = f"it requires {required.name}, which is not for {release}"
                break
    return reasons


def pins_served(pins: Sequence[Pin], sets: Sequence[PatchSet]) -> list[Pin]:
    """Keep the pins that at least one of the sets may serve."""
    served = []
    for pin in pins:
        # Where the tag is no version, only the tree itself could tell.
        if sets and pin.version:
            unserving = sets_not_for(versions.plain(pin.version), sets)
            if len(unserving) == len(sets):
                continue
        served.append(pin)
    return served
