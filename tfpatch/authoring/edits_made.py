"""The edits that the user has made in a checkout since sets were applied to it."""

from collections.abc import Sequence

from tfpatch import git
from tfpatch.checkout import survey, uncommitted
from tfpatch.checkout.state import Checkout
from tfpatch.errors import BadInput
from tfpatch.plan import Change


def edits_made(checkout: Checkout, paths: Sequence[str]) -> list[Change]:
    """Under these paths, or everywhere. An untracked file that was there before the first set is left out."""
    before = {path: history[-1][1].after for path, history in survey.histories(checkout.sets).items()}
    earlier = checkout.earlier if checkout.sets else {}
    leftovers = {change.path for applied in checkout.aside for change in applied.plan.changes if not change.before}
    untracked = tuple(path for path, file in earlier.items() if file is None and path[-1:] in ("/", ""))
    for path, is_tracked in uncommitted.status(checkout.root, "all").items():
        if path in before or path in leftovers or not _is_under(path, paths):
            continue
        if path in earlier or path.startswith(untracked):
            if earlier.get(path) or (path in paths and not is_tracked):
                before[path] = earlier.get(path)
        else:
            before[path] = uncommitted.committed(checkout.root, "HEAD", path) if is_tracked else None
    changes = [
        Change(path, before[path], checkout.disk.read(path)) for path in sorted(before) if _is_under(path, paths)
    ]
    changes = [change for change in changes if change.before != change.after]
    for path in paths:
        if not any(_is_under(change.path, [path]) for change in changes):
            why = (
                ""
                if git.find_repository(checkout.root)
                else "; without git, only the files that sets changed are known"
            )
            raise BadInput(f"{path or '.'} has no edit to capture{why}")
    return changes


def _is_under(path: str, tops: Sequence[str]) -> bool:
    return not tops or any(not top or f"{path}/".startswith(f"{top}/") for top in tops)
