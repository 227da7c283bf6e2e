"""Whether a label exists, as far as BUILD files tell without being run.

A macro or a loop may declare names that no call spells. Where one might have, the answer is "not
known", so that a label is called missing only when it certainly is.
"""

import ast
import functools
import posixpath
import re
from collections.abc import Iterator

from tfpatch.ground.text import syntax
from tfpatch.ground.text.starlark.build_file import BuildFile, Call
from tfpatch.ground.text.starlark.labels import Label
from tfpatch.model.layout.packages import Packages
from tfpatch.model.tree.view import contents

# These kinds declare their name, and nothing else that one would depend on.
_PLAIN_KIND = (
    r"(cc|py|py_strict|pytype_strict|pytype|tf_kernel|tf_mkl_kernel|tf_cuda)_library"
    r"|cc_binary|alias|filegroup|genrule|package_group|config_setting"
    r"|tf_gen_op_\w*wrapper_private_py|.*_test|test_suite"
)
# `Packages` knows all that these declare.
_DECLARE_NOTHING_MORE = ("package", "licenses", "tf_gen_op_libs")
_BAZELS_OWN_PACKAGES = ("external", "conditions", "visibility")
_MOST_LOADS = 2  # followed from a macro's file

_ANY_NAME = ".*"
_ANY_SUFFIX = "([_.].*)?"


def is_plain(call: Call) -> bool:
    """Whether a call declares its name, and nothing else that one would depend on."""
    return _is_plain_kind(call.kind)


@functools.lru_cache(maxsize=256)
def _is_plain_kind(kind: str) -> bool:
    return bool(re.fullmatch(_PLAIN_KIND, kind))


def exists(packages: Packages, label: Label) -> bool | None:
    """Whether a label names a rule or a file.

    The answer is None where a macro may declare it, or where it lies outside the tree.
    """
    folder = packages.folder(label.repository, label.package)
    if folder is None or label.package in _BAZELS_OWN_PACKAGES:
        return None
    build_path = packages.build_path(folder)
    if build_path is None:
        return False
    if packages.rule(label) or packages.tree.read(posixpath.join(folder, label.name)):
        return True

    build = packages.build_file(build_path)
    if _may_be_computed(build, label.name) or _may_come_from_a_macro(packages, build, label):
        return None
    return False


# Names that the BUILD file computes.


def _may_be_computed(build: BuildFile, name: str) -> bool:
    """Whether a loop, an expression, an output or a macro's suffix may give this name."""
    for pattern in _computed_names(build):
        # Most patterns start with a name that this one lacks, and so need not be compiled.
        literal_start = re.match(r"\w*", pattern)
        assert literal_start
        if name.startswith(literal_start[0]) and re.fullmatch(pattern, name):
            return True
    return False


@functools.lru_cache(maxsize=256)
def _computed_names(build: BuildFile) -> list[str]:
    """Return patterns for all the names that a file may declare without spelling them."""
    patterns = list(_names_from_loops(build))
    for call in build.calls:
        if call.kind not in _DECLARE_NOTHING_MORE:
            patterns += _names_from_call(build, call)
    return patterns


def _names_from_call(build: BuildFile, call: Call) -> Iterator[str]:
    yield from map(re.escape, build.strings(call, "outs", "out", "output"))

    if call.name is None and "name" in call.attributes:
        yield from _spellings(call.attributes["name"], variable="", values=[])
    elif not is_plain(call):
        # An unknown macro may build a name from its own, or from any file or word that it is given.
        if call.name:
            yield rf"(\w*_|lib)?{re.escape(call.name)}.*"
        for string in syntax.strings_in(call.node):
            if re.fullmatch(r"\w[\w/.-]*", string):
                without_ending, _ = posixpath.splitext(string)
                yield re.escape(without_ending) + _ANY_SUFFIX
    elif call.name and re.search("kernel_library|_test$", call.kind):
        yield rf"{re.escape(call.name)}_(gpu|cpu|cuda)"


def _names_from_loops(build: BuildFile) -> Iterator[str]:
    """Yield patterns for the names that top-level list comprehensions declare."""
    for statement in build.source.statements:
        match statement:
            case ast.Expr(ast.ListComp() as loop):
                yield from _names_from_loop(build, loop)


def _names_from_loop(build: BuildFile, loop: ast.ListComp) -> Iterator[str]:
    outermost = loop.generators[0]
    variable = ast.unparse(outermost.target)
    values = []
    if len(loop.generators) == 1:
        values = list(build.certain_strings(outermost.iter))

    for call in ast.walk(loop.elt):
        if not isinstance(call, ast.Call):
            continue
        suffix = "" if _is_plain_kind(ast.unparse(call.func)) else _ANY_SUFFIX
        for keyword in call.keywords:
            if keyword.arg == "name":
                for spelling in _spellings(keyword.value, variable=variable, values=values):
                    yield spelling + suffix


def _spellings(node: ast.expr, *, variable: str, values: list[str]) -> list[str]:
    """Return a pattern for what an expression gives, for each value of a loop's variable.

    Where the values are not known, there is one pattern.
    """
    count = max(len(values), 1)
    match node:
        case ast.Constant(str(text)):
            return [re.escape(text)] * count
        case ast.Name(name) if name == variable and values:
            return [re.escape(value) for value in values]
        case ast.BinOp(left, ast.Add(), right):
            starts = _spellings(left, variable=variable, values=values)
            ends = _spellings(right, variable=variable, values=values)
            return [start + end for start, end in zip(starts, ends, strict=True)]
        case ast.BinOp(ast.Constant(str(form)), ast.Mod(), argument):
            return _formatted(form, _spellings(argument, variable=variable, values=values))
        case ast.Call(ast.Attribute(ast.Constant(str(form)), "format"), [argument]):
            return _formatted(form, _spellings(argument, variable=variable, values=values))
    return [_ANY_NAME] * count


def _formatted(form: str, spellings: list[str]) -> list[str]:
    """Return a format string with each of these patterns in turn in all of its fields."""
    fixed_parts = [re.escape(part) for part in re.split(r"%[sd]|\{\w*\}", form)]
    return [spelling.join(fixed_parts) for spelling in spellings]


# Names that a macro spells in its own file.


def _may_come_from_a_macro(packages: Packages, build: BuildFile, label: Label) -> bool:
    """Whether the file calls a macro with no name, and the macro's file spells the label's."""
    for call in build.unnamed_calls:
        if "name" in call.attributes or call.kind in _DECLARE_NOTHING_MORE:
            continue
        if call.kind in build.loads:
            macro_file = label.sibling(build.loads[call.kind])
            if _spells(packages, macro_file, label.name, loads_left=_MOST_LOADS):
                return True
    return False


def _spells(packages: Packages, file: Label, name: str, *, loads_left: int) -> bool:
    """Whether a .bzl file, or one that it loads, gives this name to a rule or an output."""
    path = packages.file_path(file)
    if path is None:
        return False
    data = contents(packages.tree, path)
    quoted = f'"{name}"'.encode(errors="replace")
    if b"name = " + quoted in data or b"outs = [" + quoted in data:
        return True
    if loads_left == 0:
        return False

    for loaded in re.findall(rb'^load\(\s*"([^"]+)"', data, re.MULTILINE):
        loaded_file = file.sibling(loaded.decode(errors="replace"))
        if _spells(packages, loaded_file, name, loads_left=loads_left - 1):
            return True
    return False
