"""The cases of a Python test that reach some of its units, directly or through its helpers."""

import ast
from collections import defaultdict
from collections.abc import Iterable, Sequence

from tfpatch.plan.swap.choices import CaseName
from tfpatch.plan.swap.finding.python_units import Unit

_CASE_PREFIX = "test"
# The runner calls these for each case. So it does the special methods, such as `__init__`.
_CLASS_HOOKS = ("setUp", "tearDown", "setup_", "teardown_", "__")
_MODULE_HOOKS = ("setUpModule", "tearDownModule", "setup_", "teardown_", "load_tests", "pytestmark")


def is_case(unit: Unit) -> bool:
    """Whether a unit is named as a case. In a class, an assignment can make one too."""
    if not unit.is_function and not unit.owner:
        return False
    return any(name.startswith(_CASE_PREFIX) for name in unit.defines)


def is_class_hook(unit: Unit) -> bool:
    """Whether a unit is a method that runs for every case of its class, as `setUp` does."""
    return bool(unit.owner) and any(name.startswith(_CLASS_HOOKS) for name in unit.defines)


def reaching(
    module: Sequence[Unit], *, seeds: Iterable[Unit], names: Iterable[str] = ()
) -> frozenset[CaseName] | None:
    """Return the cases that are among `seeds`, or reach one of them or one of these global names.

    A seed may be a unit that the module no longer has. The answer is None where code is reached
    that may make cases or bear on all of them, such as a loop at the top level.
    """
    search = _Search(module)
    search.run(seeds, names)
    if search.is_unsure:
        return None
    return frozenset(search.cases)


def plainly_reaching(
    module: Sequence[Unit], *, seeds: Iterable[Unit]
) -> frozenset[CaseName] | None:
    """Return the cases that can be seen to reach `seeds`, or None if only generated ones may."""
    search = _Search(module)
    search.run(seeds, names=())
    if search.is_unsure and not search.cases:
        return None
    return frozenset(search.cases)


class _Search:
    """Spreads from units to those that use them.

    A member is followed once for each class that has or inherits it, because two classes of a
    file often have helpers of one name, and a subclass may change what an inherited case does.
    """

    def __init__(self, module: Sequence[Unit]) -> None:
        self.cases: set[CaseName] = set()
        self.is_unsure = False
        self._module = module
        self._bases: dict[str, list[str]] = {}
        self._members: dict[str, list[Unit]] = defaultdict(list)
        for unit in module:
            if unit.owner:
                self._members[unit.owner].append(unit)
            elif isinstance(unit.node, ast.ClassDef):
                self._bases[unit.node.name] = [_base_name(base) for base in unit.node.bases]
        self._queue: list[tuple[Unit, str]] = []  # each with the class in which it is reached
        self._seen: set[tuple[Unit, str]] = set()

    def run(self, seeds: Iterable[Unit], names: Iterable[str]) -> None:
        for unit in seeds:
            self._reach(unit, unit.owner)
        for name in names:
            self._follow_global(name)
        for unit, group in self._queue:  # which grows
            if unit.owner:
                self._visit_member(unit, group)
            else:
                self._visit_top_level(unit)

    def _reach(self, unit: Unit, group: str) -> None:
        if (unit, group) not in self._seen and not unit.is_import:
            self._seen.add((unit, group))
            self._queue.append((unit, group))

    def _visit_top_level(self, unit: Unit) -> None:
        if not unit.defines or b"autouse" in unit.text:
            self.is_unsure = True
        for name in unit.defines:
            if name.startswith(_MODULE_HOOKS):
                self.is_unsure = True
            elif unit.is_class:
                self._take_class(name)
            elif _is_pytest_function(unit):
                self.cases.add(CaseName(group="", name=name))
            self._follow_global(name)

    def _follow_global(self, name: str) -> None:
        for unit in self._module:
            if unit.reads(name) or _takes_fixture(unit, name):
                self._reach(unit, unit.owner)

    def _visit_member(self, unit: Unit, group: str) -> None:
        if not unit.defines:
            self.is_unsure = True
        for name in unit.defines:
            is_used = self._follow_member(name, group)
            if is_case(unit) and (unit.is_function or not is_used):
                self.cases.add(CaseName(group=group, name=name))
            elif not is_used and _CASE_PREFIX in name:
                continue  # a case that is switched off, such as `disabled_testRoll`
            elif is_class_hook(unit) or not is_used or not self._has_cases(group):
                # A member that nothing here uses is there for a base class in another file.
                self._reach_class(group)

    def _follow_member(self, name: str, group: str) -> bool:
        """Reach all that uses a member of a class, and return whether anything does."""
        users = []
        for heir in self._heirs(group):
            for unit in self._visible_members(heir):
                if name not in unit.defines and (unit.reads_member(name) or unit.reads(name)):
                    is_inherited = unit.owner not in self._heirs(group)
                    users.append((unit, group if is_inherited else unit.owner))
                elif heir != group and unit.owner == heir and unit.reads_member(name):
                    users.append((unit, heir))  # an override that calls `super()`
        for unit in self._module:
            # A function may be given the case as `self`, or another class may name this one.
            is_outside = not unit.owner or unit.reads(group)
            if is_outside and unit.owner != group and unit.reads_member(name):
                users.append((unit, unit.owner))
        for unit, user_group in users:
            self._reach(unit, user_group)
        return bool(users)

    def _reach_class(self, name: str) -> None:
        for unit in self._module:
            if unit.is_class and name in unit.defines:
                self._reach(unit, "")

    def _take_class(self, group: str) -> None:
        for unit in filter(is_case, self._visible_members(group)):
            for name in unit.defines:
                self.cases.add(CaseName(group=group, name=name))
        is_named_as_test = "Test" in group and len(self._heirs(group)) == 1
        if is_named_as_test and not self._has_cases(group):
            self.is_unsure = True  # its cases are generated, or inherited from another file

    def _has_cases(self, group: str) -> bool:
        members = []
        for heir in self._heirs(group):
            members += self._visible_members(heir)
        return any(map(is_case, members))

    def _lineage(self, group: str) -> list[str]:
        """Name a class, and then its bases in this file at any depth."""
        names = [group]
        for name in names:  # which grows
            for base in self._bases.get(name, ()):
                if base in self._bases and base not in names:
                    names.append(base)
        return names

    def _heirs(self, group: str) -> list[str]:
        """Name a class, and the classes that inherit from it."""
        return [name for name in self._bases if group in self._lineage(name)]

    def _visible_members(self, group: str) -> list[Unit]:
        members = []
        for name in self._lineage(group):
            members += self._members[name]
        return members


def _base_name(base: ast.expr) -> str:
    """Return the name of a base class, if that can be one of this file."""
    if isinstance(base, ast.Name):
        return base.id
    return ""


def _parameters(unit: Unit) -> list[str]:
    if not isinstance(unit.node, ast.FunctionDef | ast.AsyncFunctionDef):
        return []
    return [argument.arg for argument in unit.node.args.args]


def _is_pytest_function(unit: Unit) -> bool:
    # A function that takes `self` is made a method by other code.
    return is_case(unit) and "self" not in _parameters(unit)


def _takes_fixture(unit: Unit, name: str) -> bool:
    return not unit.owner and _is_pytest_function(unit) and name in _parameters(unit)
