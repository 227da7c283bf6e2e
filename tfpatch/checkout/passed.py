"""A record that the check passed, which holds until a file or folder that it read changes."""

from collections.abc import Sequence
from pathlib import Path

from tfpatch import git, stamps
from tfpatch.checkout import state
from tfpatch.checkout.state import Checkout
from tfpatch.plan import Change
from tfpatch.tree import view
from tfpatch.tree.folder import read_file


def consulted(checkout: Checkout) -> list[str]:
    """Every file and folder on which the command's view of the checkout rests."""
    paths = [str(checkout.state_folder / state.STATE)]
    if repository := git.find_repository(checkout.root):
        # Each move of HEAD writes one of these. The last is for repositories with a reftable.
        paths += [str(repository.git_dir / name) for name in ("HEAD", "logs/HEAD", "reftable")]
    return paths + [f"{checkout.root}/{path}" for path in checkout.disk.consulted if path]


def record(checkout: Checkout, writes: Sequence[Change] = ()) -> None:
    """Records a check of the checkout with these writes made."""
    path = checkout.state_folder / state.PASSED
    stamps.save(path, str(checkout.state_folder), consulted(checkout))
    # A file that was edited while the check ran has been stamped, but not checked.
    checked = view.after(checkout.disk, writes)
    if any(read_file(checkout.root / file) != checked.read(file) for file in checkout.disk.files_read):
        path.unlink(missing_ok=True)


def holds(state_folder: Path) -> bool:
    """A record that came with a copy of a checkout speaks of the original's files, and does not hold."""
    return bool(stamps.load(state_folder / state.PASSED) == str(state_folder))


def requests(state_folder: Path) -> bool | None:
    """`holds`, with None for a record that does not."""
    return holds(state_folder) or None
