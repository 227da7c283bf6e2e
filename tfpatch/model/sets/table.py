"""Reading typed values from TOML tables, with errors that say where and what is wrong."""

import re
import tomllib
from collections.abc import Collection
from enum import StrEnum
from typing import Any, TypeVar

from packaging.specifiers import SpecifierSet

from tfpatch.ground.system.errors import BadInput, did_you_mean
from tfpatch.model.sets import conditions
from tfpatch.model.sets.conditions import Condition

AnyValue = TypeVar("AnyValue")
AnyChoice = TypeVar("AnyChoice", bound=StrEnum)

_MOST_LEVELS = 100
_MOST_NAME_BYTES = 255
_MOST_CHARACTERS_QUOTED = 100
_LABEL = r"(@@?[\w.+~-]*)?(//[^\s:]*)?(:?[^\s:]+)?"  # repository, package, name
_TYPE_NAMES = {
    str: "a string in quotes",
    int: "a whole number",
    bool: "true or false",
    list: "a list",
    dict: "a table",
}


def path_problem(path: str) -> str | None:
    """Say why a set may not use this relative path. Return None if it may."""
    names = path.split("/")
    if "\\" in path or re.search(r"[\x00-\x1f]", path):
        return "holds a backslash or a control character"
    longest_name = max(len(name.encode(errors="replace")) for name in names)
    if len(names) > _MOST_LEVELS or longest_name > _MOST_NAME_BYTES:
        return (
            f"is nested more than {_MOST_LEVELS} levels deep, "
            f"or has a name of more than {_MOST_NAME_BYTES} bytes"
        )
    if {"", ".", ".."}.intersection(names):
        return "must be a relative path without `.`, `..` or empty parts"
    # Some file systems ignore case, and there ".GIT" is git's folder too.
    if {".git", ".tfpatch"}.intersection(path.lower().split("/")):
        return "lies in the folder of git or of tfpatch"
    return None


def version_range(text: str, prereleases: bool | None = None) -> SpecifierSet:
    """Parse a range such as ">=2.13,<2.17", or raise ValueError."""
    # A number of thousands of digits would otherwise fail only when it is compared.
    if re.search(r"\d{20}", text):
        raise ValueError(text)
    return SpecifierSet(text, prereleases=prereleases)


def decode(data: bytes, *, where: str) -> str:
    """Return the text of a TOML file, without the byte order mark that some editors write."""
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise BadInput(f"{where} is not UTF-8 text", hint="Save it as UTF-8.") from error


def top_table(text: str, *, where: str, known_format: int, keys: Collection[str]) -> "Table":
    """Parse a TOML file, whose `format` must be the known one."""
    try:
        values = tomllib.loads(text)
    except ValueError as error:
        problems = _quote_line_at_fault(text, error)
        raise BadInput(f"{where} is not valid TOML: {error}", problems=problems) from error

    # The format is checked before the keys, since a newer one may have other keys.
    stated_format = Table(values, where=where, keys=values).required("format", int)
    if stated_format != known_format:
        raise BadInput(
            f"{where} has format {stated_format}, and this tfpatch reads format {known_format}",
            hint="Upgrade tfpatch." if stated_format > known_format else "",
        )
    return Table(values, where=where, keys=keys)


def _quote_line_at_fault(text: str, error: ValueError) -> list[str]:
    """Quote the line, so that a no-break space or a stray CR can be seen."""
    place = re.search(r"at line (\d+)", str(error))  # tomllib has it only in its message
    if not place:
        return []
    line = text.split("\n")[int(place[1]) - 1].removesuffix("\r")
    return [f"the line is {line[:_MOST_CHARACTERS_QUOTED]!r}"]


class Table:
    """One TOML table. Each method raises `BadInput` for a value that will not do.

    Args:
        where: How errors name the table.
        keys: The keys that it may have.
        line: The line of its header, or 0 if that is not known.
    """

    def __init__(
        self, values: dict[str, Any], *, where: str, keys: Collection[str], line: int = 0
    ) -> None:
        self.values = values
        self.where = where
        self.line = line
        for key in values:
            if key not in keys:
                raise self.error(f"unknown key {key!r}{did_you_mean(key, keys)}")

    def __contains__(self, key: str) -> bool:
        return key in self.values

    def error(self, message: str) -> BadInput:
        """Return an error about this table."""
        return BadInput(f"{self.where}: {message}")

    def optional(self, key: str, kind: type[AnyValue]) -> AnyValue | None:
        """Return a value of this type, or None if the key is absent."""
        value = self.values.get(key)
        if value is None or type(value) is kind:  # isinstance would take `true` for a number
            return value
        message = f"`{key}` must be {_TYPE_NAMES[kind]}, not {value!r}"
        if kind is str and isinstance(value, float):
            message += "; as a number, 2.10 cannot be told from 2.1"
        raise self.error(message)

    def required(self, key: str, kind: type[AnyValue]) -> AnyValue:
        """Return a value of this type."""
        value = self.optional(key, kind)
        if value is None:
            raise self.error(f"`{key}` is missing")
        return value

    def matching(self, key: str, pattern: str, *, description: str) -> str:
        """Return a string that matches a regular expression, which `description` puts in words."""
        value = self.required(key, str)
        if not re.fullmatch(pattern, value):
            raise self.error(f"`{key}` must be {description}, not {value!r}")
        return value

    def choice(self, key: str, *, default: AnyChoice) -> AnyChoice:
        """Return a member of the enum that `default` belongs to."""
        choices = type(default)
        value = self.optional(key, str) or default
        try:
            return choices(value)
        except ValueError:
            listed = ", ".join(choices)
            raise self.error(f"`{key}` must be one of {listed}, not {value!r}") from None

    def strings(self, key: str) -> tuple[str, ...] | None:
        """Return a list of strings, or None if the key is absent. A lone string is a list too."""
        value = self.values.get(key)
        if value is None:
            return None
        items = value if isinstance(value, list) else [value]
        if not all(isinstance(item, str) and item for item in items):
            raise self.error(f"`{key}` must be a list of strings that are not empty, not {value!r}")
        return tuple(items)

    def requirements(self, key: str) -> tuple[str, ...]:
        """Return a list of Python packages as pip takes them. None may come from an address."""
        texts = self.strings(key) or ()
        for text in texts:
            # Imported late: it is slow, and few sets need it.
            from packaging.requirements import InvalidRequirement, Requirement

            try:
                is_valid = not Requirement(text).url
            except InvalidRequirement:
                is_valid = False
            if not is_valid:
                raise self.error(f'`{key}` takes packages such as "scipy>=1.7", not {text!r}')
        return texts

    def lists(self, key: str, *, keys: Collection[str] = ()) -> dict[str, tuple[str, ...]]:
        """Return an inner table of lists of strings. With no `keys`, it may have any."""
        values = self.optional(key, dict) or {}
        inner = Table(values, where=f"{self.where}: `{key}`", keys=keys or values)
        return {name: inner.strings(name) or () for name in values}

    def labels(self, key: str, *, keys: Collection[str]) -> dict[str, tuple[str, ...]]:
        """Return an inner table of lists of Bazel labels."""
        lists = self.lists(key, keys=keys)
        for labels in lists.values():
            for label in labels:
                if not re.fullmatch(_LABEL, label):
                    raise self.error(f"`{key}`: {label!r} is not a Bazel label")
        return lists

    def path(self, key: str) -> str | None:
        """Return a safe relative path, or None if the key is absent."""
        if key not in self:
            return None
        return self.required_path(key)

    def required_path(self, key: str) -> str:
        """Return a safe relative path."""
        return self._safe_path(key, self.required(key, str))

    def paths(self, key: str) -> tuple[str, ...] | None:
        """Return a list of safe relative paths, or None if the key is absent."""
        values = self.strings(key)
        if values is None:
            return None
        return tuple(self._safe_path(key, value) for value in values)

    def _safe_path(self, key: str, path: str) -> str:
        path = path.removeprefix("./")
        problem = path_problem(path)
        if problem:
            raise self.error(f"`{key}`: {path!r} {problem}")
        return path

    def condition(self) -> Condition | None:
        """Return the entry's `when`, or None if it has none."""
        text = self.optional("when", str)
        if text is None:
            return None
        try:
            return conditions.parse(text)
        except ValueError as error:
            raise self.error(f"`when` cannot be {text!r}: {error}") from None

    def releases(self) -> SpecifierSet:
        """Return the range of TensorFlow releases. With no such key, it holds every release."""
        value = self.optional("tensorflow", str) or ""
        try:
            return version_range(value)
        except ValueError:
            raise self.error(
                f'`tensorflow` must be a range such as ">=2.13,<2.17" or "==2.15.*", not {value!r}'
            ) from None
