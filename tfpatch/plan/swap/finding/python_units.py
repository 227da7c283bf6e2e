"""A Python module as units, which are its top-level statements and the members of its classes."""

import ast
import functools
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from tfpatch.ground.text import syntax
from tfpatch.model.layout import python_code

_Function = ast.FunctionDef | ast.AsyncFunctionDef


@dataclass(frozen=True, kw_only=True, eq=False)
class Unit:
    """A statement. Of a class it is only the head: the decorators, the name and the bases."""

    node: ast.stmt
    owner: str  # the class of which it is a member, or ""
    text: bytes

    @property
    def is_class(self) -> bool:
        return isinstance(self.node, ast.ClassDef) and not self.owner

    @property
    def is_function(self) -> bool:
        return isinstance(self.node, _Function)

    @functools.cached_property
    def is_import(self) -> bool:
        """Whether it imports and does no more, even if under a `try` or an `if`."""
        if not isinstance(self.node, python_code.ImportStatement | ast.Try | ast.If):
            return False
        harmless = python_code.ImportStatement | ast.Try | ast.If | ast.Pass
        return all(isinstance(node, harmless) for node in syntax.nested_statements(self.node))

    @functools.cached_property
    def defines(self) -> frozenset[str]:
        """The names that it binds. A loop, a call or an `if` counts as binding none."""
        match self.node:
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                return frozenset([self.node.name])
            case ast.Assign(targets):
                return _assigned(targets)
            case ast.AnnAssign(target) | ast.AugAssign(target):
                return _assigned([target])
        return frozenset()

    @functools.cached_property
    def _roots(self) -> list[ast.AST]:
        if isinstance(self.node, ast.ClassDef) and self.is_class:
            return [*self.node.decorator_list, *self.node.bases, *self.node.keywords]
        return [self.node]

    @functools.cached_property
    def nodes(self) -> list[ast.AST]:
        """Every node in it, at any depth."""
        nodes = []
        for root in self._roots:
            nodes += syntax.walk(root)
        return nodes

    def reads(self, name: str) -> bool:
        """Whether it uses a plain name."""
        return name.encode() in self.text and name in self._names

    def reads_member(self, name: str) -> bool:
        """Whether it uses `anything.name`, or has the name as a string, as for `getattr`."""
        return name.encode() in self.text and name in self._members

    @functools.cached_property
    def _names(self) -> set[str]:
        return {node.id for node in self.nodes if isinstance(node, ast.Name)}

    @functools.cached_property
    def _members(self) -> set[str]:
        members = set()
        for node in self.nodes:
            if isinstance(node, ast.Attribute):
                members.add(node.attr)
            elif string := syntax.string_of(node):
                members.add(string)
        return members

    @property
    def meaning(self) -> tuple[str, ...]:
        """What is left of it without its comments, its docstring and its layout."""
        parts = [self.owner, *sorted(self.defines)]
        roots = self._roots
        if isinstance(self.node, _Function):
            body = [node for node in self.node.body if not syntax.is_docstring(node)]
            roots = [*self.node.decorator_list, self.node.args, *body]
        parts += map(ast.dump, roots)
        return tuple(parts)


def _assigned(targets: Iterable[ast.expr]) -> frozenset[str]:
    names = set()
    for target in targets:
        for node in syntax.walk(target):
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                names.add(node.id)
    return frozenset(names)


@functools.lru_cache(maxsize=32)
def units(data: bytes) -> tuple[Unit, ...]:
    """Split a module into its units, or raise Misfit. Docstrings and `pass` are left out."""
    lines = data.splitlines(keepends=True)

    def unit(node: ast.stmt, *, owner: str, last_line: int | None) -> Unit:
        decorators = getattr(node, "decorator_list", [])
        first_line = min(part.lineno for part in [node, *decorators])
        return Unit(node=node, owner=owner, text=b"".join(lines[first_line - 1 : last_line]))

    all_units = []
    for statement in filter(_is_code, syntax.parse(data).statements):
        if not isinstance(statement, ast.ClassDef):
            all_units.append(unit(statement, owner="", last_line=statement.end_lineno))
            continue
        head_end = statement.lineno
        for part in statement.bases + [keyword.value for keyword in statement.keywords]:
            head_end = max(head_end, part.end_lineno or 0)
        all_units.append(unit(statement, owner="", last_line=head_end))
        for member in filter(_is_code, statement.body):
            all_units.append(unit(member, owner=statement.name, last_line=member.end_lineno))
    return tuple(all_units)


def _is_code(statement: ast.stmt) -> bool:
    return not syntax.is_docstring(statement) and not isinstance(statement, ast.Pass)


def only_in(these: Sequence[Unit], *, others: Sequence[Unit]) -> list[Unit]:
    """Return the units that mean something which none of the others does."""
    # Texts are compared first, since that is much faster and settles nearly all.
    meanings = Counter(unit.meaning for unit in _with_other_text(others, others=these))
    different = []
    for unit in _with_other_text(these, others=others):
        meaning = unit.meaning
        if meanings[meaning]:
            meanings[meaning] -= 1
        else:
            different.append(unit)
    return different


def _with_other_text(these: Sequence[Unit], *, others: Sequence[Unit]) -> list[Unit]:
    texts = {(unit.owner, unit.text) for unit in others}
    return [unit for unit in these if (unit.owner, unit.text) not in texts]


def callers(module: Sequence[Unit], callee: Unit) -> list[Unit]:
    """Return the units that use a global, or those of a class that use one of its members."""
    using = []
    for unit in module:
        if any(_uses(unit, name, owner=callee.owner) for name in callee.defines):
            using.append(unit)
    return using


def with_callers(module: Sequence[Unit], callees: Iterable[Unit]) -> list[Unit]:
    """Return some units, and then their callers at any depth, the nearest first."""
    reached = list(dict.fromkeys(callees))
    for unit in reached:  # which grows
        for caller in callers(module, unit):
            if caller not in reached:
                reached.append(caller)
    return reached


def _uses(unit: Unit, name: str, *, owner: str) -> bool:
    if not owner:
        return unit.reads(name)
    if name.startswith("__"):  # Python calls it for whoever uses the class
        return unit.is_class and owner in unit.defines
    return unit.owner == owner and unit.reads_member(name)


def rebound_imports(before: Sequence[Unit], after: Sequence[Unit]) -> set[str]:
    """Return the names that were imported before, and now come from elsewhere or nowhere."""
    return {name for name, _ in _imports(before) - _imports(after)}


def _imports(module: Sequence[Unit]) -> set[tuple[str, str]]:
    """Pair each name that the top level imports with what it stands for."""
    imports = set()
    for unit in module:
        if not unit.is_import:
            continue
        for node in syntax.nested_statements(unit.node):
            if not isinstance(node, python_code.ImportStatement):
                continue
            for alias, full_name in zip(node.names, python_code.imported_by(node), strict=True):
                imports.add((alias.asname or alias.name.partition(".")[0], full_name))
    return imports
