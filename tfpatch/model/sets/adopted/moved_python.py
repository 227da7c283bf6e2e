"""Rewriting an adopted module for its place in a tree: its own imports, and its loader."""

import ast
import posixpath
import sys
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from tfpatch.ground.text import python_edits, python_spans
from tfpatch.ground.text.python_spans import Node
from tfpatch.model.layout import places
from tfpatch.model.layout.python_code import OP_LOADER
from tfpatch.model.ops import frameworks, roles

# The module, in the set's package, that has the functions which `load_op_library` would return.
LIBRARY_MODULE = "generated_ops"


class CannotMove(Exception):
    """A module does something that has no counterpart in a tree."""


@dataclass(frozen=True, kw_only=True)
class Mover:
    """Rewrites the modules of one set."""

    package: str  # the set's dotted name in the tree
    import_as: str
    modules: Collection[str]  # by their paths in the set

    def rewritten(self, path: str, source: bytes, *, is_test: bool) -> bytes:
        """Return a module as the tree gets it. One that does not parse is left for `check`."""
        nodes = python_spans.nodes_of(source)
        texts: dict[Node, str] = {}
        for node in nodes:
            if isinstance(node, ast.Import | ast.ImportFrom):
                statement = self._import(node, path=path, is_test=is_test)
                if statement != ast.unparse(node):
                    texts[node] = statement

        loads = _loads(nodes)
        if loads:
            texts.update(dict.fromkeys(loads, f"_{LIBRARY_MODULE}"))
        source = python_spans.replaced(source, texts)
        if loads:
            statement = f"from {self.package} import {LIBRARY_MODULE} as _{LIBRARY_MODULE}"
            source = python_edits.add_leading_imports(source, [statement])
        return source

    def _import(self, node: ast.Import | ast.ImportFrom, *, path: str, is_test: bool) -> str:
        if isinstance(node, ast.ImportFrom):
            if node.level or not node.module:
                return self._relative_import(node, path=path, is_test=is_test)
            return self._from_import(node.module, node.names, path=path, is_test=is_test)

        moved_names = [self._moved(alias.name, path=path, is_test=is_test) for alias in node.names]
        if not any(moved_names):
            return ast.unparse(node)
        statements = []
        for alias, moved in zip(node.names, moved_names, strict=True):
            if not moved:
                statements.append(f"import {ast.unparse(alias)}")
            elif alias.asname or "." not in alias.name:
                statements.append(_binding(moved, alias.asname or alias.name))
            else:
                top = alias.name.partition(".")[0]
                moved_top = self._moved(top, path=path, is_test=is_test)
                if not moved_top:
                    raise CannotMove(f"write `import {alias.name}` with `as`, or with `from`")
                statements += [f"import {moved}", _binding(moved_top, top)]
        return "; ".join(statements)

    def _relative_import(self, node: ast.ImportFrom, *, path: str, is_test: bool) -> str:
        """Spell out the package in a file that Bazel or pytest may run under another name."""
        folders = path.split("/")[:-1]
        is_run_by_pytest = roles.is_package_init(path) or frameworks.is_conftest(path)
        steps_up = node.level - 1
        if steps_up > len(folders) or not (is_test or is_run_by_pytest):
            return ast.unparse(node)
        parts = [self.package, *folders[: len(folders) - steps_up]]
        if node.module:
            parts.append(node.module)
        return ast.unparse(ast.ImportFrom(module=".".join(parts), names=node.names, level=0))

    def _from_import(self, module: str, names: list[ast.alias], *, path: str, is_test: bool) -> str:
        moved = self._moved(module, path=path, is_test=is_test)
        if not moved and any(f"{module}.{alias.name}" == self.import_as for alias in names):
            if len(names) > 1:
                raise CannotMove(f"import {self.import_as} in a statement of its own")
            return _binding(self.package, names[0].asname or names[0].name)
        return ast.unparse(ast.ImportFrom(module=moved or module, names=names, level=0))

    def _moved(self, name: str, *, path: str, is_test: bool) -> str | None:
        """Return a module's name in the tree, if it is one of the set's."""
        if self.import_as and f"{name}.".startswith(f"{self.import_as}."):
            return self.package + name.removeprefix(self.import_as)

        top = name.partition(".")[0]
        if top == places.TOP or top in sys.stdlib_module_names:
            return None
        folders = [] if self.import_as else [""]
        own_folder = posixpath.dirname(path)
        # Inside a package, a bare name does not mean a neighbour. For a script, it does.
        if is_test or posixpath.join(own_folder, "__init__.py") not in self.modules:
            folders.insert(0, own_folder)
        for folder in folders:
            stem = posixpath.join(folder, top)
            if any(own == f"{stem}.py" or own.startswith(f"{stem}/") for own in self.modules):
                return ".".join([self.package, *filter(None, folder.split("/")), name])
        return None


def _binding(module: str, name: str) -> str:
    """Write the import that binds a module to a name."""
    parent, _, last_name = module.rpartition(".")
    if last_name == name:
        return f"from {parent} import {name}"
    return f"from {parent} import {last_name} as {name}"


def _loads(nodes: Iterable[ast.AST]) -> list[Node]:
    """List the calls of `load_op_library`."""
    calls: list[Node] = []
    uses = 0
    for node in nodes:
        uses += python_spans.is_use_of(node, OP_LOADER)
        if isinstance(node, ast.Call) and python_spans.is_use_of(node.func, OP_LOADER):
            calls.append(node)
    if uses != len(calls):
        raise CannotMove(f"it passes {OP_LOADER} on, and only a call of that can be rewritten")
    return calls
