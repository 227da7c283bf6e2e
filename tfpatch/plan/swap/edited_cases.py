"""The cases that a change brings: those that it adds or edits, or whose helpers it edits."""

import posixpath
import re

from tfpatch.ground.system.errors import Misfit
from tfpatch.model.layout import naming
from tfpatch.model.ops import roles
from tfpatch.model.tree.view import Tree, contents
from tfpatch.plan.run.planned_changes import PlannedChanges
from tfpatch.plan.swap.choices import CaseName, ChosenTest
from tfpatch.plan.swap.finding import cpp_cases, cpp_units, python_cases, python_units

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
        if roles.is_test(path) or roles.is_misnamed_test(path, new_file.data):
            cases = None
            if path not in planned.added:
                cases = _edited(path, before=before, after=new_file.data)
            _choose(chosen, path, cases)
        elif roles.is_base_of_tests(path):
            cases = _edited_in_base(path, before=before, after=new_file.data)
            for importer in _importers(planned.tree, path):
                _choose(chosen, importer, cases)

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


def _is_missed(member: python_units.Unit, old_units: tuple[python_units.Unit, ...]) -> bool:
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
    seeds = cpp_units.only_in(new_units, others=cpp_units.units(before))
    return cpp_cases.reaching(new_units, seeds=seeds)


def _edited_in_base(path: str, *, before: bytes, after: bytes) -> _Cases:
    """Return the cases to run in the tests that import a module. Its helpers may serve any."""
    cases = _edited(path, before=before, after=after)
    if cases is None or cases:
        return cases
    old_units = python_units.units(before)
    edited = python_units.only_in(python_units.units(after), others=old_units)
    if all(unit.is_import for unit in edited):
        return frozenset()
    return None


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
