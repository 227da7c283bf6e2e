"""Typed reading of one TOML table, with errors that say where and what."""

import re
import tomllib
from collections.abc import Iterable
from typing import Any, TypeVar

from packaging.specifiers import SpecifierSet

from tfpatch.ground.system.errors import BadInput, did_you_mean

T = TypeVar("T")

_MOST_LEVELS, _MOST_NAME_BYTES = 100, 255
_KINDS = {
    str: "a string in quotes",
    int: "a whole number",
    bool: "true or false",
    list: "a list",
    dict: "a table",
}


def path_problem(path: str) -> str | None:
    """Why a relative path may not be used, if it may not."""
    parts = path.split("/")
    if "\\" in path or re.search(r"[\x00-\x1f]", path):
        return "holds a backslash or a control character"
    if len(parts) > _MOST_LEVELS or any(
        len(part.encode(errors="replace")) > _MOST_NAME_BYTES for part in parts
    ):
        return f"is nested more than {_MOST_LEVELS} levels deep, or has a name of more than {_MOST_NAME_BYTES} bytes"
    if {"", ".", ".."} & set(parts):
        return "must be a relative path without `.`, `..` or empty parts"
    if {".git", ".tfpatch"} & {part.lower() for part in parts}:
        return "lies in the folder of git or of tfpatch"
    return None


def version_range(text: str, prereleases: bool | None = None) -> SpecifierSet:
    """Raises ValueError. A number of thousands of digits would otherwise fail only when it is compared."""
    if re.search(r"\d{20}", text):
        raise ValueError(text)
    return SpecifierSet(text, prereleases=prereleases)


def top_table(data: bytes, where: str, format_: int, keys: Iterable[str]) -> tuple["Table", str]:
    """A file's table and its text. Its format is looked at first, since a newer one may have other keys."""
    try:
        text = data.decode("utf-8-sig")
        values = tomllib.loads(text)
    except UnicodeDecodeError as error:
        raise BadInput(f"{where} is not UTF-8 text", hint="Save it as UTF-8.") from error
    except ValueError as error:
        raise BadInput(
            f"{where} is not valid TOML: {error}", problems=_line_at_fault(text, error)
        ) from error
    if (found := Table(values, where, values).required("format", int)) != format_:
        hint = "Upgrade tfpatch." if found > format_ else ""
        raise BadInput(
            f"{where} has format {found}, and this tfpatch reads format {format_}", hint=hint
        )
    return Table(values, where, keys), text


def _line_at_fault(text: str, error: ValueError) -> list[str]:
    """Quote the line, so that a no-break space or a stray CR can be seen. tomllib has it only in its message."""
    place = re.search(r"at line (\d+)", str(error))
    if not place:
        return []
    line = text.split("\n")[int(place[1]) - 1].removesuffix("\r")
    return [f"the line is {line[:100]!r}"]


class Table:
    def __init__(self, values: dict[str, Any], where: str, keys: Iterable[str]) -> None:
        self.values = values
        self.where = where
        for key in values.keys() - set(keys):
            raise self.error(f"unknown key {key!r}{did_you_mean(key, keys)}")

    def error(self, message: str) -> BadInput:
        return BadInput(f"{self.where}: {message}")

    def optional(self, key: str, kind: type[T]) -> T | None:
        value = self.values.get(key)
        if value is not None and type(value) is not kind:
            why = "; as a number, 2.10 cannot be told from 2.1" * (
                kind is str and type(value) is float
            )
            raise self.error(f"`{key}` must be {_KINDS[kind]}, not {value!r}{why}")
        return value

    def required(self, key: str, kind: type[T]) -> T:
        value = self.optional(key, kind)
        if value is None:
            raise self.error(f"`{key}` is missing")
        return value

    def matching(self, key: str, pattern: str, description: str) -> str:
        value = self.required(key, str)
        if not re.fullmatch(pattern, value):
            raise self.error(f"`{key}` must be {description}, not {value!r}")
        return value

    def choice(self, key: str, choices: tuple[str, ...], default: str) -> str:
        value = self.optional(key, str) or default
        if value not in choices:
            raise self.error(f"`{key}` must be one of {', '.join(choices)}, not {value!r}")
        return value

    def strings(self, key: str) -> tuple[str, ...] | None:
        """A list of strings; a lone string counts as a list of one."""
        value = self.values.get(key)
        if value is None:
            return None
        items = value if isinstance(value, list) else [value]
        if not all(isinstance(item, str) and item for item in items):
            raise self.error(f"`{key}` must be a list of strings that are not empty, not {value!r}")
        return tuple(items)

    def lists(self, key: str, keys: Iterable[str] | None = None) -> dict[str, tuple[str, ...]]:
        values = self.optional(key, dict) or {}
        inner = Table(values, f"{self.where}: `{key}`", keys or values)
        return {name: inner.strings(name) or () for name in values}

    def labels(self, key: str, keys: Iterable[str]) -> dict[str, tuple[str, ...]]:
        found = self.lists(key, keys)
        for label in (label for labels in found.values() for label in labels):
            if not re.fullmatch(r"(@@?[\w.+~-]*)?(//[^\s:]*)?(:?[^\s:]+)?", label):
                raise self.error(f"`{key}`: {label!r} is not a Bazel label")
        return found

    def path(self, key: str) -> str | None:
        value = self.optional(key, str)
        return None if value is None else self._checked(key, value)

    def required_path(self, key: str) -> str:
        return self._checked(key, self.required(key, str))

    def paths(self, key: str) -> tuple[str, ...] | None:
        values = self.strings(key)
        return None if values is None else tuple(self._checked(key, value) for value in values)

    def _checked(self, key: str, path: str) -> str:
        path = path.removeprefix("./")
        if problem := path_problem(path):
            raise self.error(f"`{key}`: {path!r} {problem}")
        return path

    def releases(self) -> SpecifierSet:
        value = self.optional("tensorflow", str) or ""
        try:
            return version_range(value)
        except ValueError:
            raise self.error(
                f'`tensorflow` must be a range such as ">=2.13,<2.17" or "==2.15.*", not {value!r}'
            ) from None
