"""Takes the Python of some ops: their wrappers, gradients and test cases."""

import ast
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from tfpatch.effects.authoring.lift.result import SEARCHED_FOLDERS, Lifting
from tfpatch.ground.system.errors import Misfit
from tfpatch.model.layout import naming, places, python_code
from tfpatch.model.ops import roles

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
# The new module of each name that has moved, by its old module's last name and its own.
Moves = dict[tuple[str, str], str]


class _Module:
    """A module of the tree, from which statements are chosen."""

    def __init__(self, lifting: Lifting, path: str) -> None:
        self.text = lifting.text(path)
        self.statements = list(python_code.module(lifting.index.read(path)).statements)

    def needed_by(self, roots: Iterable[ast.stmt], without: Collection[ast.AST]) -> list[ast.stmt]:
        """Return the roots and the top-level statements that they use at any depth."""
        needed = list(roots)
        for user in needed:  # which grows
            used = {node.id for node in _walk(user, without) if isinstance(node, ast.Name)}
            for statement in self.statements:
                if statement not in needed and used.intersection(_bound_names(statement)):
                    needed.append(statement)
        return needed

    def cut(self, roots: Iterable[ast.stmt], *, without: Collection[ast.AST] = ()) -> str:
        """Return the text of the roots and what they need, less some nodes inside of them."""
        kept = self.needed_by(roots, without)
        lines = self.text.splitlines(keepends=True)
        dropped: set[int] = set()
        for node in without:
            dropped.update(_lines_of(node, lines))
        for statement in self.statements:
            is_future = isinstance(statement, ast.ImportFrom) and statement.module == "__future__"
            if statement not in kept and not is_future:
                dropped.update(_lines_of(statement, lines))
        text = "".join(line for number, line in enumerate(lines, 1) if number not in dropped)
        text = re.sub(r"\n{3,}(?= )", "\n\n", text)
        return re.sub(r"\n{4,}", "\n\n\n", text).rstrip() + "\n"


def _lines_of(node: ast.AST, lines: Sequence[str]) -> range:
    """Return a node's lines, with its decorators and the comments right above it."""
    assert isinstance(node, ast.stmt | ast.expr) and node.end_lineno
    first = min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))
    above = first
    while above > 1 and lines[above - 2].lstrip().startswith("#"):
        above -= 1
    if above > 1:  # the comment at the very top is the licence
        first = above
    return range(first, node.end_lineno + 1)


def _walk(node: ast.AST, without: Collection[ast.AST] = ()) -> list[ast.AST]:
    nodes = [node]
    for parent in nodes:  # which grows
        nodes += [child for child in ast.iter_child_nodes(parent) if child not in without]
    return nodes


def _bound_names(statement: ast.stmt) -> set[str]:
    if isinstance(statement, (*_FUNCTIONS, ast.ClassDef)):
        return {statement.name}
    names = set()
    for node in ast.walk(statement):
        if isinstance(node, ast.alias):
            names.add(node.asname or node.name.partition(".")[0])
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names.add(node.id)
    return names


def _words(node: ast.AST) -> set[str]:
    """Return the names, attributes and strings in some code."""
    words = set()
    for part in ast.walk(node):
        if isinstance(part, ast.Name):
            words.add(part.id)
        elif isinstance(part, ast.Attribute):
            words.add(part.attr)
        elif isinstance(part, ast.Constant) and isinstance(part.value, str):
            words.add(part.value)
    return words


def _generated_calls(node: ast.AST) -> set[str]:
    """Return the generated functions that some code uses."""
    functions = set()
    for part in ast.walk(node):
        if isinstance(part, ast.Attribute):
            owner = python_code.last_name(part.value) or ""
            if naming.is_generated_module(owner) or owner in ("ged_ops", "_gen_user_ops"):
                functions.add(part.attr.lstrip("_"))
    return functions


def _functions(lifting: Lifting) -> set[str]:
    return {naming.snake_case(op) for op in lifting.ops}


def _modules_with(lifting: Lifting, words: Iterable[str], *, tests: bool) -> dict[str, _Module]:
    modules = {}
    for word in sorted(words):
        for path in lifting.index.holding(SEARCHED_FOLDERS, roles.PYTHON_ENDING, word, tests):
            if path in modules or not re.search(rf"[.\"']_?{word}\b", lifting.text(path)):
                continue
            try:
                modules[path] = _Module(lifting, path)
            except Misfit:
                lifting.leave(path, "it names the op, and does not parse")
    return modules


def take_gradients(lifting: Lifting) -> dict[str, str]:
    """Take each op's gradient, or the statement that it has none. Returns the origins, by op."""
    origins = {}
    for path, module in _modules_with(lifting, lifting.ops, tests=False).items():
        roots = []
        for_others: list[ast.AST] = []
        has_others = False
        for statement in module.statements:
            registrations = _gradient_registrations(statement)
            own_ops = set(registrations.values()).intersection(lifting.ops)
            has_others = has_others or len(own_ops) < len(registrations)
            if own_ops:
                roots.append(statement)
                origins.update(dict.fromkeys(own_ops, path))
            # Another op's gradient may be needed as a helper, but must not be registered again.
            for_others += [call for call, op in registrations.items() if op not in lifting.ops]
        if not roots:
            continue
        is_in_target = lifting.target and lifting.target.code(path)
        if not has_others and not is_in_target and roles.is_gradient_module(path):
            lifting.take_whole(path)
        else:
            new_path = lifting.new_path(places.PYTHON_OPS, "_grad.py")
            lifting.take(path, module.cut(roots, without=for_others), path=new_path, is_whole=False)
    return origins


def _gradient_registrations(statement: ast.stmt) -> dict[ast.expr, str]:
    """Return the decorators or the call with which a statement registers gradients, and the ops."""
    calls: list[ast.expr] = []
    if isinstance(statement, _FUNCTIONS):
        calls = statement.decorator_list
    elif isinstance(statement, ast.Expr):
        calls = [statement.value]
    registrations: dict[ast.expr, str] = {}
    for call in calls:
        if not isinstance(call, ast.Call) or not call.args:
            continue
        is_gradient = python_code.last_name(call.func) in python_code.GRADIENT_FUNCTIONS
        if is_gradient and isinstance(call.args[0], ast.Constant):
            registrations[call] = str(call.args[0].value)
    return registrations


def take_wrappers(lifting: Lifting, moves: Moves) -> tuple[dict[str, str], set[str]]:
    """Take the functions that exist to call one of the ops, and name the ops' other callers.

    Returns the path in the set of each op's wrapper, and the names of the functions.
    """
    functions = _functions(lifting)
    paths_by_op: dict[str, str] = {}
    names: set[str] = set()
    for path, module in _modules_with(lifting, functions, tests=False).items():
        gradient = lifting.taken.get(path)
        wrappers = []
        for statement in module.statements:
            called = _generated_calls(statement)
            if called.isdisjoint(functions):
                continue
            name = ", ".join(sorted(_bound_names(statement))) or f"line {statement.lineno}"
            if gradient and re.search(rf"^def {re.escape(name)}\(", gradient.text, re.MULTILINE):
                continue
            is_own = called <= functions and _is_named_or_alone(lifting, module, statement)
            is_gradient = roles.is_gradient_module(path) or _gradient_registrations(statement)
            if is_own and not is_gradient:
                wrappers.append(statement)
            else:
                lifting.leave(path, f"{name} calls the op, but is more than its wrapper")
        if not wrappers:
            continue

        if _is_wholly_for_the_ops(lifting, path, module):
            new_path = path
            lifting.take_whole(path)  # with a gradient that it may hold
        else:
            new_path = lifting.new_path(places.PYTHON_OPS, "_op.py")
            text = module.cut(wrappers, without=_exports_of_helpers(module, wrappers))
            lifting.take(path, text, path=new_path, is_whole=False)
        for wrapper in wrappers:
            for name in _bound_names(wrapper):
                names.add(name)
                if new_path != path:
                    moves[naming.stem(path), name] = naming.module_name(new_path)
            for op in lifting.ops:
                if naming.snake_case(op) in _generated_calls(wrapper):
                    paths_by_op.setdefault(op, new_path)
    return paths_by_op, names


def _is_wholly_for_the_ops(lifting: Lifting, path: str, module: _Module) -> bool:
    called = set().union(*map(_generated_calls, module.statements))
    is_named = any(roles.is_named_after(op, path, roles.Role.WRAPPER) for op in lifting.ops)
    is_in_target = lifting.target and lifting.target.code(path)
    return is_named and not is_in_target and called <= _functions(lifting)


def _is_named_or_alone(lifting: Lifting, module: _Module, statement: ast.stmt) -> bool:
    """Tell whether a caller is a wrapper by its name, or as the only op that its module calls."""
    if not isinstance(statement, _FUNCTIONS):
        return False
    functions = _functions(lifting)
    if any(function in statement.name for function in functions):
        return True
    # The function for FooV2 is as a rule the one that called Foo before, which the target has.
    is_successor = any(re.search(r"V\d+$", op) for op in lifting.ops)
    called = set().union(*map(_generated_calls, module.statements))
    return called <= functions and not is_successor


def _exports_of_helpers(module: _Module, wrappers: Sequence[ast.stmt]) -> list[ast.AST]:
    """Return the decorators that would make a copied helper public, or a gradient, once more."""
    decorators: list[ast.AST] = []
    for statement in module.statements:
        if statement not in wrappers:
            for decorator in getattr(statement, "decorator_list", ()):
                if _words(decorator) & {"tf_export", "dispatch", *python_code.GRADIENT_FUNCTIONS}:
                    decorators.append(decorator)
    return decorators


def take_tests(lifting: Lifting, wrapper_names: set[str]) -> list[str]:
    """Take the test cases that use an op or its wrapper, and return the files they are from."""
    functions = _functions(lifting)
    words = {*lifting.ops, *functions, *wrapper_names}
    owners = {"tf", "raw_ops", *(naming.stem(taken.origin) for taken in lifting.taken.values())}
    origins = []
    for path, module in _modules_with(lifting, words, tests=True).items():
        if not roles.is_python_test(path):
            continue
        if not any(_uses(statement, words, owners) for statement in module.statements):
            continue
        roots, other_cases = _cases(module, words, owners)
        is_named = any(roles.is_test_on_a_topic(op, path) for op in lifting.ops)
        is_in_target = lifting.target and lifting.target.code(path)
        if path.startswith(places.COMPILER):
            lifting.leave(path, "its cases need XLA's own test rules")
        elif is_named and not is_in_target:
            lifting.take_whole(path)
            origins.append(path)
        elif not roots:
            lifting.leave(path, "no case in it can be told to be the op's")
        else:
            roots += [
                statement for statement in module.statements if "__main__" in _words(statement)
            ]
            text = module.cut(roots, without=other_cases)
            new_path = lifting.new_path(places.PYTHON_OPS, "_op_test.py")
            lifting.take(path, text, path=new_path, is_whole=False)
            origins.append(path)
    return origins


def _uses(node: ast.AST, words: set[str], owners: set[str]) -> bool:
    """Tell whether some code uses one of the names of an op.

    A single word, such as `window`, counts only as a member of one of the owners.
    """
    for part in ast.walk(node):
        if isinstance(part, ast.Attribute) and part.attr in words:
            owner = python_code.last_name(part.value) or ""
            if owner in owners or naming.is_generated_module(owner):
                return True
    distinctive = {word for word in words if "_" in naming.snake_case(word)}
    return not distinctive.isdisjoint(_words(node))


def _cases(
    module: _Module, words: set[str], owners: set[str]
) -> tuple[list[ast.stmt], list[ast.AST]]:
    """Return the classes with a case that uses one of the words, and all the other cases."""
    functions = []
    for statement in module.statements:
        members = statement.body if isinstance(statement, ast.ClassDef) else [statement]
        functions += [member for member in members if isinstance(member, _FUNCTIONS)]
    words_by_function = {function: _words(function) for function in functions}
    # A case also counts if it gets to the op through helpers.
    users = [function for function in functions if _uses(function, words, owners)]
    for user in users:  # which grows
        if not user.name.startswith(("test", "__")):
            callers = [other for other in functions if user.name in words_by_function[other]]
            users += [caller for caller in callers if caller not in users]

    classes: list[ast.stmt] = []
    other_cases: list[ast.AST] = []
    for statement in module.statements:
        if not isinstance(statement, ast.ClassDef):
            continue
        cases = [case for case in functions if case in statement.body]
        cases = [case for case in cases if case.name.startswith("test")]
        others = [case for case in cases if case not in users]
        if len(others) < len(cases):
            classes.append(statement)
        if len(others) < len(statement.body):  # a class cannot be left empty
            other_cases += others
    return classes, other_cases


def follow_moves(lifting: Lifting, moves: Moves) -> None:
    """Make the set's modules look for each moved function in its new module."""
    for origin, taken in lifting.taken.items():
        if not roles.is_python(taken.path):
            continue
        text = taken.text
        for (old_module, name), new_module in moves.items():
            text = _follow_move(text, old_module=old_module, name=name, new_module=new_module)
        lifting.taken[origin] = replace(taken, text=text)


def _follow_move(text: str, *, old_module: str, name: str, new_module: str) -> str:
    package, _, new_name = new_module.rpartition(".")
    direct_import = rf"^from [\w.]+\.{old_module}(?= import {name}\b[^,\n]*$)"
    text = re.sub(direct_import, f"from {new_module}", text, flags=re.MULTILINE)

    # A generated function is also reached through the module that imports all of them.
    modules = f"{old_module}|{old_module.removeprefix('gen_')}"
    module_import = rf"^from [\w.]+ import ({modules})(?: as (\w+))?[ \t]*(#.*)?\n"
    for statement in list(re.finditer(module_import, text, re.MULTILINE)):
        alias = statement[2] or statement[1]
        text, count = re.subn(rf"(?<![\w.]){alias}\.{name}\b", f"{new_name}.{name}", text)
        if not count:
            continue
        imports = ""
        if re.search(rf"(?<![\w.]){alias}\b", text.replace(statement[0], "")):
            imports = statement[0]
        new_import = f"from {package} import {new_name}\n"
        if new_import not in text:
            imports += new_import
        text = text.replace(statement[0], imports, 1)
    return text
