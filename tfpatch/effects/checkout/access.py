"""Opening a checkout: one command at a time, and never in the middle of a transaction."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from tfpatch.effects.checkout import journal, state, survey
from tfpatch.effects.checkout.state import Checkout
from tfpatch.ground.system.errors import Refused
from tfpatch.ground.system.locks import locked


@contextmanager
def opened(
    root: Path, say: Callable[[str], None], during_rebase: bool = False
) -> Iterator[Checkout]:
    with locked(root, say):
        folder = state.state_folder(root)
        if outcome := journal.recover(root, folder):
            say(outcome)
        checkout = state.load(root, folder)
        if checkout.rebase and not during_rebase:
            raise Refused(
                f"a rebase of {checkout.rebase.source} is in progress",
                problems=[f"{path} has its conflict" for path in checkout.rebase.saved],
                hint="End it with `tfpatch rebase --continue`, `--skip` or `--abort`.",
            )
        # A rebase saves the state as it gets it, and has no business with the applied sets.
        yield checkout if checkout.rebase else survey.settled(checkout)
