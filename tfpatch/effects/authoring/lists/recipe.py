"""Finding the list of patches in a conda recipe, and putting another list in its place.

A meta.yaml is a Jinja template whose comments have a meaning, so no YAML library can read it. Both
kinds of recipe are read by their lines, and nothing in them is run. What is not understood within
the list is refused. `selectors` and `branches` read and write the list of each kind.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tfpatch.effects.authoring.lists import branches, selectors
from tfpatch.effects.authoring.lists.recipe_lines import Line
from tfpatch.effects.authoring.lists.rows import Row
from tfpatch.ground.system.errors import BadInput
from tfpatch.ground.text import plain_text
from tfpatch.model.sets.folder import read_file
from tfpatch.model.sets.table import decode

_WITH_BRANCHES = "recipe.yaml"  # rattler-build's; conda-build's has selectors
_FILE_NAMES = (_WITH_BRANCHES, "meta.yaml")

_KEY = re.compile(r"(?P<margin> *(?:- +)?)patches:\s*(?P<value>[^#]*?)\s*(?:#.*)?")
_UPSTREAM = re.compile(r"\btensorflow/tensorflow(?![\w-])")
_JINJA_CONSTANT = re.compile(r"""\{%-?\s*set\s+(?P<name>\w+)\s*=\s*(?P<value>.*?)\s*-?%\}""")
_CONTEXT_CONSTANT = re.compile(r" +(?P<name>\w+):\s*(?P<value>[^#]*?)\s*(?:#.*)?")
# The one filter that is allowed renames a release candidate, and leaves a release's number alone.
_TAG = re.compile(
    r"(?:/archive/(?:refs/tags/)?|(?:git_rev|git_tag|tag|rev):\s*[\"']?)"
    r"v(?P<number>\d+\.\d+\.\d+|\$?\{\{\s*(?P<name>\w+)\s*(?:[.|]\s*replace\(.\.rc.*?)?\}\})"
    r"(?:\.tar\.gz|\.zip|[\"']?\s*$)",
    re.MULTILINE,
)


@dataclass(frozen=True, kw_only=True)
class _List:
    """Where one `patches:` is. The numbers are indexes of the recipe's lines."""

    key: int
    end: int
    column: int  # of the key
    keys_above: str  # the text of its source's other keys
    keys_below: str


def find(path: Path) -> Path | None:
    """Return the recipe that a path is, or that a folder holds."""
    if not path.is_dir():
        return path if path.suffix == ".yaml" else None
    for name in _FILE_NAMES:
        if (path / name).is_file():
            return path / name
    return None


class Recipe:
    """A recipe's text. If it has several sources, the list is that of TensorFlow's own."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.file = read_file(path, root=path.resolve().parent)
        self.text = decode(plain_text.with_lf(self.file.data), where=str(path))
        self._has_branches = path.name == _WITH_BRANCHES
        self._lines = []
        constants = _constants(self.text)
        for number, text in enumerate(self.text.split("\n"), start=1):
            self._lines.append(Line(text=text, number=number, recipe=path, constants=constants))

        self._lists = []
        for index, line in enumerate(self._lines):
            if key := _KEY.fullmatch(line.text):
                self._lists.append(self._list_at(index, column=len(key["margin"])))

    @property
    def has_list(self) -> bool:
        """Whether any source has a list of patches."""
        return bool(self._lists)

    def rows(self) -> list[Row]:
        """Read the list."""
        lines = self._lines_of(self._own_list())
        if self._has_branches:
            return branches.read(lines)
        return selectors.read(lines)

    def other_lists(self) -> list[int]:
        """Return the line of each list that belongs to another source."""
        own_list = self._own_list()
        return [other.key + 1 for other in self._lists if other is not own_list]

    def release_tag(self) -> str | None:
        """Return the tag that the source is fetched at, if the recipe plainly states one."""
        own_list = self._own_list()
        source = f"{own_list.keys_above}\n{own_list.keys_below}"
        numbers = set()
        for tag in _TAG.finditer(source):
            numbers.add(self._lines[0].constants.get(tag["name"], tag["number"]))
        if len(numbers) == 1 and re.fullmatch(r"\d+\.\d+\.\d+", min(numbers)):
            return f"v{min(numbers)}"
        return None

    def with_rows(self, rows: Sequence[Row]) -> bytes:
        """Return the recipe with this list. Nothing outside the list changes."""
        if list(rows) == self.rows():
            return self.file.data
        own_list = self._own_list()
        old_lines = self._lines_of(own_list)
        items = [line for line in old_lines if line.is_item]
        indent = items[0].indent if items else own_list.column + 2

        texts = [line.text for line in self._lines]
        # A selector on the key would leave a new, unconditional patch without its key.
        texts[own_list.key] = re.sub(r"\s*(\[\]|#.*\[.*\])\s*$", "", texts[own_list.key])
        if self._has_branches:
            new_texts = branches.write(rows, indent=indent)
        else:
            new_texts = selectors.write(rows, indent=indent, old_lines=old_lines)
        texts[own_list.key + 1 : own_list.end] = new_texts
        return plain_text.encode_like(self.file.data, "\n".join(texts))

    def _lines_of(self, patch_list: _List) -> list[Line]:
        return self._lines[patch_list.key + 1 : patch_list.end]

    def _own_list(self) -> _List:
        if not self._lists:
            raise BadInput(f"{self.path} has no list `patches:`")
        candidates = self._lists
        if _UPSTREAM.search(self._source_addresses()):
            candidates = []
            for patch_list in self._lists:
                if _UPSTREAM.search(patch_list.keys_above + patch_list.keys_below):
                    candidates.append(patch_list)
        if len(candidates) != 1:
            lines = ", ".join(str(patch_list.key + 1) for patch_list in candidates or self._lists)
            raise BadInput(
                f"{self.path} has no one list of patches that is plainly TensorFlow's",
                problems=[f"`patches:` is on line {lines}"],
            )

        (own_list,) = candidates
        key = self._lines[own_list.key]
        if not re.search(r"patches:\s*(\[\]\s*)?(#.*)?$", key.text):
            raise key.error("write the patches below the key, one on each line")
        if selectors.depth_after(own_list.keys_above.split("\n")) > 0:
            raise key.error("the list is under a condition; move that into the list")
        return own_list

    def _source_addresses(self) -> str:
        """Return the addresses that sources are fetched from, which a home page is not."""
        addresses = re.findall(r"^[ -]*(?:url|git_url|git):.*(?:\n +- \w+://.*)*", self.text, re.M)
        return "\n".join(addresses)

    def _list_at(self, key: int, *, column: int) -> _List:
        last_content = key
        limit = key + 1
        for line in self._lines[key + 1 :]:
            if line.is_content:
                if line.indent < column or (line.indent == column and not line.is_item):
                    break
                last_content = limit
            limit += 1

        # What lies between the last patch and the next key may belong to either.
        end = last_content + 1
        for index in range(end, limit):
            line = self._lines[index]
            is_open = selectors.depth_after(above.text for above in self._lines[key:end]) > 0
            is_own_comment = line.is_comment and (line.indent > column or ".patch" in line.text)
            if is_open or is_own_comment:
                end = index + 1
            elif line.text.strip():
                break
        return _List(
            key=key,
            end=end,
            column=column,
            keys_above=self._keys_above(key, column=column),
            keys_below=self._keys_below(limit, column=column),
        )

    def _keys_above(self, key: int, *, column: int) -> str:
        texts: list[str] = []
        if self._lines[key].is_item:
            return ""
        for line in reversed(self._lines[:key]):
            if not line.is_comment:
                texts.insert(0, line.text)
            if line.is_content and line.indent < column:
                break  # the source's first key, with its dash, or else `source:`
        return "\n".join(texts)

    def _keys_below(self, start: int, *, column: int) -> str:
        texts = []
        for line in self._lines[start:]:
            if line.is_content and line.indent < column:
                break
            if line.is_content:
                texts.append(line.text)
        return "\n".join(texts)


def _constants(text: str) -> dict[str, str]:
    """Return the recipe's variables that are set once, to a plain string."""
    settings = list(_JINJA_CONSTANT.finditer(text))
    if context := re.search(r"^context:.*\n((?:[ #].*\n|\n)*)", text, re.MULTILINE):
        settings += filter(None, map(_CONTEXT_CONSTANT.fullmatch, context[1].split("\n")))

    names = [setting["name"] for setting in settings]
    constants = {}
    for setting in settings:
        plain = re.fullmatch(r"""(["'])([\w./+-]*)\1|(\d+\.\d+\.\d+)""", setting["value"])
        if plain and names.count(setting["name"]) == 1:
            constants[setting["name"]] = plain[2] or plain[3] or ""
    return constants
