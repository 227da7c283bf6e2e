"""Following a file that the tree no longer has under the name that a patch knows.

A file is recognised by its words, as git recognises a rename by its lines.
"""

import posixpath
from collections import Counter

from tfpatch.ground.system.errors import Misfit
from tfpatch.model.tree.view import Tree, contents
from tfpatch.plan.draft import Draft

_LEAST_LIKENESS = 0.5  # git's own threshold for a rename


def moved_to(draft: Draft, path: str, old: bytes, base: Tree | None) -> str | None:
    """Find the file that is most like one which has gone from `path`, and had the contents `old`.

    Returns None if no file is enough like it, or if two are equally so.
    """
    old_words = _words(old)
    scores = {}
    for candidate in draft.all_paths:
        if _may_have_moved(path, to=candidate, base=base):
            scores[candidate] = _likeness(old_words, _words(contents(draft.tree, candidate)))

    best_score = max(scores.values(), default=0)
    best = [candidate for candidate, score in scores.items() if score == best_score]
    if best_score < _LEAST_LIKENESS or len(best) > 1:
        return None
    return best[0]


def _may_have_moved(path: str, *, to: str, base: Tree | None) -> bool:
    """Tell whether a file may have moved to another folder, or got another name in its own."""
    folder, name = posixpath.split(path)
    keeps_its_name = to.endswith(f"/{name}")
    if not base:
        # Only a base can show that a neighbour is new, and not a twin that was there all along.
        return keeps_its_name
    keeps_its_folder = posixpath.dirname(to) == folder
    return (keeps_its_name or keeps_its_folder) and not base.read(to)


def require_gone(draft: Draft, path: str, *, old: bytes, base: Tree | None) -> None:
    """Refuse if a file that a patch deletes, and that the tree lacks, may only have moved."""
    moved_path = moved_to(draft, path, old, base)
    if moved_path:
        problem = f"the patch deletes this file, and the tree has one like it at {moved_path}"
        raise Misfit(problem).in_file(path)


def require_renamed(draft: Draft, *, old_path: str, new_path: str, base: Tree | None) -> None:
    """Refuse unless the file at `new_path` is the one that a patch renames to it.

    This is for a tree that has only the new name. The name alone does not show that it is.
    """
    renaming = f"the patch renames {old_path} to it"
    original = base.read(old_path) if base else None
    if not original:
        raise Misfit(
            f"{renaming}. The tree has only that name, and without a `base` that has the old file, "
            "nothing shows that it is the same file"
        ).in_file(new_path)

    present = draft.read(new_path)
    if original.data == present:
        return  # an empty file has no words to compare
    if _likeness(_words(original.data), _words(present)) < _LEAST_LIKENESS:
        raise Misfit(f"{renaming}, and the tree has another file there").in_file(new_path)


def _words(data: bytes) -> Counter[bytes]:
    return Counter(data.split())


def _likeness(first: Counter[bytes], second: Counter[bytes]) -> float:
    """Measure the share of the longer file's words that the other has too, from 0 to 1."""
    common_count = (first & second).total()
    return common_count / max(first.total(), second.total(), 1)
