"""Takes the Python through which users reach the ops.

A wrapper is new with the op, and becomes public in the target as it is in the source. With a target
there may also be revisions: the newer versions of what the target has, which now call the op. They
are copied, and stand beside the target's own, which stay as they are.
"""

import ast
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from tfpatch.effects.authoring.lift.python import calls, cutting, modules
from tfpatch.effects.authoring.lift.python.calls import Calls
from tfpatch.effects.authoring.lift.python.modules import Function, Module
from tfpatch.effects.authoring.lift.result import Lifting
from tfpatch.model.layout import api, goldens, naming, places
from tfpatch.model.ops import roles

# More than this is a part of TensorFlow, such as `Dataset`, of which a copy would be of no use.
_MOST_LINES_OF_REVISIONS = 1000
_SUCCESSOR = re.compile(r"V\d+$")


@dataclass(kw_only=True)
class Wrappers:
    """What was taken. Functions and classes go by their full names in the source."""

    path_by_op: dict[str, str] = field(default_factory=dict)
    new: set[str] = field(default_factory=set)
    revised: set[str] = field(default_factory=set)
    exports: list[api.Export] = field(default_factory=list)
    moves: dict[str, str] = field(default_factory=dict)  # to the module in the set


def take(lifting: Lifting, op_calls: Calls) -> Wrappers:
    """Take the wrappers of the ops, and name their other callers."""
    wrappers = Wrappers()
    for module in modules.with_any(lifting, op_calls.words, tests=False):
        _Module(lifting, module, op_calls).take(wrappers)
    return wrappers


class _Module:
    """The choice of wrappers in one module."""

    def __init__(self, lifting: Lifting, module: Module, op_calls: Calls) -> None:
        self._lifting = lifting
        self._module = module
        self._calls = op_calls
        self._theirs = modules.in_target(lifting, module.path)

    def take(self, wrappers: Wrappers) -> None:
        callers = []
        for statement in self._module.statements:
            if self._calls.ops_in(self._module, statement):
                callers.append(statement)
        if not callers:
            return

        if self._is_wholly_for_the_ops():
            path = self._lifting.take_whole(self._module.path)
            own = [statement for statement in self._module.statements if _is_definition(statement)]
            self._record(wrappers, path, new=own, revised=[])
            return

        new, revised = self._choose(callers)
        data = self._cut(new=new, revised=revised)
        if revised and data.count(b"\n") > _MOST_LINES_OF_REVISIONS:
            revised = []
            data = self._cut(new=new, revised=revised)
        if new or revised:
            path = self._lifting.take_cut(
                self._module.path,
                data,
                folder=places.PYTHON_OPS,
                ending="_op.py",
                revised=sorted(modules.names_bound_by(*revised)),
            )
            self._record(wrappers, path, new=new, revised=revised)
        self._name_the_others([caller for caller in callers if caller not in (*new, *revised)])

    # Choosing.

    def _is_wholly_for_the_ops(self) -> bool:
        path = self._module.path
        is_named = any(
            roles.is_named_after(op, path, roles.Role.WRAPPER) for op in self._lifting.ops
        )
        if self._lifting.target is None and not is_named:
            return False
        if self._lifting.target_has(path) or roles.is_gradient_module(path):
            return False
        if self._lifting.target and not all(map(self._is_new, self._module.statements)):
            return False
        with_gradients = set(self._module.code.gradient_lines)
        return with_gradients <= set(self._lifting.ops) and not self._module_uses_another_op()

    def _choose(self, callers: Sequence[ast.stmt]) -> tuple[list[ast.stmt], list[ast.stmt]]:
        """Return the wrappers and the revisions."""
        if roles.is_gradient_module(self._module.path):
            return [], []
        candidates = list(filter(_is_definition, callers))
        if self._lifting.target is None:
            return list(filter(self._is_wrapper_by_its_looks, candidates)), []

        # A new function may be there for another, and a private one always is.
        for candidate in candidates:  # which grows
            is_private = all(name.startswith("_") for name in modules.names_bound_by(candidate))
            for user in filter(_is_definition, self._module.users_of([candidate])):
                if user not in candidates and (is_private or self._is_new(candidate)):
                    candidates.append(user)
        new = list(filter(self._is_new, candidates))
        return new, [candidate for candidate in candidates if candidate not in new]

    def _is_new(self, statement: ast.stmt) -> bool:
        """Tell whether the target lacks a statement's names, here and in its public API."""
        assert self._lifting.target
        names = modules.names_bound_by(statement)
        if self._theirs and names & self._theirs.statements_by_name.keys():
            return False
        exports = api.exports_of(statement)
        return not any(goldens.entry(self._lifting.target.tree, export) for export in exports)

    def _is_wrapper_by_its_looks(self, caller: ast.stmt) -> bool:
        """Tell whether a caller is a wrapper by its name, or since its module calls no other op."""
        if not isinstance(caller, Function) or self._calls.uses_another_op(self._module, caller):
            return False
        if any(naming.snake_case(op) in caller.name for op in self._lifting.ops):
            return True
        # The function for FooV2 is as a rule the one that called Foo, which older releases have.
        is_successor = any(map(_SUCCESSOR.search, self._lifting.ops))
        return not is_successor and not self._module_uses_another_op()

    def _module_uses_another_op(self) -> bool:
        statements = self._module.statements
        return any(self._calls.uses_another_op(self._module, part) for part in statements)

    # Writing.

    def _cut(self, *, new: Sequence[ast.stmt], revised: Sequence[ast.stmt]) -> bytes:
        roots = [*new, *revised]
        copies = [statement for statement in self._module.statements if statement not in new]
        inherited = cutting.left_to_target(self._module, self._theirs, roots)
        return cutting.cut(
            self._module,
            roots,
            without=cutting.registering_decorators(copies),
            elsewhere=dict.fromkeys(inherited, self._module.name),
        )

    def _record(
        self, wrappers: Wrappers, path: str, *, new: Sequence[ast.stmt], revised: Sequence[ast.stmt]
    ) -> None:
        wrappers.new |= self._full_names(new)
        wrappers.revised |= self._full_names(revised)
        if path != self._module.path:
            moved = self._full_names([*new, *revised])
            wrappers.moves |= dict.fromkeys(moved, naming.module_name(path))

        for statement in new:
            wrappers.exports += api.exports_of(statement)
        for statement in (*new, *revised):
            for op in self._calls.ops_in(self._module, statement):
                wrappers.path_by_op.setdefault(op, path)

    def _full_names(self, statements: Sequence[ast.stmt]) -> set[str]:
        return {f"{self._module.name}.{name}" for name in modules.names_bound_by(*statements)}

    def _name_the_others(self, callers: Sequence[ast.stmt]) -> None:
        for caller in callers:
            if not set(calls.gradients_in(caller).values()).isdisjoint(self._lifting.ops):
                continue  # it is taken as a gradient
            name = ", ".join(sorted(modules.names_bound_by(caller))) or f"line {caller.lineno}"
            reason = f"{name} calls the op, but is more than its wrapper"
            self._lifting.leave(self._module.path, reason)


def _is_definition(statement: ast.stmt) -> bool:
    """Tell whether a statement gives a name to something that is not a gradient."""
    is_naming = isinstance(statement, Function | ast.ClassDef | ast.Assign | ast.AnnAssign)
    has_a_name = is_naming and bool(modules.names_bound_by(statement))
    return has_a_name and not calls.gradients_in(statement)
