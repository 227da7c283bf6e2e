"""A checkout as it would be with neither its applied sets nor its uncommitted edits."""

from collections.abc import Mapping
from pathlib import Path

from tfpatch.effects.checkout import baselines, uncommitted
from tfpatch.effects.checkout.base_finder import BaseFinder
from tfpatch.effects.checkout.state import Checkout
from tfpatch.effects.checkout.uncommitted import Untracked
from tfpatch.ground.system import git
from tfpatch.model.layout import places
from tfpatch.model.tree.folder import FolderTree
from tfpatch.model.tree.view import Overlay


def uncommitted_sources(root: Path) -> dict[str, bool]:
    """List the files of the build that differ from HEAD, each with whether HEAD has it."""
    if not git.find_repository(root) or not git.resolve(root, "HEAD"):
        return {}

    source_roots = places.source_roots(FolderTree(root))
    sources = {}
    for path, is_in_head in uncommitted.differing_paths(root, untracked=Untracked.ALL).items():
        # Files elsewhere, such as a user's notes at the root, are no part of the build.
        top_folder, _, below = path.partition("/")
        if below and top_folder in source_roots:
            sources[path] = is_in_head
    return sources


def committed_tree(checkout: Checkout) -> Overlay | None:
    """Return the tree with no set and no uncommitted edit, or None if git does not hold it."""
    # A tarball may have been unpacked within some other repository.
    if not git.ask(checkout.root, "ls-tree", "HEAD"):
        return None
    differing = uncommitted.differing_paths(checkout.root, untracked=Untracked.ALL)
    return tree_before_any_change(checkout, differing)


def tree_before_any_change(checkout: Checkout, uncommitted_paths: Mapping[str, bool]) -> Overlay:
    """Return the tree without its sets, and with these paths as HEAD has them.

    `uncommitted_paths` is as `uncommitted_sources` gives it.
    """
    base = baselines.tree_without_sets(checkout)
    finder = BaseFinder(checkout)
    for path, is_in_head in uncommitted_paths.items():
        # A file that a set adds counts as new, even if it has been committed since.
        if path in base.files and base.files[path] is None:
            continue

        if not is_in_head:
            base.files[path] = None
        elif finder.has_own_commit(path):
            # Likewise, a set's edit still counts as a change once it has been committed.
            base.files[path] = finder.committed_without_sets(path)
        else:
            base.files[path] = uncommitted.committed_file(checkout.root, "HEAD", path)
    return base
