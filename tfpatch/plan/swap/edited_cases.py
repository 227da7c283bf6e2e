"""The cases that a change brings: those that it adds or edits, or whose helpers it edits."""

import posixpath
import re
from collections.abc import Sequence

from tfpatch.ground.system.errors import Misfit
from tfpatch.model.layout import naming
from tfpatch.model.ops import roles
from tfpatch.model.tree.view import Tree, contents
from tfpatch.plan.run.planned_changes import PlannedChanges
from tfpatch.plan.swap.choices import CaseName, ChosenTest
from tfpatch.plan.swap.finding import cpp_cases, cpp_units, python_cases, python_units
from tfpatch.plan.swap.finding.python_units import Unit

_Cases = frozenset[CaseName] | None  # None for all of a file's


def of_change(planned: PlannedChanges) -> list[ChosenTest]:
    """Return each test that the change adds, edits or names, with the cases that it bears on.

    A test is left out if the edit bears on no case, as when it only adds imports or comments.
    """
    chosen: dict[str, _Cases] = {}
    for path in sorted({*planned.added, *(change.path for change in planned.changed)}):
        new_file = planned.tree.read(path)
        if not new_file:
            continue
        before = contents(planned.base, path)
        if roles.is_base_of_tests(path):
            for importer in _importers(planned.tree, path):
                test = contents(planned.tree, importer)
                _choose(chosen, importer, _edited_through(test, before=before, after=new_file.data))
        elif roles.is_test(path) or roles.is_misnamed_test(path, new_file.data):
            cases = None
            if path not in planned.added:
                cases = _edited(path, before=before, after=new_file.data)
            _choose(chosen, path, cases)

    for outline in planned.sets:
        for path in outline.named_tests:
            if planned.tree.read(path):
                _choose(chosen, path, None)
    return [ChosenTest(path=path, cases=cases) for path, cases in chosen.items()]


def _choose(chosen: dict[str, _Cases], path: str, cases: _Cases) -> None:
    earlier = chosen.get(path, frozenset())
    if cases is None or earlier is None:
        chosen[path] = None
    elif cases:
        chosen[path] = earlier | cases


def _edited(path: str, *, before: bytes, after: bytes) -> _Cases:
    if not roles.is_python(path):
        return _edited_in_cpp(before, after)
    try:
        return _edited_in_python(before, after)
    except Misfit:
        return None  # the run will report the error


def _edited_in_python(before: bytes, after: bytes) -> _Cases:
    old_units = python_units.units(before)
    new_units = python_units.units(after)
    seeds = python_units.only_in(new_units, others=old_units)
    names = python_units.rebound_imports(old_units, new_units)

    still_defined: set[tuple[str, str]] = set()
    for unit in new_units:
        still_defined.update((unit.owner, name) for name in unit.defines)
    for unit in python_units.only_in(old_units, others=new_units):
        gone = {name for name in unit.defines if (unit.owner, name) not in still_defined}
        if not unit.owner:
            names |= gone
        elif gone and ("", unit.owner) in still_defined and _is_missed(unit, old_units):
            seeds.append(unit)
    return python_cases.reaching(new_units, seeds=seeds, names=names)


def _is_missed(member: Unit, old_units: Sequence[Unit]) -> bool:
    """Whether to delete a member may bear on other cases, as to delete `setUp` does.

    A helper that the file's own code used is taken to go with its last user.
    """
    if python_cases.is_case(member):
        return False
    for name in member.defines:
        if any(unit.reads_member(name) and name not in unit.defines for unit in old_units):
            return False
    return True


def _edited_in_cpp(before: bytes, after: bytes) -> _Cases:
    new_units = cpp_units.units(after)
    old_units = cpp_units.units(before)
    seeds = []
    for unit in cpp_units.only_in(new_units, others=old_units):
        is_import = unit.words[0] == b"using" and b"=" not in unit.words
        if not is_import:
            seeds.append(unit)
    is_the_same_code = not seeds and len(new_units) == len(old_units)
    if is_the_same_code and cpp_units.conditions(before) != cpp_units.conditions(after):
        return None  # some cases may have been switched on
    return cpp_cases.reaching(new_units, seeds=seeds)


def _edited_through(test: bytes, *, before: bytes, after: bytes) -> _Cases:
    """Return a test's cases on which an edit bears, where the edit is to a module of bases."""
    try:
        test_units = python_units.units(test)
        base_units = python_units.units(after)
        edited = python_units.only_in(base_units, others=python_units.units(before))
    except Misfit:
        return None

    edited = [unit for unit in edited if not unit.is_import]
    names: set[str] = set()
    for unit in python_units.with_callers(base_units, edited):
        if not unit.defines:
            return None
        if not python_cases.is_case(unit):
            names |= unit.defines
        if python_cases.is_class_hook(unit):
            names.add(unit.owner)
    own_cases = python_cases.reaching(test_units, seeds=_users(test_units, names))
    if own_cases is None or not _users(test_units, _class_names(base_units)):
        return own_cases
    inherited_cases = python_cases.plainly_reaching(base_units, seeds=edited)
    return own_cases | (inherited_cases or frozenset())


def _users(module: Sequence[Unit], names: set[str]) -> list[Unit]:
    users = []
    for unit in module:
        if any(unit.reads(name) or unit.reads_member(name) for name in names):
            users.append(unit)
    return users


def _class_names(module: Sequence[Unit]) -> set[str]:
    names: set[str] = set()
    for unit in module:
        if unit.is_class:
            names |= unit.defines
    return names


def _importers(tree: Tree, path: str) -> list[str]:
    """Return the tests beside a module that import it."""
    folder = posixpath.dirname(path)
    name = re.escape(naming.stem(path))
    statement = re.compile(rf"^\s*(from|import)\s[^#\n]*\b{name}\b".encode(), re.MULTILINE)
    importers = []
    for entry in filter(roles.is_python_test, tree.entries(folder)):
        test_path = posixpath.join(folder, entry)
        if test_path != path and statement.search(contents(tree, test_path)):
            importers.append(test_path)
    return importers
