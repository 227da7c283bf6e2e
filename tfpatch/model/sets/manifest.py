"""From a set's files to a PatchSet."""

import functools
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any, TypeVar

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from tfpatch.ground.system.errors import BadInput, did_you_mean
from tfpatch.ground.system.files import File
from tfpatch.ground.text.diff import binary, patchfile
from tfpatch.model.sets.bare import MADE_UP_MANIFEST
from tfpatch.model.sets.folder import MANIFEST
from tfpatch.model.sets.model import (
    Edit,
    Entry,
    NewFile,
    Op,
    Patch,
    PatchSet,
    Replacement,
    Requirement,
    Unused,
    XlaKernel,
)
from tfpatch.model.sets.table import Table, path_problem, top_table, version_range

FORMAT = 1
SET_NAME = r"[A-Za-z0-9_][A-Za-z0-9_.+-]*"
_OP_NAME = r"_?[A-Z][A-Za-z0-9_]*"

_KEYS = {
    "file": "source file",
    "patch": "source base strip fuzz nearest",
    "op": "name kind wrapper definition kernels module user_wrapper gradient tests deps unused_inputs unused_outputs",
    "xla_kernel": "op kernels tests deps",
    "edit": "file rule add remove set new_rule after load import append replace with count",
}
_TOP_KEYS = ["format", "name", "version", "summary", "tensorflow", "requires", "ignore", *_KEYS]

Contents = Mapping[str, File]
AnyEntry = TypeVar("AnyEntry", bound=Entry)


def parse(contents: Contents, source: str) -> PatchSet:
    return _parse(tuple(contents.items()), source)


@functools.lru_cache(maxsize=8)  # a set that is applied is read again from the state's copy
def _parse(files_by_path: tuple[tuple[str, File], ...], source: str) -> PatchSet:
    contents = dict(files_by_path)
    is_bare = MADE_UP_MANIFEST in contents
    where = source if is_bare else f"{source}/{MANIFEST}"
    if MANIFEST not in contents and not is_bare:
        raise BadInput(f"{source} has no {MANIFEST}")
    top, text = top_table(
        contents[MADE_UP_MANIFEST if is_bare else MANIFEST].data, where, FORMAT, _TOP_KEYS
    )
    files = [
        *_plain_files({} if is_bare else contents, source),
        *(_file(*e, contents) for e in _entries(top, text, "file")),
    ]
    folder = (
        source.removesuffix(f"/{next(iter(contents))}")
        if len(contents) == 2 and is_bare
        else source
    )
    allowance = binary.Allowance()
    return PatchSet(
        name=top.matching("name", SET_NAME, "letters, digits and _ . + -"),
        version=_version(top),
        summary=top.optional("summary", str) or "",
        tensorflow=top.releases(),
        requires=tuple(_requirement(top, item) for item in top.strings("requires") or ()),
        files=_numbered(files),
        patches=_numbered(
            _patch(*entry, contents, folder, allowance)
            for entry in _entries(top, "" if is_bare else text, "patch")
        ),
        ops=tuple(_op(*entry, contents) for entry in _entries(top, text, "op")),
        xla_kernels=tuple(_xla_kernel(*entry) for entry in _entries(top, text, "xla_kernel")),
        edits=_numbered(_edit(*entry) for entry in _entries(top, text, "edit")),
        source=source,
        contents=contents,
        ignore=top.strings("ignore") or (),
    )


def _numbered(entries: Iterable[AnyEntry]) -> tuple[AnyEntry, ...]:
    return tuple(replace(entry, index=index) for index, entry in enumerate(entries))


def _version(top: Table) -> str:
    version = top.required("version", str)
    try:
        Version(version)
    except ValueError:
        raise top.error(f'`version` must look like "1.0.0", not {version!r}') from None
    return version


def _requirement(top: Table, text: str) -> Requirement:
    try:
        if match := re.fullmatch(rf"\s*({SET_NAME})(.*)", text):
            return Requirement(match[1], version_range(match[2], prereleases=True))
    except ValueError:
        pass
    raise top.error(f'`requires` takes names such as "user_ops" or "user_ops>=1.1", not {text!r}')


def _entries(top: Table, text: str, kind: str) -> Iterator[tuple[Table, int]]:
    """Each [[kind]] table with its line, which tomllib does not keep."""
    tables = top.values.get(kind, [])
    if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise top.error(f"write each `{kind}` as a [[{kind}]] table, with double brackets")
    header = re.compile(rf"\s*\[\[\s*{kind}\s*\]\]")
    lines = [number for number, line in enumerate(text.split("\n"), 1) if header.match(line)]
    for index, values in enumerate(tables):
        line = lines[index] if len(lines) == len(tables) else 0
        where = f"{top.where}{f':{line}' if line else ''}: [[{kind}]]"
        yield Table(values, where, [*_KEYS[kind].split(), "tensorflow"]), line


def _plain_files(contents: Contents, source: str) -> Iterator[NewFile]:
    for path, file in contents.items():
        if path.startswith("files/"):
            if problem := path_problem(path):
                raise BadInput(f"{source}: {path!r} {problem}")
            yield NewFile(
                path.removeprefix("files/"),
                file,
                path,
                origin="files",
                line=0,
                tensorflow=SpecifierSet(),
            )


def _own_file(table: Table, key: str, contents: Contents) -> File:
    path = table.required_path(key)
    if path not in contents:
        raise table.error(f"`{key}`: the set has no file {path!r}{did_you_mean(path, contents)}")
    return contents[path]


def _file(table: Table, line: int, contents: Contents) -> NewFile:
    file = _own_file(table, "source", contents)
    source = table.required_path("source")
    return NewFile(
        table.required_path("file"),
        file,
        source,
        origin=f"file {source}",
        line=line,
        tensorflow=table.releases(),
    )


def _patch(
    table: Table, line: int, contents: Contents, folder: str, allowance: binary.Allowance
) -> Patch:
    data, source = _own_file(table, "source", contents).data, table.required_path("source")
    strip, fuzz = table.optional("strip", int), table.optional("fuzz", int) or 0
    if (strip or 0) < 0 or not 0 <= fuzz <= 3:
        raise table.error("`strip` is at least 0, and `fuzz` is from 0 to 3")
    return Patch(
        source=source,
        diffs=tuple(patchfile.parse(data, f"{folder}/{source}", allowance)),
        base=table.optional("base", str),
        strip=strip,
        fuzz=fuzz,
        nearest=table.optional("nearest", bool) or False,
        origin=f"patch {source}",
        line=line,
        tensorflow=table.releases(),
    )


def _op(table: Table, line: int, contents: Contents) -> Op:
    name = table.matching("name", _OP_NAME, "a CamelCase op name")
    kind = table.choice("kind", ("standard", "user"), "standard")
    wrapper = table.choice("wrapper", ("standard", "user", "none"), kind)
    for key, needs in (("module", "standard"), ("user_wrapper", "user")):
        if key in table.values and wrapper != needs:
            raise table.error(
                f'`{key}` goes with wrapper = "{needs}", and this op has wrapper = "{wrapper}"'
            )
    return Op(
        name=name,
        kind=kind,
        wrapper=wrapper,
        definition=table.path("definition"),
        kernels=table.paths("kernels"),
        module=table.path("module"),
        user_wrapper=_own_file(table, "user_wrapper", contents).data
        if "user_wrapper" in table.values
        else None,
        gradient=table.path("gradient"),
        tests=table.paths("tests"),
        deps=table.labels("deps", ["definition", "kernels", "wrapper", "gradient", "tests"]),
        unused_inputs=_unused(table, "unused_inputs"),
        unused_outputs=_unused(table, "unused_outputs"),
        origin=f"op {name}",
        line=line,
        tensorflow=table.releases(),
    )


def _unused(table: Table, key: str) -> Unused | None:
    return "all" if table.values.get(key) == "all" else table.strings(key)


def _xla_kernel(table: Table, line: int) -> XlaKernel:
    op = table.matching("op", _OP_NAME, "a CamelCase op name")
    deps = table.labels("deps", ["kernels", "tests"])
    place: dict[str, Any] = {
        "origin": f"xla_kernel {op}",
        "line": line,
        "tensorflow": table.releases(),
    }
    return XlaKernel(op, table.paths("kernels"), table.paths("tests"), deps, **place)


def _edit(table: Table, line: int) -> Edit:
    given = table.values.keys()
    if not given - {"file", "rule", "after", "tensorflow"}:
        raise table.error(
            "it does nothing; give add, remove, set, new_rule, load, import, append or replace"
        )
    if given & {"add", "remove", "set"} and "rule" not in given:
        raise table.error("`add`, `remove` and `set` need `rule`, the name of the rule to edit")
    if "rule" in given and not given & {"add", "remove", "set", "replace"}:
        raise table.error("`rule` goes only with add, remove, set or replace")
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
        replace=_replacement(table) if given & {"replace", "with", "count"} else None,
        append=table.optional("append", str),
        origin="edit",
        line=line,
        tensorflow=table.releases(),
    )
    for name in (
        *edit.add,
        *edit.remove,
        *edit.set,
        *(s for symbols in edit.load.values() for s in symbols),
    ):
        if not (name.isascii() and name.isidentifier()):
            raise table.error(f"{name!r} is not a Starlark name")
    for name, value in edit.set.items():
        if not (
            isinstance(value, str | int)
            or (isinstance(value, list) and all(type(v) is str for v in value))
        ):
            raise table.error(
                f"`set.{name}` must be a string, a boolean, a whole number or a list of strings"
            )
    return edit


def _replacement(table: Table) -> Replacement:
    count = table.optional("count", int)
    if not table.required("replace", str) or (count is not None and count < 1):
        raise table.error("`replace` may not be empty, and `count` is at least 1")
    return Replacement(table.required("replace", str), table.required("with", str), count or 1)
