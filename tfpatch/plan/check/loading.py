"""What a changed Python module needs when it is imported: other modules, and shared libraries."""

import ast
import itertools
import posixpath
import re
from collections.abc import Iterator
from typing import NamedTuple

from tfpatch.ground.system.errors import Misfit, did_you_mean
from tfpatch.ground.text import syntax
from tfpatch.model.layout import declared, places, python_code
from tfpatch.model.layout.python_code import Module
from tfpatch.model.tree.view import contents, parents
from tfpatch.plan.check.findings import ERROR, WARNING, Finding
from tfpatch.plan.check.subject import Subject, Unreadable

# Other names below `tensorflow` are the public API, which a build generates.
_SOURCE_PACKAGES = re.compile(
    r"tensorflow\.(python|core|compiler|contrib|tools|(dtensor|lite)\.python)\."
)
_CATCHES_A_FAILED_IMPORT = re.compile(r"Import|ModuleNotFound|\b(Base)?Exception\b")
_LOADERS = ("load_op_library", "load_library", "load_file_system_library")
_LIBRARY = re.compile(r"[\w./-]*\w\.so")
_BESIDE_THE_MODULE = re.compile(r"get_path_to_datafile|get_data_files_path|__file__")


class _Lack(NamedTuple):
    cause: str
    is_certain: bool


def _before(subject: Subject, path: str) -> Module:
    try:
        return python_code.module(contents(subject.base, path))
    except Misfit:
        return python_code.module(b"")


def imports_exist(subject: Subject, path: str) -> Iterator[Finding]:
    """Check the imports that the module has gained."""
    module, old = subject.module(path), _before(subject, path).imports
    attempts = filter(_survives_a_failed_import, module.nodes)
    guarded = {id(node) for attempt in attempts for node in ast.walk(attempt)}
    for node in module.nodes:
        if not isinstance(node, ast.Import | ast.ImportFrom) or id(node) in guarded:
            continue
        for name in python_code.imported_by(node):
            if name in old or not _SOURCE_PACKAGES.match(name):
                continue
            if lack := _lack(subject, name, may_be_member=isinstance(node, ast.ImportFrom)):
                # An import in a function or a branch may never run, and a file in no rule is not
                # shipped.
                runs = node in module.statements and subject.packages.compiler_of(path)
                fix = "Mend the name, or give this release its own version of the file."
                severity = ERROR if lack.is_certain and runs else WARNING
                yield Finding("unknown-import", path, node.lineno, lack.cause, fix, severity)


def _survives_a_failed_import(node: ast.AST) -> bool:
    if not isinstance(node, ast.Try):
        return False
    return any(
        not handler.type or _CATCHES_A_FAILED_IMPORT.search(ast.unparse(handler.type))
        for handler in node.handlers
    )


def _lack(subject: Subject, name: str, may_be_member: bool) -> _Lack | None:
    """Follow a dotted name through the tree's folders, and say where it ends too early."""
    parts = name.split(".")
    folder = parts[0]
    for depth, part in enumerate(parts[1:], 2):
        path, left = f"{folder}/{part}", len(parts) - depth
        if subject.tree.read(f"{path}.py"):
            is_member = may_be_member and left == 1
            return _lacking_member(subject, f"{path}.py", parts[-1]) if is_member else None
        if not subject.tree.entries(path):
            # A rule's output may lie in a folder that only the build makes.
            below = ("/".join(parts[:end]) for end in range(depth, len(parts) + 1))
            if part == "*" or any(_may_be_generated(subject, candidate) for candidate in below):
                return None
            is_certain = not part.endswith(
                ("_pb2", "_pb2_grpc"),
            )  # a proto may come from another repository
            package = f"{folder}/__init__.py"
            if may_be_member and not left and subject.tree.read(package):
                member = _lacking_member(subject, package, part)
                if not member:
                    return None
                is_certain &= member.is_certain
            entries = subject.tree.entries(folder)
            known = [entry.removesuffix("/").removesuffix(".py") for entry in entries]
            return _Lack(
                f"this release has no {'.'.join(parts[:depth])}{did_you_mean(part, known)}",
                is_certain,
            )
        folder = path
    return None


def _lacking_member(subject: Subject, path: str, member: str) -> _Lack | None:
    try:
        module = subject.module(path)
    except Unreadable:
        return None
    if member == "*" or member in module.bound_names or module.takes_names_from_others:
        return None
    if not module.bound_names and not path.endswith(
        "/__init__.py",
    ):  # a placeholder says nothing of the real one
        return None
    cause = f"in this release, {path} has no {member}{did_you_mean(member, module.bound_names)}"
    return _Lack(cause, is_certain=not module.may_compute_names)


def _may_be_generated(subject: Subject, path: str) -> bool:
    """`path` has no ending. An op's generated module has a check of its own."""
    if posixpath.basename(path).startswith("gen_") or subject.tree.read(f"{path}.pyi"):
        return True
    if path != (proto := re.sub(r"_pb2(_grpc)?$", ".proto", path)):
        return bool(subject.tree.read(proto))
    labels = [subject.packages.label_of(path + ending) for ending in (".py", ".so", "/__init__.py")]
    return any(declared.exists(subject.packages, label) is not False for label in labels)


def libraries_are_built(subject: Subject, path: str) -> Iterator[Finding]:
    """Check the shared libraries that the module has begun to load by name."""
    module, old = subject.module(path), contents(subject.base, path)
    for call in module.nodes:
        if not isinstance(call, ast.Call) or not ast.unparse(call.func).endswith(_LOADERS):
            continue
        expressions = _with_variables(module, call)
        strings = [string for expression in expressions for string in syntax.strings_in(expression)]
        names = {posixpath.basename(string) for string in strings if _LIBRARY.fullmatch(string)}
        if len(names) != 1:
            continue
        name = names.pop()
        if name.encode() in old or _is_built(subject, path, name):
            continue
        # With any other path, the user may bring the library along when the program runs.
        source = " ".join(map(ast.unparse, expressions))
        is_in_package = _BESIDE_THE_MODULE.search(source) and _is_plain_path(expressions)
        runs = any(_is_run_by(call, statement) for statement in module.statements)
        is_certain = is_in_package and runs and subject.packages.compiler_of(path)
        cause = f"it loads {name}, which no rule builds"
        fix = "Add a rule. An op that is linked in needs no library: import its generated module."
        yield Finding(
            "library-not-built",
            path,
            call.lineno,
            cause,
            fix,
            ERROR if is_certain else WARNING,
        )


def _with_variables(module: Module, call: ast.Call) -> list[ast.expr]:
    """A call's arguments, and the values that the module gives to the variables in them."""
    expressions = [*call.args, *(keyword.value for keyword in call.keywords)]
    assignments = [node for node in module.nodes if isinstance(node, ast.Assign)]
    for expression in expressions:
        used = {node.id for node in ast.walk(expression) if isinstance(node, ast.Name)}
        for assignment in assignments:
            if ast.unparse(assignment.targets[0]) in used and assignment.value not in expressions:
                expressions.append(assignment.value)
    return expressions


def _is_plain_path(expressions: list[ast.expr]) -> bool:
    """Whether no part of the library's name is computed, as in `prefix + "_op.so"`."""
    nodes = (node for expression in expressions for node in ast.walk(expression))
    return not any(isinstance(node, ast.BinOp | ast.JoinedStr | ast.IfExp) for node in nodes)


def _is_run_by(call: ast.Call, statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Assign | ast.AnnAssign | ast.Expr) and call in ast.walk(
        statement,
    )


def _is_built(subject: Subject, path: str, name: str) -> bool:
    if any(subject.tree.read(posixpath.join(folder, name)) for folder in parents(path)):
        return True
    if any(posixpath.basename(other) == name for other in subject.changed):
        return True
    stem = name.removesuffix(".so")
    word = stem.removeprefix("lib")
    holding = subject.index.holding
    build_paths = (holding([places.TOP], "/BUILD", word, tests) for tests in (False, True))
    for build_path in itertools.chain(*build_paths):
        build = subject.packages.build_file(build_path)
        for call in build.calls:
            outputs = set(map(posixpath.basename, build.strings(call, "name", "out", "outs")))
            if name in outputs:
                return True
            # Bazel makes libNAME.so of a library, and a macro may add the ending.
            if f"lib{call.name}" == stem or (stem in outputs and not declared.is_plain(call)):
                return True
    return False
