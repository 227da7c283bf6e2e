"""Takes the Python test cases that use an op or its wrapper."""

import ast
import functools
import itertools
import posixpath
from collections.abc import Callable, Iterable, Mapping

from tfpatch.effects.authoring.lift.python import calls, cutting, modules
from tfpatch.effects.authoring.lift.python.calls import Calls
from tfpatch.effects.authoring.lift.python.modules import Function, Module
from tfpatch.effects.authoring.lift.python.wrappers import Wrappers
from tfpatch.effects.authoring.lift.result import Lifting
from tfpatch.model.layout import api, naming, places
from tfpatch.model.ops import roles

_SPELLINGS_OF_THE_TOP = ("tensorflow", "tensorflow.compat.v1", "tensorflow.compat.v2")
_RUN_FOR_EVERY_CASE = ("setUp", "setUpClass", "__init__")
_RUN_FOR_THE_MODULE = ("setUpModule", "tearDownModule")
_ENDING = "_op_test.py"


def take(
    lifting: Lifting, op_calls: Calls, wrappers: Wrappers, *, op_exports: Iterable[api.Export]
) -> list[str]:
    """Take the cases, and return the set's files that hold them."""
    entrances = set(wrappers.new)
    for export in (*op_exports, *wrappers.exports):
        entrances.update(f"{top}.{export.name}" for top in _SPELLINGS_OF_THE_TOP)
    words = {name.rpartition(".")[2] for name in entrances | wrappers.revised}

    paths = []
    for module in modules.with_any(lifting, [*op_calls.words, *words], tests=True):
        if not roles.is_python_test(module.path):
            continue
        # Half of TensorFlow may use a revised function, with no interest in the op.
        revised = {name for name in wrappers.revised if _is_test_of_its_module(module.path, name)}
        paths += _take_from(lifting, module, op_calls, entrances=entrances | revised)
    return paths


def _is_test_of_its_module(test: str, full_name: str) -> bool:
    module = full_name.split(".")[-2]
    tested = naming.stem(test).removesuffix("_test")
    return _topic(tested) == _topic(module)


def _topic(name: str) -> str:
    return name.removesuffix("_ops").removesuffix("_op")


def _take_from(
    lifting: Lifting, module: Module, op_calls: Calls, *, entrances: set[str]
) -> list[str]:
    def uses_the_ops(node: ast.AST) -> bool:
        names = module.full_names_in(node)
        return bool(names & entrances) or any(map(op_calls.op_of, names))

    origin = module.path
    if not any(map(uses_the_ops, module.statements)):
        return []
    if origin.startswith(places.COMPILER):
        lifting.leave(origin, "its cases need XLA's own test rules")
        return []

    is_named = any(roles.is_test_on_a_topic(op, origin) for op in lifting.ops)
    if is_named and not lifting.target_has(origin):
        if lifting.target_lacks(posixpath.join(posixpath.dirname(origin), "BUILD")):
            return [lifting.take_whole(origin, path=lifting.new_path(places.PYTHON_OPS, _ENDING))]
        return [lifting.take_whole(origin)]

    cases_by_class = {}
    for test_class in _classes_of(module):
        cases = _cases_of(module, test_class, uses_the_ops)
        cases = _less_those_that_cannot_run(lifting, module, test_class, cases)
        if cases:
            cases_by_class[test_class] = cases
    if not cases_by_class:
        lifting.leave(origin, "no case in it can be told to be the op's")
        return []
    data = _cut(module, cases_by_class)
    return [lifting.take_cut(origin, data, folder=places.PYTHON_OPS, ending=_ENDING)]


def _less_those_that_cannot_run(
    lifting: Lifting, module: Module, test_class: ast.ClassDef, cases: list[ast.stmt]
) -> list[ast.stmt]:
    """Leave out, and name, the cases that need a newer op of those that serve only in tests."""
    if not cases:
        return []
    for function in sorted(calls.testing_ops_lacking_in_target(lifting, module)):
        blocked = _cases_of(module, test_class, functools.partial(_uses, module, function))
        for name in sorted(modules.names_bound_by(*set(cases).intersection(blocked))):
            reason = f"{test_class.name}.{name} needs {function}, which the target lacks"
            lifting.leave(module.path, reason)
        cases = [case for case in cases if case not in blocked]
    return cases


def _uses(module: Module, full_name: str, node: ast.AST) -> bool:
    return full_name in module.full_names_in(node)


def _classes_of(module: Module) -> list[ast.ClassDef]:
    return [statement for statement in module.statements if isinstance(statement, ast.ClassDef)]


def _cut(module: Module, cases_by_class: Mapping[ast.ClassDef, list[ast.stmt]]) -> bytes:
    """Return a test with only these cases."""
    classes = _classes_of(module)
    roots: list[ast.stmt] = list(cases_by_class)
    chosen = set(itertools.chain(*cases_by_class.values()))

    without: list[ast.AST] = []
    for test_class in classes:
        without += [case for case in filter(_is_case, test_class.body) if case not in chosen]

    for hook in _RUN_FOR_THE_MODULE:
        roots += module.statements_by_name.get(hook, [])

    # Some tests make further cases for their classes just before they run.
    other_classes = modules.names_bound_by(*classes) - modules.names_bound_by(*roots)
    for main in filter(_is_main, module.statements):
        assert isinstance(main, ast.If)
        roots.append(main)
        for statement in main.body:
            if any(name.id in other_classes for name in modules.global_names(statement)):
                without.append(statement)
    return cutting.cut(module, roots, without=without)


def _cases_of(
    module: Module, test_class: ast.ClassDef, uses_the_ops: Callable[[ast.AST], bool]
) -> list[ast.stmt]:
    """Return the cases of a class that reach the ops, themselves or through helpers."""
    members = _members_of(module, test_class)
    helpers = [member for member in members if not _is_case(member)]
    for statement in module.statements:
        is_test_class = isinstance(statement, ast.ClassDef) and any(map(_is_case, statement.body))
        if not is_test_class and not _is_main(statement):
            helpers.append(statement)

    reaching = list(filter(uses_the_ops, helpers))
    for helper in reaching:  # which grows
        names = modules.names_bound_by(helper)
        reaching += [other for other in helpers if other not in reaching and _names(other, names)]
    names = modules.names_bound_by(*reaching)

    cases = list(filter(_is_case, members))
    decorators = test_class.decorator_list
    if names.intersection(_RUN_FOR_EVERY_CASE) or any(map(uses_the_ops, decorators)):
        return cases
    return [case for case in cases if uses_the_ops(case) or _names(case, names)]


def _members_of(module: Module, test_class: ast.ClassDef) -> list[ast.stmt]:
    """Return the members of a class, with those that it inherits from classes of its module."""
    members: list[ast.stmt] = []
    lineage = [test_class]
    for ancestor in lineage:  # which grows
        overridden = modules.names_bound_by(*members)
        members += [part for part in ancestor.body if not modules.names_bound_by(part) & overridden]
        for base in ancestor.bases:
            for binder in module.statements_by_name.get(ast.unparse(base), ()):
                if isinstance(binder, ast.ClassDef) and binder not in lineage:
                    lineage.append(binder)
    return members


def _names(statement: ast.stmt, names: set[str]) -> bool:
    """Tell whether a statement uses one of these names of its module or of its class."""
    used = {name.id for name in modules.global_names(statement)}
    for node in ast.walk(statement):
        match node:
            case ast.Attribute(ast.Name("self" | "cls"), member):
                used.add(member)
    return not used.isdisjoint(names)


def _is_case(statement: ast.stmt) -> bool:
    return isinstance(statement, Function) and statement.name.startswith("test")


def _is_main(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.If) and "__main__" in ast.unparse(statement.test)
