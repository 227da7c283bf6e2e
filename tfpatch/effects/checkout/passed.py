"""TRANSITION: this goes; always run the check."""

from collections.abc import Sequence
from pathlib import Path

from tfpatch.effects.checkout import state_file
from tfpatch.effects.checkout.state import Checkout
from tfpatch.ground.system import git, stamps
from tfpatch.ground.system.files import Change
from tfpatch.model.tree import view
from tfpatch.model.tree.folder import read_file


def consulted(checkout: Checkout) -> list[str]:
    """Every file and folder on which the command's view of the checkout rests."""
    paths = [str(checkout.state_folder / state_file.NAME)]
    if repository := git.find_repository(checkout.root):
        # Each move of HEAD writes one of these. The last is for repositories with a reftable.
        paths += [str(repository.git_dir / name) for name in ("HEAD", "logs/HEAD", "reftable")]
    return paths + [f"{checkout.root}/{path}" for path in checkout.disk.consulted if path]


def record(checkout: Checkout, writes: Sequence[Change] = ()) -> None:
    """Records a check of the checkout with these writes made."""
    path = checkout.state_folder / "passed.json"
    stamps.save(path, [str(checkout.root), str(checkout.state_folder)], consulted(checkout))
    # A file that was edited while the check ran has been stamped, but not checked.
    checked = view.after(checkout.disk, writes)
    for file in checkout.disk.files_read:
        if read_file(checkout.root / file) != checked.read(file):
            path.unlink(missing_ok=True)


def holds(state_folder: Path, root: Path) -> bool:
    """Whether the record holds. In a copy of a checkout it speaks of the original's files.

    A copy of a linked worktree shares the original's folder, and only `root` tells the two apart.
    """
    return bool(stamps.load(state_folder / "passed.json") == [str(root), str(state_folder)])
