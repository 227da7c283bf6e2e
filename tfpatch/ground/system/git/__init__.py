"""Every call to git.

Each function takes the folder that git runs in. None heeds the variables, such as GIT_DIR, that
would redirect git to another repository, and none changes the environment of this process.

`history` and `transfer` go through GitPython, whose import takes half as long as a whole `apply`.
They import it on first use, so plain `apply` and `status` must keep to the other modules.
"""

from tfpatch.ground.system.git.history import (
    Commit,
    commit,
    commits,
    merge_base,
    stable_name,
    tags,
)
from tfpatch.ground.system.git.merging import merge_file
from tfpatch.ground.system.git.objects import Objects, TreeEntry, checked_out, tree_entries
from tfpatch.ground.system.git.process import GitFailed, ask, in_background, line, paths, run
from tfpatch.ground.system.git.repository import (
    Repository,
    find_repository,
    resolve,
    resolve_commit,
    resolve_tree,
)
from tfpatch.ground.system.git.transfer import remote_tags, with_progress

__all__ = [
    "Commit",
    "GitFailed",
    "Objects",
    "Repository",
    "TreeEntry",
    "ask",
    "checked_out",
    "commit",
    "commits",
    "find_repository",
    "in_background",
    "line",
    "merge_base",
    "merge_file",
    "paths",
    "remote_tags",
    "resolve",
    "resolve_commit",
    "resolve_tree",
    "run",
    "stable_name",
    "tags",
    "tree_entries",
    "with_progress",
]
