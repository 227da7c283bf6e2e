"""Opening a checkout: one command at a time, and never in the middle of a transaction."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from tfpatch.effects.checkout import journal, partial, state_file
from tfpatch.effects.checkout.state import Checkout
from tfpatch.ground.system.errors import Refused
from tfpatch.ground.system.locks import locked
from tfpatch.model.layout.root import state_folder


@contextmanager
def opened(
    root: Path,
    say: Callable[[str], None],
    *,
    during_rebase: bool = False,
    while_partial: bool = False,
) -> Iterator[Checkout]:
    """Lock the tree at `root`, and give its state as it is now.

    A command that was interrupted is first undone or completed, and `say` is told which. A tree
    in which a rebase has stopped is refused, unless the caller can work `during_rebase`. So is one
    with a set that is applied only in part, unless the caller can work `while_partial`.
    """
    with locked(root, say):
        folder = state_folder(root)
        recovery = journal.recover(root, folder)
        if recovery:
            say(recovery)

        checkout = _read(root, folder)
        if checkout.rebase and not during_rebase:
            raise Refused(
                f"a rebase of {checkout.rebase.source} is in progress",
                problems=[f"{path} has its conflict" for path in checkout.rebase.saved],
                hint="End it with `tfpatch rebase --continue`, `--skip` or `--abort`.",
            )
        if not while_partial:
            partial.refuse_partial_sets(checkout)
        yield checkout


def reread(checkout: Checkout) -> Checkout:
    """Read an open checkout again, so as to see what has just been written to it."""
    return _read(checkout.root, checkout.state_folder)


def _read(root: Path, folder: Path) -> Checkout:
    checkout = state_file.load(root, folder)
    if checkout.rebase:
        # A rebase saves the state as it gets it, and has no business with the applied sets.
        return checkout
    if not checkout.known_sets:
        return checkout
    # A first `apply` has nothing to survey, and starts git as early as it can.
    from tfpatch.effects.checkout import survey

    return survey.refresh(checkout)
