"""Finds the members that a new module takes from the tree's modules, and that those lack."""

import ast
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator

from tfpatch.model.layout import naming
from tfpatch.model.layout.python_code import Module
from tfpatch.plan.check import loading
from tfpatch.plan.findings import Finding, Severity
from tfpatch.plan.subject import Subject


def unknown(subject: Subject, path: str) -> Iterator[Finding]:
    """Find each `module.member` for which the tree's module has no such member."""
    module = subject.module(path)
    if re.search(rb"hasattr|AttributeError", subject.read(path)):  # it may allow for what is absent
        return

    paths_by_alias = _imported_modules(subject, module)
    for (name, member), lines in _lines_of_members(module).items():
        if name not in paths_by_alias:
            continue
        cause = loading.certain_lack(subject, paths_by_alias[name], member)
        if cause:
            yield Finding(
                code="unknown-name",
                file=path,
                line=min(lines),
                cause=cause,
                fix="Add it to the set, or do without it.",
                severity=Severity.WARNING,
            )


def _imported_modules(subject: Subject, module: Module) -> dict[str, str]:
    """Return the path of each module of the tree that a name stands for throughout the file."""
    paths_by_alias = {}
    for statement in module.statements:
        if isinstance(statement, ast.ImportFrom) and statement.module:
            for alias in statement.names:
                imported = naming.module_file(f"{statement.module}.{alias.name}")
                if subject.tree.read(imported) and not _is_hidden_by_its_package(subject, imported):
                    paths_by_alias[alias.asname or alias.name] = imported

    for node in module.nodes:
        if isinstance(node, ast.arg):
            paths_by_alias.pop(node.arg, None)
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            paths_by_alias.pop(node.id, None)
    return paths_by_alias


def _is_hidden_by_its_package(subject: Subject, path: str) -> bool:
    """Tell whether a module's package takes a member from it that has the module's own name."""
    folder, file_name = posixpath.split(path)
    name = file_name.removesuffix(".py")
    package = subject.module(f"{folder}/__init__.py")
    return any(imported.endswith(f".{name}.{name}") for imported in package.imports)


def _lines_of_members(module: Module) -> dict[tuple[str, str], list[int]]:
    """Return the lines that read each `name.member`."""
    lines = defaultdict(list)
    for node in module.nodes:
        match node:
            case ast.Attribute(value=ast.Name(name), attr=member, ctx=ast.Load()):
                if not member.startswith("__"):
                    lines[name, member].append(node.lineno)
    return lines
