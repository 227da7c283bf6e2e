"""A workspace in the cache that links to the tree, so that the tree itself is never changed.

Below the run's folder of the cache:

    workspace/      links to the tree's top entries, with a WORKSPACE and a .bazelrc of our own
    vendored/NAME/  the same for each repository that lies inside the tree, such as XLA
    outside/NAME/   a stand-in for each repository that would be downloaded
    prebuilt/       the repository that is generated for the sets' own rules
"""

import os
from collections.abc import Mapping
from pathlib import Path

from packaging.version import Version

from tfpatch.effects.bazel.prebuilt import repository, support
from tfpatch.ground.system import cache

# The tree's own setup would download, and Bazel's links lead into the outputs of a full build.
_NOT_LINKED = ("WORKSPACE", "MODULE.bazel", "bazel-", ".")


def write(
    place: Path,
    *,
    root: Path,
    vendored: Mapping[str, str],
    outside_loads: support.Loads,
    bazel_version: Version,
) -> None:
    """Write the workspace for the tree at `root`. Files that are right already stay untouched.

    `vendored` has the folder of each repository inside the tree.
    """
    repository_folders = _write_stand_ins(place / "outside", outside_loads)
    for name, folder_in_tree in vendored.items():
        folder = place / "vendored" / name
        cache.mirror(folder, {**_links_into(root / folder_in_tree), "WORKSPACE": b""})
        repository_folders[name] = str(folder)

    # Its rules are written after the queries, but those already need it to exist.
    generated = place / repository.NAME
    if not generated.exists():
        cache.mirror(generated, {"WORKSPACE": b""})
    repository_folders[repository.NAME] = str(generated)

    own_files = {
        "WORKSPACE": os.fsencode(support.workspace_text(repository_folders)),
        ".bazelrc": _bazelrc(bazel_version).encode(),
        ".bazelversion": f"{bazel_version}\n".encode(),
    }
    cache.mirror(place / "workspace", {**_links_into(root), **own_files})


def _write_stand_ins(folder: Path, outside_loads: support.Loads) -> dict[str, str]:
    """Write the stand-ins for outside repositories, and return the folder of each."""
    files = support.repositories(outside_loads)
    cache.mirror(folder, files)
    folders = {}
    for path in files:
        name, _, _ = path.partition("/")
        folders[name] = str(folder / name)
    return folders


def _bazelrc(bazel_version: Version) -> str:
    lines = [
        *support.offline_flags(bazel_version.major),
        # TensorFlow's macros do not load without these two.
        "common --experimental_cc_shared_library --experimental_repo_remote_exec",
        # This makes no bazel-* links, which `//...` would walk into.
        "build --symlink_prefix=/",
        f"try-import %workspace%/../{repository.NAME}/{repository.WHEEL_FLAGS}",
    ]
    return "\n".join(lines) + "\n"


def _links_into(folder: Path) -> dict[str, Path]:
    """Choose the entries of a folder of the tree that its counterpart links to."""
    links = {}
    for entry in folder.iterdir():
        # bazelisk's settings can name the mirror that it must download from.
        if entry.name == ".bazeliskrc" or not entry.name.startswith(_NOT_LINKED):
            links[entry.name] = entry
    return links
