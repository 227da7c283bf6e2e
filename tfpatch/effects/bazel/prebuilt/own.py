"""Which parts of the tree are the sets' own, and which of those a given test would find in a full build."""

import ast
import functools
import posixpath
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from tfpatch.effects.bazel.affected import Affected
from tfpatch.effects.bazel.prebuilt.graph import Graph, Node
from tfpatch.ground.text import plain_text, syntax
from tfpatch.ground.text.starlark.labels import Label
from tfpatch.model.layout import cpp, places
from tfpatch.model.layout.packages import Rule
from tfpatch.model.tree.view import contents

_CARRIED_KINDS = ("cc_library", "alias", "filegroup")


@dataclass(frozen=True)
class Library:
    """A C++ rule, cut down to the sets' files where it is an older one."""

    node: Node
    files: tuple[str, ...]
    obstacle: str = ""  # why it cannot be built against a wheel


@dataclass(frozen=True)
class Reach:
    """What one test gets. graft.py describes the last three."""

    libraries: tuple[Label, ...]
    generated: dict[str, str]  # by C++ file
    modules: dict[str, str]  # by Python file
    public: tuple[str, ...]


def packages_to_load(affected: Affected) -> set[Label]:
    code = [
        path
        for path in (*affected.sources, *affected.named_tests)
        if path.endswith((".cc", ".h", ".py"))
    ]
    return {
        *map(affected.packages.label_of, code),
        *(rule.label for rule, _ in affected.changed_rules),
    }


class Own:
    def __init__(self, affected: Affected, graph: Graph) -> None:
        self.affected = affected
        self.graph = graph
        declared = {rule.label for rule, old in affected.changed_rules if not old}
        self.added = {
            label for label, node in graph.nodes.items() if declared & {label, node.declared_as}
        }

    def path_of(self, label: Label) -> str | None:
        folder = self.affected.packages.folder(label.repository, label.package)
        path = None if folder is None else posixpath.join(folder, label.name)
        return path if path and self.affected.tree.read(path) else None

    def _is_compiled(self, path: str) -> bool:
        """An older file is compiled only for a new op's sake; the wheel keeps its other contents."""
        old, new = contents(self.affected.base, path), contents(self.affected.tree, path)
        if path.endswith(".cc") and old:
            is_kernel = path.startswith(
                (places.KERNELS, places.OPS, places.USER_OPS, places.XLA_KERNELS)
            )
            return is_kernel and any(cpp.mentions(new, op) for op in self.affected.new_ops)
        return path.endswith((".cc", ".h")) and not old and ".cu." not in path

    @functools.cached_property
    def libraries(self) -> dict[Label, Library]:
        files: dict[Label, list[str]] = {}
        for path in filter(self._is_compiled, self.affected.sources):
            rule = self.affected.packages.compiler_of(path)
            if (
                rule
                and rule.label in self.graph.nodes
                and self.graph.nodes[rule.label].kind == "cc_library"
            ):
                files.setdefault(rule.label, []).append(path)
        found = {
            label: Library(self.graph.nodes[label], tuple(paths)) for label, paths in files.items()
        }
        for rule, old in self.affected.changed_rules:
            node = self.graph.nodes.get(rule.label)
            if node and not old and node.kind == "cc_library":
                found[rule.label] = self._whole(node)
        return found

    def _whole(self, node: Node) -> Library:
        listed = node.labels("srcs", "hdrs", "textual_hdrs")
        paths = [path for path in map(self.path_of, listed) if path and ".cu." not in path]
        made = [label for label in listed if not self.path_of(label)]
        made += [dep for dep in node.deps if dep in self.added and self._is_foreign_kind(dep, node)]
        return Library(
            node,
            tuple(dict.fromkeys(paths)),
            f"{node.label} needs {made[0]}, which only a full build makes" if made else "",
        )

    def _is_foreign_kind(self, dep: Label, user: Node) -> bool:
        node = self.graph.nodes[dep]
        is_generated = node.kind not in _CARRIED_KINDS or "proto" in node.declared_as.name
        return is_generated and node.declared_as != user.declared_as

    def deps_of(self, library: Library) -> list[Label]:
        return [dep for dep in dict.fromkeys(library.node.deps) if dep in self.libraries]

    def closure(self, library: Library) -> list[Label]:
        found = [library.node.label]
        for label in found:
            found += [dep for dep in self.deps_of(self.libraries[label]) if dep not in found]
        return found

    @functools.cached_property
    def python_files(self) -> dict[str, Label]:
        """Each changed module, with its library."""
        rules = {
            path: self.affected.packages.compiler_of(path)
            for path in self.affected.sources
            if path.endswith(".py")
        }
        return {path: rule.label for path, rule in rules.items() if rule and not rule.is_test}

    @functools.cached_property
    def _wrappers(self) -> dict[str, Rule]:
        """Each file that defines a new op, with the rule that generates its Python."""
        packages = self.affected.packages
        folders = {
            packages.label_of(path).package for path in (places.USER_OPS_PY, places.STANDARD_OPS_PY)
        }
        folders |= {rule.label.package for rule, _ in self.affected.changed_rules}
        rules = [
            rule
            for folder in sorted(folders)
            for rule in packages.rules(folder).values()
            if rule.is_generated_wrapper
        ]
        libraries = {path: packages.compiler_of(path) for path in self.affected.new_ops.values()}
        return {
            path: rule
            for path, library in libraries.items()
            for rule in rules
            if library and places.wraps(rule, library.label)
        }

    def linked_from(self, reached: Iterable[Label]) -> set[Label]:
        """The older rules among these, and the added ones that older libraries list."""
        linked = set(reached) - self.added
        queue = [label for label in linked if label in self.graph.nodes]
        for label in queue:
            if self.graph.nodes[label].kind.endswith(("library", "alias")):
                found = self.added.intersection(self.graph.nodes[label].deps) - linked
                linked |= found
                queue += found
        return linked

    def registers(self, label: Label) -> bool:
        files = self.libraries[label].files
        return any(
            re.search(rb"\bREGISTER_(OP|KERNEL|XLA_OP)", contents(self.affected.tree, path))
            for path in files
        )

    def reach(self, test: Node) -> Reach:
        """A wrapper generator depends on the op library too, so being reached is not yet being linked."""
        own = {
            *self.libraries,
            *self.python_files.values(),
            *(rule.label for rule in self._wrappers.values()),
        }
        listers = [
            node
            for node in self.graph.nodes.values()
            if node.label not in self.added and self.added.intersection(node.deps)
        ]
        reached = self.graph.reached(test.label, {*own, *(node.label for node in listers)})
        linked = self.linked_from(reached)
        modules = {
            path: places.module_name(path)
            for path, label in self.python_files.items()
            if label in reached
        }
        by_parsing = self.affected.tree.entries(places.STATIC_API_GENERATOR)
        exporting = [
            p
            for p in modules
            if self.python_files[p] in linked and b"tf_export" in contents(self.affected.tree, p)
        ]
        return Reach(
            libraries=tuple(sorted(linked.intersection(self.libraries))),
            generated={
                p: places.generated_module(rule)
                for p, rule in self._wrappers.items()
                if rule.label in reached
            },
            modules=modules,
            public=tuple(modules[path] for path in exporting if by_parsing),
        )


def added_code(old: bytes, new: bytes) -> tuple[bytes, bool]:
    """A module's new top-level statements, on their own lines, and whether it has other changes too."""
    before, after = syntax.parse(old).statements, syntax.parse(new).statements
    known = set(map(ast.dump, before))
    bound = {name for statement in before for name in _bound_names(statement)}
    added = [s for s in after if ast.dump(s) not in known and bound.isdisjoint(_bound_names(s))]
    spans = [
        (min(n.lineno for n in (s, *getattr(s, "decorator_list", ()))), s.end_lineno or 0)
        for s in added
    ]
    lines = (
        line if any(a <= at <= b for a, b in spans) else b"\n"
        for at, line in enumerate(plain_text.lines(new), 1)
    )
    return b"".join(lines), [ast.dump(s) for s in after if s not in added] != list(
        map(ast.dump, before)
    )


def _bound_names(statement: ast.stmt) -> Iterator[str]:
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        yield statement.name
    else:
        yield from (
            n.id
            for n in ast.walk(statement)
            if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)
        )
