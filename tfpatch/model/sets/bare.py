"""Bare sets: a patch file or a quilt series, which has no manifest, read as a set.

A manifest is made up for it and kept among its files, so that all later code sees a usual set.
"""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

from tfpatch.ground.system.errors import BadInput
from tfpatch.ground.system.files import File
from tfpatch.ground.system.frozen import frozen
from tfpatch.ground.text import plain_text
from tfpatch.model.sets.folder import read_file, read_folder

MADE_UP_MANIFEST = ".patchset.toml"  # hidden, so that no set's own folder can hold it
FIRST_VERSION = "0.1.0"  # of a set that tfpatch starts for its user
SERIES = "series"
SUFFIXES = (".patch", ".diff")
SERIES_ENTRY = re.compile(r"(?P<name>.+?)(?:\s+-p\s*(?P<strip>\d+))?")

# The keys and values of one table of a manifest. Those that are None or empty are not written.
Options = Mapping[str, str | int | bool | tuple[str, ...] | None]


@frozen
class BareOptions:
    """What a manifest would say of a bare set: its name, and the keys of each `[[patch]]`.

    None stands for an option that was not given.
    """

    name: str | None = None
    base: str | None = None
    strip: int | None = None
    fuzz: int | None = None
    nearest: bool | None = None


NO_OPTIONS = BareOptions()


class SeriesEntry(NamedTuple):
    """One patch of a quilt series."""

    source: str  # its path from the series' folder
    strip: int | None  # from its -pN, if it has one


def is_bare(path: Path) -> bool:
    """Return whether a path can be read as a bare set: any file, or a folder with a series."""
    if path.is_dir():
        return (path / SERIES).is_file()
    return path.is_file()


def safe_name(text: str) -> str:
    """Return the text as a name that a set may have."""
    name = re.sub(r"[^A-Za-z0-9_.+-]+", "_", text).lstrip(".+-")
    return name or "patch"


def read_as_set(path: Path, options: BareOptions) -> dict[str, File]:
    """Return the files of a bare set, with the manifest that is made up for them."""
    real_path = path.resolve()
    contents = _read(real_path)
    if real_path.is_dir():
        default_name = real_path.name
        entries = series_entries(contents[SERIES].data, real_path / SERIES)
    else:
        default_name = path.stem  # of a link, its own name
        entries = [SeriesEntry(source=real_path.name, strip=None)]
    if not entries:
        raise BadInput(f"{real_path / SERIES} lists no patch")

    patches = [_patch_table(entry, options) for entry in entries]
    name = options.name or safe_name(default_name)
    text = manifest_text(name, version="0", top={}, patches=patches)
    contents[MADE_UP_MANIFEST] = File(text.encode(errors="replace"))
    return contents


def _patch_table(entry: SeriesEntry, options: BareOptions) -> Options:
    table = {"source": entry.source, **asdict(options)}
    del table["name"]
    if entry.strip is not None:
        table["strip"] = entry.strip
    return table


def _read(path: Path) -> dict[str, File]:
    """Return the patch, or the series and the patches that it lists."""
    if not path.is_dir():
        return {path.name: read_file(path, root=path.resolve().parent)}
    root = path.resolve()
    series = read_file(path / SERIES, root=root)
    contents = {SERIES: series}
    for entry in series_entries(series.data, path / SERIES):
        contents[entry.source] = read_file(path / entry.source, root=root)
    return contents


def series_entries(data: bytes, where: Path) -> list[SeriesEntry]:
    """Parse the series file at `where`. Each patch must exist, and be listed once."""
    entries = []
    first_lines: dict[str, int] = {}
    for number, raw_line in enumerate(re.split(r"[\r\n]", plain_text.decode(data)), start=1):
        line, _ = split_series_line(raw_line)
        if not line:
            continue
        place = f"{where}:{number}"
        match = SERIES_ENTRY.fullmatch(line)
        # A name may hold spaces, so any other option, such as -R, ends up in it.
        if not match or re.search(r"\s-\w", match["name"]):
            raise BadInput(f"{place}: of quilt's options, only -pN is understood: {line!r}")
        name = match["name"]
        if not (where.parent / name).is_file():
            raise BadInput(f"{place}: there is no file {name!r}")
        source = name.removeprefix("./")
        if source in first_lines:
            raise BadInput(f"{place}: {name} is listed on line {first_lines[source]} too")
        first_lines[source] = number
        strip = int(match["strip"]) if match["strip"] else None
        entries.append(SeriesEntry(source=source, strip=strip))
    return entries


def split_series_line(line: str) -> tuple[str, str]:
    """Return a line of a series without its comment, and that comment with its `#`."""
    entry = re.sub(r"(^|\s)#.*", "", line)
    return entry.strip(), line[len(entry) :].strip()


def manifest_text(name: str, version: str, top: Options, patches: Sequence[Options]) -> str:
    """Write a manifest. `top` has more keys for the set itself."""
    text = table_text({"format": 1, "name": name, "version": version, **top})
    for patch in patches:
        text += f"\n[[patch]]\n{table_text(patch)}"
    return text


def table_text(values: Options) -> str:
    """Write the keys of one table, each on a line."""
    text = ""
    for key, value in values.items():
        if value not in (None, "", ()):
            # JSON writes strings, lists of them, numbers and booleans as TOML does.
            text += f"{key} = {json.dumps(value, ensure_ascii=False)}\n"
    return text


def has_changed(source: Path, contents: Mapping[str, File]) -> bool:
    """Return whether the set at `source`, bare or not, differs from this copy of it."""
    if MADE_UP_MANIFEST not in contents:
        return read_folder(source) != contents
    current = _read(source)
    current[MADE_UP_MANIFEST] = contents[MADE_UP_MANIFEST]  # it follows from the rest
    return current != contents
