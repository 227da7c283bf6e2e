"""The pins file, which lists TensorFlow releases by tag and commit. docs/ci.md has its format."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from packaging.version import Version

from tfpatch.ground.system.errors import BadInput, did_you_mean
from tfpatch.model.sets import folder
from tfpatch.model.sets.table import Table, decode, top_table

FORMAT = 1
_UPSTREAM = "https://github.com/tensorflow/tensorflow.git"
_TOP_KEYS = ("format", "repository", "release")
_RELEASE_KEYS = ("tag", "commit", "bazel", "python", "wheel")
# A tag becomes part of a ref and of a folder's name, so it may not hold "..".
_TAG = r"(?!.*\.\.)\w[\w.+/-]*(?<![./])"
_WHEEL = r"v?\d+\.\d+(\.\d+((a|b|rc)\d+)?)?"


@dataclass(frozen=True, kw_only=True)
class Pin:
    """One release, with the versions of the tools that suit it where those are known."""

    tag: str
    commit: str | None = None
    bazel: str | None = None
    python: str | None = None
    wheel: Version | None = None  # of the pip package that stands for it

    @property
    def version(self) -> Version | None:
        """The version that the tag names, or None if it names none."""
        return _version_or_none(self.tag)


@dataclass(frozen=True, kw_only=True)
class Pins:
    """A whole pins file."""

    path: Path
    repository: str  # an address, or an absolute folder
    releases: tuple[Pin, ...]

    def find(self, word: str) -> Pin:
        """Return the pin with this tag or version. `2.15` means the latest pin of 2.15."""
        wanted = _version_or_none(word)
        depth = len(wanted.release) if wanted else 0
        of_that_minor: dict[Version, Pin] = {}
        for pin in self.releases:
            if pin.tag == word or (depth > 2 and pin.version == wanted):
                return pin
            if depth == 2 and pin.version and str(pin.version).startswith(f"{wanted}."):
                of_that_minor.setdefault(pin.version, pin)
        if of_that_minor:
            return of_that_minor[max(of_that_minor)]
        tags = [pin.tag for pin in self.releases]
        raise BadInput(
            f"{self.path} has no pin for {word!r}{did_you_mean(word, tags)}",
            hint="`tfpatch pins` lists them; --pins names a file of your own.",
        )


def _version_or_none(text: str) -> Version | None:
    try:
        return Version(text)
    except ValueError:
        return None


def bundled_path() -> Path:
    """Return the pins file that comes with tfpatch."""
    package = Path(__file__).resolve().parents[2]
    installed = package / "pins.toml"
    if installed.exists():
        return installed
    return package.parent / "ci/pins.toml"  # tfpatch runs from its own repository


def load(given: Path | None = None, repository: str | None = None) -> Pins:
    """Read a pins file, by default the bundled one. `repository` overrides the one in the file."""
    path = (given or bundled_path()).resolve()
    if not path.is_file():
        raise BadInput(f"{given}, given as the pins file, is not a file")
    file = folder.read_file(path, root=path.parent)
    text = decode(file.data, where=str(path))
    top = top_table(text, where=str(path), known_format=FORMAT, keys=_TOP_KEYS)
    releases = _releases(top)
    stated = top.optional("repository", str) or _UPSTREAM
    if repository:
        located = _locate(repository, start=Path.cwd())
    else:
        located = _locate(stated, start=path.parent)
    return Pins(path=path, repository=located, releases=releases)


def _locate(repository: str, *, start: Path) -> str:
    """Return an address as it is, and a folder as an absolute path."""
    # git would take a leading dash for an option.
    if repository.startswith("-") or re.search(r"[\x00-\x1f]", repository):
        raise BadInput(f"{repository!r} is neither a folder nor the address of a repository")
    # As for git, anything with a colon before its first slash is an address.
    if re.match(r"[^/]*:", repository):
        return repository
    path = start / os.path.expanduser(repository)
    return str(path.resolve())


def _releases(top: Table) -> tuple[Pin, ...]:
    all_values = top.optional("release", list)
    if not all_values or not all(isinstance(values, dict) for values in all_values):
        raise top.error("it needs at least one [[release]] table")
    pins: dict[str, Pin] = {}
    for number, values in enumerate(all_values, start=1):
        pin = _pin(Table(values, where=f"{top.where}: [[release]] {number}", keys=_RELEASE_KEYS))
        if pin.tag in pins:
            raise top.error(f"{pin.tag} is pinned twice")
        pins[pin.tag] = pin
    return tuple(pins.values())


def _pin(table: Table) -> Pin:
    def optional(key: str, pattern: str, description: str) -> str | None:
        if key not in table:
            return None
        return table.matching(key, pattern, description=description)

    tag = table.matching("tag", _TAG, description='the name of a tag, such as "v2.16.1"')
    commit = optional("commit", r"[0-9a-fA-F]{40}", "all 40 digits of a commit's id")
    wheel = optional("wheel", _WHEEL, 'a version such as "2.16.1"')
    return Pin(
        tag=tag,
        commit=commit.lower() if commit else None,
        bazel=optional("bazel", r"\d+\.\d+\.\d+", 'a version such as "6.5.0"'),
        python=optional("python", r"3\.\d+(\.\d+)?", 'a version such as "3.11"'),
        wheel=_version_or_none(wheel or tag),
    )


def with_commits(pins: Pins, commits: Mapping[str, str]) -> bytes:
    """Return the file with these tags' commits added where it has none. Its comments stay."""
    import tomlkit  # slow to import, and only `pins` writes the file

    document = tomlkit.parse(decode(pins.path.read_bytes(), where=str(pins.path)))
    tables: Any = document["release"]
    for table in tables:
        if table["tag"] in commits and "commit" not in table:
            table["commit"] = commits[table["tag"]]
    return tomlkit.dumps(document).encode()
