"""TRANSITION: use replanning and status."""

from dataclasses import dataclass

from tfpatch.effects.checkout import replanning
from tfpatch.effects.checkout.state import Checkout

require_current = replanning.require_current


@dataclass(frozen=True)
class Outlook:
    notes: tuple[str, ...]
    other_edits: tuple[str, ...] = ()
    misfits: tuple[str, ...] = ()


def of(checkout: Checkout) -> dict[str, Outlook]:
    plans = replanning.replan(checkout)
    return {
        name: Outlook(p.notes, p.stale_files, tuple(map(str, p.misfits)))
        for name, p in plans.items()
    }
