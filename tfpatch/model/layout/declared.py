"""Whether a label exists, as far as BUILD files tell without being run."""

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

# These declare their name and nothing else that one would depend on.
_PLAIN = re.compile(
    r"(cc|py|py_strict|pytype_strict|pytype|tf_kernel|tf_mkl_kernel|tf_cuda)_library|cc_binary|alias|filegroup|genrule"
    r"|package_group|config_setting|tf_gen_op_\w*wrapper_private_py|.*_test|test_suite"
)
_DECLARE_NOTHING = ("package", "licenses", "tf_gen_op_libs")
_COMPUTED = ".*"


def is_plain(call: Call) -> bool:
    return bool(_PLAIN.fullmatch(call.kind))


def _spellings(node: ast.expr | None, variable: str, values: list[str]) -> list[str]:
    """Patterns for the names that an expression gives, as a loop's variable takes these values."""
    match node:
        case ast.Constant(str(value)):
            return [re.escape(value)] * max(len(values), 1)
        case ast.Name(name) if name == variable and values:
            return list(map(re.escape, values))
        case ast.BinOp(left, ast.Add(), right):
            return list(
                map(
                    str.__add__,
                    _spellings(left, variable, values),
                    _spellings(right, variable, values),
                )
            )
        case ast.BinOp(ast.Constant(str(form)), ast.Mod(), given) | ast.Call(
            ast.Attribute(ast.Constant(str(form)), "format"), [given]
        ):
            parts = [re.escape(part) for part in re.split(r"%[sd]|\{\w*\}", form)]
            return [value.join(parts) for value in _spellings(given, variable, values)]
    return [_COMPUTED] * max(len(values), 1)


def _looped(build: BuildFile) -> Iterator[str]:
    for statement in build.source.statements:
        if isinstance(statement, ast.Expr) and isinstance(loop := statement.value, ast.ListComp):
            first = loop.generators[0]
            values = list(build.certain_strings(first.iter)) if len(loop.generators) == 1 else []
            for call in (node for node in ast.walk(loop.elt) if isinstance(node, ast.Call)):
                tail = "" if _PLAIN.fullmatch(ast.unparse(call.func)) else "([_.].*)?"
                for name in (keyword.value for keyword in call.keywords if keyword.arg == "name"):
                    yield from (
                        spelling + tail
                        for spelling in _spellings(name, ast.unparse(first.target), values)
                    )


@functools.lru_cache(maxsize=256)
def _computed_names(build: BuildFile) -> re.Pattern[str]:
    patterns = list(_looped(build))
    for call in (call for call in build.calls if call.kind not in _DECLARE_NOTHING):
        patterns += map(re.escape, build.strings(call, "outs", "out", "output"))
        if call.name is None and "name" in call.attributes:
            patterns += _spellings(call.attributes["name"], "", [])
        elif not is_plain(call):
            stems = {
                posixpath.splitext(s)[0]
                for s in syntax.strings_in(call.node)
                if re.fullmatch(r"\w[\w/.-]*", s)
            }
            own = [call.name] if call.name else []
            patterns += [rf"(\w*_|lib)?{re.escape(stem)}.*" for stem in own]
            patterns += [rf"{re.escape(stem)}([_.].*)?" for stem in stems]
        elif call.name and re.search("kernel_library|_test$", call.kind):
            patterns.append(rf"{re.escape(call.name)}_(gpu|cpu|cuda)")
    return re.compile("|".join(patterns) or "(?!)")


def exists(packages: Packages, label: Label) -> bool | None:
    """None where a macro may declare it, or it lies outside the tree."""
    folder = packages.folder(label.repository, label.package)
    if folder is None or label.package in ("external", "conditions", "visibility"):
        return None
    path = packages.build_path(folder)
    if path is None:
        return False
    if packages.rule(label) or packages.tree.read(posixpath.join(folder, label.name)):
        return True
    build = packages.build_file(path)
    if _computed_names(build).fullmatch(label.name):
        return None
    for call in (
        call for call in build.calls if "name" not in call.attributes and call.kind in build.loads
    ):
        macros = label.sibling(build.loads[call.kind])
        if call.kind not in _DECLARE_NOTHING and _may_name(packages, macros, label.name, depth=2):
            return None
    return False


def _may_name(packages: Packages, macros: Label, name: str, depth: int) -> bool:
    folder = packages.folder(macros.repository, macros.package)
    data = b"" if folder is None else contents(packages.tree, posixpath.join(folder, macros.name))
    loaded = re.findall(rb'^load\(\s*"([^"]+)"', data, re.MULTILINE) if depth else []
    return bool(
        re.search(rb'(name = |outs = \[)"%s"' % re.escape(name.encode(errors="replace")), data)
    ) or any(
        _may_name(packages, macros.sibling(other.decode(errors="replace")), name, depth - 1)
        for other in loaded
    )
