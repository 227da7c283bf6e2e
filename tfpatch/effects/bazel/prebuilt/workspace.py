"""A workspace in the cache that links to the tree, so that the tree itself is never changed."""

import hashlib
import os
import shlex
from dataclasses import dataclass
from pathlib import Path

from packaging.version import Version

from tfpatch.effects.bazel.affected import Affected
from tfpatch.effects.bazel.prebuilt import support
from tfpatch.effects.bazel.prebuilt.prepared import BAZELS, REPOSITORY
from tfpatch.effects.bazel.tool import HOW_TO_GET, Bazel
from tfpatch.ground.system import progress
from tfpatch.ground.system.cache import mirror
from tfpatch.ground.system.errors import EnvironmentFault
from tfpatch.model.layout.packages import BUILD_NAMES

_NOT_LINKED = ("WORKSPACE", "MODULE.bazel", "bazel-", ".")


@dataclass(frozen=True)
class Outline:
    """What loading a tree depends on: its Starlark files, and the names of all others."""

    paths: list[str]  # those files, and all folders
    starlark: list[bytes]
    digest: str


def usable_version(bazel: Bazel) -> Version:
    """Ask for Bazel's version, and refuse one that the workspace is not written for."""
    version = bazel.version(may_start_server=False)
    if version.major not in BAZELS:
        message = f"--prebuilt needs Bazel 6 or 7, and {bazel.program} is {version}"
        raise EnvironmentFault(message, hint=HOW_TO_GET)
    return version


def write(affected: Affected, tree: Outline, version: Version, place: Path) -> None:
    """Write the workspace for this version of Bazel."""
    workspace = place / "workspace"
    workspace.mkdir(exist_ok=True)
    vendored = affected.packages.vendored
    stand_ins = support.repositories(support.outside_loads(tree.starlark, vendored))
    mirror(place / "outside", stand_ins)
    folders = {
        name: place / "outside" / name for name in {path.split("/")[0] for path in stand_ins}
    }
    for name, folder in vendored.items():
        folders[name] = place / "vendored" / name
        mirror(folders[name], {**_links(affected.root / folder), "WORKSPACE": b""})
    folders[REPOSITORY] = place / REPOSITORY
    if not folders[REPOSITORY].exists():
        mirror(folders[REPOSITORY], {"WORKSPACE": b""})
    flags = [
        *support.offline_flags(version.major),
        "common --experimental_cc_shared_library --experimental_repo_remote_exec",
        "build --symlink_prefix=/",
        f"try-import %workspace%/../{REPOSITORY}/wheel.bazelrc",
    ]
    own = {
        "WORKSPACE": support.workspace_text(
            {name: str(folder) for name, folder in folders.items()}
        ),
        ".bazelrc": "\n".join([*flags, ""]),
        ".bazelversion": f"{version}\n",
    }
    mirror(
        workspace,
        {**_links(affected.root), **{name: os.fsencode(body) for name, body in own.items()}},
    )


def rc_line(command: str, *flags: str) -> str:
    return " ".join([command, *map(shlex.quote, flags)]) + "\n"


def _links(folder: Path) -> dict[str, Path]:
    links = {}
    for entry in folder.iterdir():
        # bazelisk's settings can name the mirror that it must download from.
        if entry.name == ".bazeliskrc" or not entry.name.startswith(_NOT_LINKED):
            links[entry.name] = entry
    return links


@progress.step("reading the tree's BUILD files")
def outline(root: Path) -> Outline:
    paths, files, digest = [], [], hashlib.sha256()
    for folder, folders, names in os.walk(root):
        folders[:] = sorted(
            name for name in folders if not name.startswith(".") and name != "__pycache__"
        )
        paths.append(folder)
        digest.update(os.fsencode("\0".join([folder, *sorted(names), *folders, ""])))
        for name in sorted(names):
            if (name in BUILD_NAMES or name.endswith(".bzl")) and os.path.isfile(
                path := f"{folder}/{name}"
            ):
                paths.append(path)
                files.append(Path(path).read_bytes())
                digest.update(hashlib.sha256(files[-1]).digest())
    return Outline(paths, files, digest.hexdigest())
