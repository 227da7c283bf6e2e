"""The pins file. docs/ci.md has its format."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from packaging.version import Version

from tfpatch.ground.system.errors import BadInput, did_you_mean
from tfpatch.model.sets import folder
from tfpatch.model.sets.table import Table, top_table

FORMAT = 1
_UPSTREAM = "https://github.com/tensorflow/tensorflow.git"
_KEYS = ("tag", "commit", "bazel", "python", "wheel")


@dataclass(frozen=True)
class Pin:
    tag: str
    commit: str | None
    bazel: str | None
    python: str | None
    wheel: Version | None

    @property
    def version(self) -> Version | None:
        """What its tag says, if that is a version."""
        return _version(self.tag)


@dataclass(frozen=True)
class Pins:
    path: Path
    repository: str
    releases: tuple[Pin, ...]

    def find(self, word: str) -> Pin:
        """By tag or by version. `2.15` means the latest pin of 2.15."""
        wanted = _version(word)
        depth = len(wanted.release) if wanted else 0
        exact = [
            pin for pin in self.releases if pin.tag == word or (depth > 2 and pin.version == wanted)
        ]
        within = [
            pin
            for pin in self.releases
            if depth == 2 and pin.version and str(pin.version).startswith(f"{wanted}.")
        ]
        for pin in (
            *exact,
            *sorted(within, key=lambda pin: pin.version or Version("0"), reverse=True),
        ):
            return pin
        raise BadInput(
            f"{self.path} has no pin for {word!r}{did_you_mean(word, (pin.tag for pin in self.releases))}",
            hint="`tfpatch pins` lists them; --pins names a file of your own.",
        )


def _version(text: str) -> Version | None:
    try:
        return Version(text)
    except ValueError:
        return None


def bundled_path() -> Path:
    package = Path(__file__).resolve().parents[2]
    return (
        package / "pins.toml"
        if (package / "pins.toml").exists()
        else package.parent / "ci/pins.toml"
    )


def load(given: Path | None = None, repository: str | None = None) -> Pins:
    path = (given or bundled_path()).resolve()
    if not path.is_file():
        raise BadInput(f"{given}, given as the pins file, is not a file")
    top, _ = top_table(
        folder.read_file(path, path.parent).data,
        str(path),
        FORMAT,
        ("format", "repository", "release"),
    )
    tables = top.optional("release", list) or []
    if not tables or not all(isinstance(table, dict) for table in tables):
        raise top.error("it needs at least one [[release]] table")
    pins = tuple(
        _pin(Table(table, f"{path}: [[release]] {at}", _KEYS)) for at, table in enumerate(tables, 1)
    )
    tags = [pin.tag for pin in pins]
    if len(set(tags)) < len(tags):
        raise top.error(f"{max(tags, key=tags.count)} is pinned twice")
    stated = top.optional("repository", str) or _UPSTREAM
    return Pins(
        path,
        _located(repository, Path.cwd()) if repository else _located(stated, path.parent),
        pins,
    )


def _located(repository: str, start: Path) -> str:
    """A folder becomes absolute. As for git, anything with a colon before its first slash is an address."""
    if repository.startswith("-") or re.search(r"[\x00-\x1f]", repository):
        raise BadInput(f"{repository!r} is neither a folder nor the address of a repository")
    return (
        repository
        if re.match(r"[^/]*:", repository)
        else str((start / os.path.expanduser(repository)).resolve())
    )


def _pin(table: Table) -> Pin:
    def optional(key: str, pattern: str, description: str) -> str | None:
        return table.matching(key, pattern, description) if key in table.values else None

    tag = table.matching(
        "tag", r"(?!.*\.\.)\w[\w.+/-]*(?<![./])", 'the name of a tag, such as "v2.16.1"'
    )
    commit = optional("commit", r"[0-9a-fA-F]{40}", "all 40 digits of a commit's id")
    wheel = optional("wheel", r"v?\d+\.\d+(\.\d+((a|b|rc)\d+)?)?", 'a version such as "2.16.1"')
    return Pin(
        tag,
        commit and commit.lower(),
        optional("bazel", r"\d+\.\d+\.\d+", 'a version such as "6.5.0"'),
        optional("python", r"3\.\d+(\.\d+)?", 'a version such as "3.11"'),
        _version(wheel or tag),
    )


def with_commits(pins: Pins, commits: dict[str, str]) -> bytes:
    """The file with these tags' commits added. Its comments stay."""
    import tomlkit

    document = tomlkit.parse(pins.path.read_bytes().decode("utf-8-sig"))
    tables: Any = document["release"]
    for table in tables:
        if table["tag"] in commits and "commit" not in table:
            table["commit"] = commits[table["tag"]]
    return tomlkit.dumps(document).encode()
