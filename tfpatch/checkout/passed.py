"""A record that the check passed, which holds until a file or folder that it read changes."""

from pathlib import Path

from tfpatch import stamps
from tfpatch.checkout import state
from tfpatch.checkout.state import Checkout


def consulted(checkout: Checkout) -> list[str]:
    own = [str(checkout.state_folder / state.STATE)]
    return own + [f"{checkout.root}/{path}" for path in checkout.disk.consulted if path]


def record(checkout: Checkout, requests: dict[str, list[str]] | None = None) -> None:
    """`requests` are the `apply` commands that would now change nothing, each with the names of its sets."""
    stamps.save(checkout.state_folder / state.PASSED, requests or {}, consulted(checkout))


def add_request(state_folder: Path, asked: str, names: list[str]) -> None:
    stamps.replace_value(state_folder / state.PASSED, {asked: names})


def requests(state_folder: Path) -> dict[str, list[str]] | None:
    """None unless the record holds."""
    found = stamps.load(state_folder / state.PASSED)
    return found if isinstance(found, dict) else None
