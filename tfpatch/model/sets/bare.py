"""A patch file or a quilt folder as a set, with a manifest that is made up for it."""

import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from tfpatch.ground.system.errors import BadInput
from tfpatch.ground.system.files import File
from tfpatch.ground.text import plain_text
from tfpatch.model.sets.folder import read_file, read_folder

MADE_UP_MANIFEST = ".patchset.toml"  # hidden, so that no set's own folder can hold it
SERIES = "series"
SUFFIXES = (".patch", ".diff")

Options = Mapping[str, str | int | bool | None]


def is_bare(path: Path) -> bool:
    return (path / SERIES).is_file() if path.is_dir() else path.is_file()


def default_name(path: Path) -> str:
    return safe_name(path.resolve().name if path.is_dir() else path.stem)


def safe_name(stem: str) -> str:
    return re.sub(r"[^A-Za-z0-9_.+-]+", "_", stem).lstrip(".+-") or "patch"


def read(path: Path) -> dict[str, File]:
    """Its files, without the manifest."""
    if not path.is_dir():
        return {path.name: read_file(path, path.resolve().parent)}
    series = read_file(path / SERIES, path.resolve())
    listed = (name for name, _ in series_entries(series.data, path / SERIES))
    return {SERIES: series, **{name: read_file(path / name, path.resolve()) for name in listed}}


def series_entries(data: bytes, where: Path) -> Iterator[tuple[str, int | None]]:
    """Each patch with its strip level, if that is stated."""
    seen: dict[str, int] = {}
    for number, line in enumerate(re.split(r"[\r\n]", plain_text.decode(data)), 1):
        if line := re.sub(r"(^|\s)#.*", "", line).strip():
            entry = re.fullmatch(r"(.+?)(?:\s+-p\s*(\d+))?", line)
            if not entry or re.search(r"\s-\w", entry[1]):
                raise BadInput(
                    f"{where}:{number}: of quilt's options, only -pN is understood: {line!r}"
                )
            if not (where.parent / entry[1]).is_file():
                raise BadInput(f"{where}:{number}: there is no file {entry[1]!r}")
            if (first := seen.setdefault(entry[1].removeprefix("./"), number)) != number:
                raise BadInput(f"{where}:{number}: {entry[1]} is listed on line {first} too")
            yield entry[1].removeprefix("./"), int(entry[2]) if entry[2] else None


def manifest_text(name: str, version: str, top: Options, patches: list[Options]) -> str:
    def table(values: Options) -> str:
        return "".join(
            f"{key} = {json.dumps(v, ensure_ascii=False)}\n"
            for key, v in values.items()
            if v not in (None, "")
        )

    head = table({"format": 1, "name": name, "version": version, **top})
    return head + "".join(f"\n[[patch]]\n{table(patch)}" for patch in patches)


def with_manifest(
    path: Path, contents: Mapping[str, File], name: str, options: Options
) -> dict[str, File]:
    entries = (
        series_entries(contents[SERIES].data, path / SERIES)
        if path.is_dir()
        else [(path.name, None)]
    )
    patches: list[Options] = [
        {"source": source, **options, **({} if strip is None else {"strip": strip})}
        for source, strip in entries
    ]
    if not patches:
        raise BadInput(f"{path / SERIES} lists no patch")
    return {
        **contents,
        MADE_UP_MANIFEST: File(manifest_text(name, "0", {}, patches).encode(errors="replace")),
    }


def has_changed(source: Path, contents: Mapping[str, File]) -> bool:
    """Whether a set of either kind differs from this copy of it."""
    if MADE_UP_MANIFEST not in contents:
        return read_folder(source) != contents
    return {**read(source), MADE_UP_MANIFEST: contents[MADE_UP_MANIFEST]} != contents
