"""Give the verdict on each changed line of a Python module.

The lines that ran are those of `line_marks`, which marks only what is in functions and lambdas.
"""

from __future__ import annotations

import ast
import functools
import io
import tokenize
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from tfpatch.ground.text import plain_text, syntax
from tfpatch.plan.swap.lines import edits
from tfpatch.plan.swap.lines.edits import Gap, Text, Word
from tfpatch.plan.swap.proof import Observed

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_ASSIGNMENTS = (ast.Assign, ast.AnnAssign, ast.AugAssign)
_JUMPS = (ast.Return, ast.Raise, ast.Break, ast.Continue)
_BLOCK_FIELDS = ("body", "handlers", "orelse", "finalbody", "cases")
_BARE_KEYWORDS = ([b"else", b":"], [b"try", b":"], [b"finally", b":"])


@dataclass(frozen=True, eq=False, kw_only=True)
class _Statement:
    """A statement, an `except` or a `case`."""

    node: ast.AST
    parent: _Statement | None
    field: str  # of the parent's node, such as "orelse"
    lines: range  # from its first decorator to the end of its last block
    head: range  # the lines before its first block

    def ancestors(self) -> Iterator[_Statement]:
        if self.parent:
            yield self.parent
            yield from self.parent.ancestors()

    @property
    def is_in_function(self) -> bool:
        return any(isinstance(outer.node, _FUNCTIONS) for outer in self.ancestors())

    @property
    def holds_code(self) -> bool:
        if isinstance(self.node, ast.Expr):
            return syntax.string_of(self.node.value) is None
        return not isinstance(self.node, ast.Import | ast.ImportFrom)


class _Module:
    """The statements of a module, and the words of those that hold code."""

    def __init__(self, data: bytes) -> None:
        self.tree = ast.Module(syntax.parse(data).statements, [])
        self.statements = list(_statements(self.tree, None))
        # Of two statements on a line, the first one is its owner.
        self.owners: dict[int, _Statement] = {}
        for statement in self.statements:
            if statement.holds_code:
                for line in statement.head:
                    self.owners.setdefault(line, statement)

        self.words: list[Word] = []
        starts = {}
        for line, texts in _words_by_line(data).items():
            owner = self.owners.get(line)
            if not owner or texts in _BARE_KEYWORDS:
                continue
            if line == owner.head.start:
                starts[len(self.words)] = len(list(owner.ancestors()))
            self.words += [Word(text, line) for text in texts]
        self.text = Text(words=self.words, starts=starts)

    def owner(self, index: int) -> _Statement:
        return self.owners[self.words[index].line]

    def block(self, parent: _Statement | None, field: str) -> list[_Statement]:
        return [one for one in self.statements if one.parent is parent and one.field == field]


def verdicts(
    path: str, *, before: bytes, observed: Observed, sources: Mapping[str, bytes]
) -> Iterator[tuple[int, bool]]:
    """Yield the line of each change to `sources[path]`, and whether that change ran."""
    program = _Program(observed, sources)
    old = _parse(before if syntax.parses(before) else b"")
    new = _parse(sources[path])
    changes = edits.between(old.text, new.text)
    successors: dict[_Statement, _Statement] = {}
    for index, old_index in changes.kept.items():
        successors.setdefault(old.owner(old_index), new.owner(index))

    lines = {new.words[index].line for index in changes.added}
    lines.update(_moved_lines(successors))
    for gap in changes.gaps:
        neighbour = _rest_of_statement(gap, old)
        if neighbour is None:
            yield program.place_of_removal(path, gap, old.owner(gap.removed.start), successors)
        else:
            lines.add(new.words[neighbour].line)
    for line in lines:
        yield line, program.line_ran(path, line)


def _moved_lines(successors: Mapping[_Statement, _Statement]) -> Iterator[int]:
    """Yield the statements that went from one old block to another, by indentation alone."""
    kept = {None, *successors.values()}
    for old, new in successors.items():
        if new.parent not in kept or (old.parent and old.parent not in successors):
            continue  # the head of the block is new or gone, and that is the change
        old_parent = successors[old.parent] if old.parent else None
        if (old_parent, old.field) != (new.parent, new.field):
            yield new.head.start


def _rest_of_statement(gap: Gap, old: _Module) -> int | None:
    """Return a word beside a gap, if only a part of that word's statement was removed."""
    if gap.removed.start and old.owner(gap.removed.start - 1) is old.owner(gap.removed.start):
        return gap.index - 1
    is_at_end = gap.removed.stop == len(old.words)
    if not is_at_end and old.owner(gap.removed.stop) is old.owner(gap.removed.stop - 1):
        return gap.index
    return None


class _Program:
    """All the modules whose lines were marked."""

    def __init__(self, observed: Observed, sources: Mapping[str, bytes]) -> None:
        self._observed = observed
        self._sources = sources
        self._is_used: dict[_Statement, bool] = {}

    def line_ran(self, path: str, line: int) -> bool:
        """Tell whether a line ran, or defines what was used by one that did."""
        statement = _parse(self._sources[path]).owners.get(line)
        if not statement:
            return False
        ran = self._observed.ran.get(path, ())
        marked = [own for own in statement.head if own in self._observed.executable.get(path, ())]

        if isinstance(statement.node, (*_FUNCTIONS, ast.ExceptHandler, ast.match_case)):
            return self._body_ran(path, statement)
        if isinstance(statement.node, ast.ClassDef):
            return self._body_ran(path, statement) or self._name_ran(path, statement)
        if line in marked:
            return line in ran

        # A line with no mark goes with each marked expression that it continues.
        continued = _starts_of_branches(statement, around=line) & set(marked)
        if continued:
            return all(own in ran for own in continued)
        if statement.is_in_function:
            return any(own in ran for own in marked) or self._body_ran(path, statement)
        return any(own in ran for own in marked) or self._name_ran(path, statement)

    def place_of_removal(
        self, path: str, gap: Gap, removed: _Statement, successors: Mapping[_Statement, _Statement]
    ) -> tuple[int, bool]:
        """Return the line that stands for removed statements, and whether control got there."""
        new = _parse(self._sources[path])
        if not new.words:
            return 1, False
        last_line = new.words[gap.index - 1].line if gap.index else 0
        parent = successors.get(removed.parent) if removed.parent else None
        block = [one for one in new.block(parent, removed.field) if one.holds_code]
        if (removed.parent and not parent) or not block:
            return max(last_line, new.words[0].line), False

        later = [one for one in block if one.head.start > last_line]
        neighbour = later[0] if later else block[-1]
        if not neighbour.is_in_function or removed.field in ("handlers", "cases"):
            return neighbour.head.start, False
        if later:
            is_reached = any(self._any_ran(path, one.lines) for one in later)
        else:
            may_leave = any(isinstance(node, _JUMPS) for node in syntax.walk(neighbour.node))
            is_reached = not may_leave and self._any_ran(path, neighbour.lines)
        return neighbour.head.start, is_reached

    def _any_ran(self, path: str, lines: range) -> bool:
        return any(line in lines for line in self._observed.ran.get(path, ()))

    def _body_ran(self, path: str, statement: _Statement) -> bool:
        body = getattr(statement.node, "body", [])
        return bool(body) and self._any_ran(path, range(body[0].lineno, statement.lines.stop))

    def _name_ran(self, path: str, statement: _Statement) -> bool:
        """Tell whether code that ran uses a name that this statement of a module or class binds."""
        if statement not in self._is_used:
            self._is_used[statement] = False  # for statements that use each other
            uses = self._uses(path, statement)
            self._is_used[statement] = any(self.line_ran(*use) for use in uses)
        return self._is_used[statement]

    def _uses(self, path: str, statement: _Statement) -> Iterator[tuple[str, int]]:
        if not all(isinstance(outer.node, ast.ClassDef) for outer in statement.ancestors()):
            return  # nothing shows which branch of an `if` or `try` the import took
        names = _bound_names(statement.node)
        for user, data in self._sources.items():
            if not any(name.encode() in data for name in names):
                continue
            module = _parse(data)
            imported = _imported_names(module.tree)
            for node in syntax.walk(module.tree):
                if isinstance(node, ast.Attribute) and node.attr in names:
                    is_use = isinstance(node.ctx, ast.Load)
                elif isinstance(node, ast.Name) and node.id in names:
                    is_visible = user == path or node.id in imported
                    is_use = is_visible and _reads_outer_name(node, module, statement)
                else:
                    continue
                if is_use:
                    yield user, node.lineno


def _reads_outer_name(name: ast.Name, module: _Module, binding: _Statement) -> bool:
    """Tell whether a name is read, and means a module's or class's and not a function's own."""
    owner = module.owners.get(name.lineno)
    if not owner or not isinstance(name.ctx, ast.Load):
        return False
    if binding.parent:
        return owner.parent is binding.parent
    for outer in owner.ancestors():
        if isinstance(outer.node, _FUNCTIONS) and name.id in _local_names(outer.node):
            return False
    return True


def _local_names(function: ast.AST) -> set[str]:
    names = set()
    global_names = set()
    for node in syntax.walk(function):
        if isinstance(node, ast.arg):
            names.add(node.arg)
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names.add(node.id)
        elif isinstance(node, ast.Global):
            global_names.update(node.names)
    return names - global_names


def _bound_names(node: ast.AST) -> set[str]:
    if isinstance(node, ast.ClassDef):
        return {node.name}
    if not isinstance(node, _ASSIGNMENTS):
        return set()
    names = set()
    for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
        while isinstance(target, ast.Subscript):
            target = target.value
        for part in target.elts if isinstance(target, ast.Tuple | ast.List) else [target]:
            if isinstance(part, ast.Name):
                names.add(part.id)
    return names


def _imported_names(tree: ast.Module) -> set[str]:
    return {node.name for node in syntax.walk(tree) if isinstance(node, ast.alias)}


def _starts_of_branches(statement: _Statement, *, around: int) -> set[int]:
    """Return the first line of each expression around a line that the statement may skip."""
    branches: list[ast.expr | None] = []
    for node in syntax.walk(statement.node):
        if isinstance(node, ast.Lambda):
            branches.append(node.body)
        elif isinstance(node, ast.IfExp):
            branches += [node.body, node.orelse]
        elif isinstance(node, ast.BoolOp):
            branches += node.values[1:]
        elif isinstance(node, ast.Assert):
            branches.append(node.msg)
        elif isinstance(node, ast.ListComp | ast.SetComp | ast.GeneratorExp):
            branches.append(node.elt)
        elif isinstance(node, ast.DictComp):
            branches.append(node.value)
    return {branch.lineno for branch in branches if branch and around in _span(branch)}


def _statements(node: ast.AST, parent: _Statement | None) -> Iterator[_Statement]:
    """Yield the statements within a node, in the order of the text."""
    for field in _BLOCK_FIELDS:
        for child in getattr(node, field, []):
            lines = _span(child)
            blocks = getattr(child, "body", None) or getattr(child, "cases", None)
            head_end = max(_span(blocks[0]).start, lines.start + 1) if blocks else lines.stop
            statement = _Statement(
                node=child,
                parent=parent,
                field=field,
                lines=lines,
                head=range(lines.start, head_end),
            )
            yield statement
            yield from _statements(child, statement)


def _span(node: ast.AST) -> range:
    if isinstance(node, ast.match_case):
        return range(node.pattern.lineno, _span(node.body[-1]).stop)
    assert isinstance(node, ast.stmt | ast.expr | ast.ExceptHandler)
    decorators = getattr(node, "decorator_list", [])
    start = decorators[0].lineno if decorators else node.lineno
    return range(start, (node.end_lineno or node.lineno) + 1)


def _words_by_line(data: bytes) -> dict[int, list[bytes]]:
    text = plain_text.decode(data.removeprefix(plain_text.BOM))
    words: dict[int, list[bytes]] = {}
    for token in tokenize.generate_tokens(io.StringIO(text, newline=None).readline):
        if token.type != tokenize.COMMENT and token.string.strip():
            words.setdefault(token.start[0], []).append(token.string.encode(errors="replace"))
    return words


_parse = functools.lru_cache(maxsize=64)(_Module)
