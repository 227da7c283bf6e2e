"""Parsing a set's files into a `PatchSet`. docs/manifest.md describes the format."""

import functools
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TypeVar

from packaging.version import Version

from tfpatch.ground.system.errors import BadInput, did_you_mean
from tfpatch.ground.system.files import File
from tfpatch.ground.text.diff import binary, patchfile
from tfpatch.model.sets import selection
from tfpatch.model.sets.bare import MADE_UP_MANIFEST
from tfpatch.model.sets.conditions import Names
from tfpatch.model.sets.folder import MANIFEST
from tfpatch.model.sets.model import (
    Edit,
    Entry,
    NewFile,
    Op,
    OpKind,
    Patch,
    PatchSet,
    Replacement,
    Requirement,
    Unused,
    WrapperKind,
    XlaKernel,
)
from tfpatch.model.sets.table import Table, decode, path_problem, top_table, version_range

FORMAT = 1
SET_NAME = r"[A-Za-z0-9_][A-Za-z0-9_.+-]*"
_OP_NAME = r"_?[A-Z][A-Za-z0-9_]*(>[A-Z][A-Za-z0-9_]*)*"
_FILES_FOLDER = "files/"
_MOST_FUZZ = 3

# The keys of each kind of entry. Each kind also takes `tensorflow` and `when`.
_ENTRY_KEYS = {
    "file": "source file",
    "patch": "source base strip fuzz nearest",
    "op": "name kind wrapper definition kernels module user_wrapper gradient tests deps "
    "unused_inputs unused_outputs",
    "xla_kernel": "op kernels tests deps",
    "edit": "file rule add remove set new_rule after load import append replace with count",
}
_SET_KEYS = ("format", "name", "version", "summary", "tensorflow", "requires", "ignore")
_FLAG_KEYS = ("copts", "linkopts")

Contents = Mapping[str, File]
AnyEntry = TypeVar("AnyEntry", bound=Entry)


def parse(contents: Contents, source: str, names: Names | None = None) -> PatchSet:
    """Return the set that these files hold, with its entries selected by `names`.

    `source` says where the files came from: see `locations`.
    """
    patch_set = _parse(tuple(contents.items()), source)
    return selection.with_names(patch_set, names or {})


# One command reads an applied set again from the state's copy, and parsing patches is slow.
# The key is the files' contents, so the answer cannot be stale.
@functools.lru_cache(maxsize=8)
def _parse(files_by_path: tuple[tuple[str, File], ...], source: str) -> PatchSet:
    contents = dict(files_by_path)
    manifest = _Manifest(contents, source)
    top = manifest.top
    if "adopted" in top:
        _refuse_entries_beside_adopted(top)

    files = manifest.plain_files()
    for table in manifest.tables("file"):
        files.append(_file(table, contents))
    allowance = binary.Allowance()  # one limit on unpacked bytes for all of the set's patches
    patch_set = PatchSet(
        name=top.matching("name", SET_NAME, description="letters, digits and _ . + -"),
        version=_version(top),
        summary=top.optional("summary", str) or "",
        tensorflow=top.releases(),
        requires=tuple(_requirement(top, text) for text in top.strings("requires") or ()),
        files=_numbered(files),
        patches=_numbered(_patch(table, manifest, allowance) for table in manifest.tables("patch")),
        ops=tuple(_op(table, contents) for table in manifest.tables("op")),
        xla_kernels=tuple(_xla_kernel(table) for table in manifest.tables("xla_kernel")),
        edits=_numbered(_edit(table) for table in manifest.tables("edit")),
        source=source,
        contents=contents,
        ignore=top.strings("ignore") or (),
        test_requirements=top.requirements("test_requirements"),
        copts=_flags(top, "copts"),
        linkopts=_flags(top, "linkopts"),
    )
    if "adopted" in top:
        return _with_adopted_files(patch_set, top)
    return patch_set


def _refuse_entries_beside_adopted(top: Table) -> None:
    for kind in _ENTRY_KEYS:
        if kind in top:
            raise top.error(
                f"a set with [adopted] has no [[{kind}]]; put that into a set which requires it"
            )


def _with_adopted_files(patch_set: PatchSet, top: Table) -> PatchSet:
    # Imported late: it reads C++ and Python, which plain patches never need.
    from tfpatch.model.sets.adopted import for_tree, reading

    adopted = reading.read(top, patch_set.contents, name=patch_set.name, source=patch_set.source)
    form = for_tree.convert(adopted, patch_set.contents)
    adopted = replace(adopted, obstacles=tuple(form.obstacles))
    return replace(patch_set, adopted=adopted, files=tuple(form.files), ops=tuple(form.ops))


class _Manifest:
    """The manifest among a set's files, whether the user wrote it or `bare` made it up."""

    def __init__(self, contents: Contents, source: str) -> None:
        self.contents = contents
        self._source = source
        self._is_made_up = MADE_UP_MANIFEST in contents
        if self._is_made_up:
            where = source  # the user has never seen this manifest, so errors name the patch
            file = contents[MADE_UP_MANIFEST]
        elif MANIFEST in contents:
            where = f"{source}/{MANIFEST}"
            file = contents[MANIFEST]
        else:
            raise BadInput(f"{source} has no {MANIFEST}")
        self._text = decode(file.data, where=where)
        keys = [*_SET_KEYS, *_FLAG_KEYS, "test_requirements", "adopted", *_ENTRY_KEYS]
        self.top = top_table(self._text, where=where, known_format=FORMAT, keys=keys)

    def tables(self, kind: str) -> list[Table]:
        """Return each `[[kind]]` table."""
        all_values = self.top.values.get(kind, [])
        is_list = isinstance(all_values, list)
        if not is_list or not all(isinstance(values, dict) for values in all_values):
            raise self.top.error(f"write each `{kind}` as a [[{kind}]] table, with double brackets")

        lines = self._header_lines(kind)
        if len(lines) != len(all_values):  # inline tables, or a header inside a string
            lines = [0] * len(all_values)
        keys = [*_ENTRY_KEYS[kind].split(), "tensorflow", "when"]
        tables = []
        for values, line in zip(all_values, lines, strict=True):
            place = f"{self.top.where}:{line}" if line else self.top.where
            tables.append(Table(values, where=f"{place}: [[{kind}]]", keys=keys, line=line))
        return tables

    def _header_lines(self, kind: str) -> list[int]:
        """Return the line of each `[[kind]]`, which tomllib does not keep."""
        if self._is_made_up:
            return []
        header = re.compile(rf"\s*\[\[\s*{kind}\s*\]\]")
        numbers = []
        for number, line in enumerate(self._text.split("\n"), start=1):
            if header.match(line):
                numbers.append(number)
        return numbers

    def plain_files(self) -> list[NewFile]:
        """Return an entry for each file below `files/`. Those need no table."""
        if self._is_made_up:
            return []  # a series may keep its patches in a folder of that name
        entries = []
        for source, file in self.contents.items():
            if not source.startswith(_FILES_FOLDER):
                continue
            problem = path_problem(source)
            if problem:
                raise BadInput(f"{self._source}: {source!r} {problem}")
            path = source.removeprefix(_FILES_FOLDER)
            entry = NewFile(
                file=path, contents=file, source=source, origin="files", is_listed=False
            )
            entries.append(entry)
        return entries

    def shown_path(self, path: str) -> str:
        """Return how messages name one of the set's files."""
        folder = self._source
        if self._is_made_up and len(self.contents) == 2:
            folder = folder.removesuffix(f"/{path}")  # a lone patch is its set's source
        return f"{folder}/{path}"


def _numbered(entries: Iterable[AnyEntry]) -> tuple[AnyEntry, ...]:
    return tuple(replace(entry, index=index) for index, entry in enumerate(entries))


def _version(top: Table) -> str:
    version = top.required("version", str)
    try:
        Version(version)
    except ValueError:
        raise top.error(f'`version` must look like "1.0.0", not {version!r}') from None
    return version


def _flags(top: Table, key: str) -> tuple[str, ...]:
    flags = top.strings(key) or ()
    for flag in flags:
        # A BUILD list gets each item once, so a flag cannot have its value in a second item.
        if not re.fullmatch(r"-[^\x00-\x1f]+", flag):
            raise top.error(f'`{key}` takes whole flags, such as "-DFAST=1" or "-lz", not {flag!r}')
    return flags


def _requirement(top: Table, text: str) -> Requirement:
    error = top.error(f'`requires` takes names such as "user_ops" or "user_ops>=1.1", not {text!r}')
    match = re.fullmatch(rf"\s*(?P<name>{SET_NAME})(?P<versions>.*)", text)
    if not match:
        raise error
    try:
        versions = version_range(match["versions"], prereleases=True)
    except ValueError:
        raise error from None
    return Requirement(name=match["name"], versions=versions)


def _own_file(table: Table, key: str, contents: Contents) -> File:
    """Return the file of the set that a key names."""
    path = table.required_path(key)
    if path not in contents:
        raise table.error(f"`{key}`: the set has no file {path!r}{did_you_mean(path, contents)}")
    return contents[path]


def _file(table: Table, contents: Contents) -> NewFile:
    source = table.required_path("source")
    return NewFile(
        contents=_own_file(table, "source", contents),
        file=table.required_path("file"),
        source=source,
        origin=f"file {source}",
        line=table.line,
        when=table.condition(),
        tensorflow=table.releases(),
    )


def _patch(table: Table, manifest: _Manifest, allowance: binary.Allowance) -> Patch:
    source = table.required_path("source")
    file = _own_file(table, "source", manifest.contents)
    strip = table.optional("strip", int)
    fuzz = table.optional("fuzz", int) or 0
    if (strip is not None and strip < 0) or not 0 <= fuzz <= _MOST_FUZZ:
        raise table.error(f"`strip` is at least 0, and `fuzz` is from 0 to {_MOST_FUZZ}")
    diffs = patchfile.parse(file.data, manifest.shown_path(source), allowance)
    return Patch(
        source=source,
        diffs=tuple(diffs),
        base=table.optional("base", str),
        strip=strip,
        fuzz=fuzz,
        nearest=table.optional("nearest", bool) or False,
        origin=f"patch {source}",
        line=table.line,
        when=table.condition(),
        tensorflow=table.releases(),
    )


def _op(table: Table, contents: Contents) -> Op:
    name = table.matching("name", _OP_NAME, description="a CamelCase op name")
    kind = table.choice("kind", default=OpKind.STANDARD)
    wrapper = table.choice("wrapper", default=WrapperKind(kind))
    for key, needed in (("module", WrapperKind.STANDARD), ("user_wrapper", WrapperKind.USER)):
        if key in table and wrapper != needed:
            raise table.error(
                f'`{key}` goes with wrapper = "{needed}", and this op has wrapper = "{wrapper}"'
            )
    user_wrapper = None
    if "user_wrapper" in table:
        user_wrapper = _own_file(table, "user_wrapper", contents).data
    return Op(
        name=name,
        kind=kind,
        wrapper=wrapper,
        definition=table.path("definition"),
        kernels=table.paths("kernels"),
        module=table.path("module"),
        user_wrapper=user_wrapper,
        gradient=table.path("gradient"),
        tests=table.paths("tests"),
        deps=table.labels("deps", keys=["definition", "kernels", "wrapper", "gradient", "tests"]),
        unused_inputs=_unused(table, "unused_inputs"),
        unused_outputs=_unused(table, "unused_outputs"),
        origin=f"op {name}",
        line=table.line,
        when=table.condition(),
        tensorflow=table.releases(),
    )


def _unused(table: Table, key: str) -> Unused | None:
    if table.values.get(key) == "all":
        return "all"
    return table.strings(key)


def _xla_kernel(table: Table) -> XlaKernel:
    op = table.matching("op", _OP_NAME, description="a CamelCase op name")
    return XlaKernel(
        op=op,
        deps=table.labels("deps", keys=["kernels", "tests"]),
        tensorflow=table.releases(),
        kernels=table.paths("kernels"),
        tests=table.paths("tests"),
        origin=f"xla_kernel {op}",
        line=table.line,
        when=table.condition(),
    )


def _edit(table: Table) -> Edit:
    _require_sensible_keys(table)
    edit = Edit(
        file=table.required_path("file"),
        rule=table.optional("rule", str),
        load=table.lists("load"),
        new_rule=table.optional("new_rule", str),
        after=table.optional("after", str),
        remove=table.lists("remove"),
        add=table.lists("add"),
        set=table.optional("set", dict) or {},
        python_import=table.optional("import", str),
        replace=_replacement(table),
        append=table.optional("append", str),
        origin="edit",
        line=table.line,
        when=table.condition(),
        tensorflow=table.releases(),
    )
    _require_starlark(table, edit)
    return edit


def _require_sensible_keys(table: Table) -> None:
    """Refuse an edit that does nothing, or has a key that needs another."""
    keys = set(table.values)
    attribute_edits = keys & {"add", "remove", "set"}
    if keys <= {"file", "rule", "after", "tensorflow", "when"}:
        raise table.error(
            "it does nothing; give add, remove, set, new_rule, load, import, append or replace"
        )
    if attribute_edits and "rule" not in keys:
        raise table.error("`add`, `remove` and `set` need `rule`, the name of the rule to edit")
    if "rule" in keys and not attribute_edits and "replace" not in keys:
        raise table.error("`rule` goes only with add, remove, set or replace")


def _require_starlark(table: Table, edit: Edit) -> None:
    """Refuse the names and values that could not be written into a BUILD file."""
    names = [*edit.add, *edit.remove, *edit.set]
    for symbols in edit.load.values():
        names += symbols
    for name in names:
        if not (name.isascii() and name.isidentifier()):
            raise table.error(f"{name!r} is not a Starlark name")
    for name, value in edit.set.items():
        if not _is_attribute_value(value):
            raise table.error(
                f"`set.{name}` must be a string, a boolean, a whole number or a list of strings"
            )


def _is_attribute_value(value: object) -> bool:
    if isinstance(value, list):
        return all(isinstance(item, str) for item in value)
    return isinstance(value, str | bool | int)


def _replacement(table: Table) -> Replacement | None:
    if not table.values.keys() & {"replace", "with", "count"}:
        return None
    count = table.optional("count", int)
    if count is None:
        count = 1
    old = table.required("replace", str)
    if not old or count < 1:
        raise table.error("`replace` may not be empty, and `count` is at least 1")
    return Replacement(old=old, new=table.required("with", str), count=count)
