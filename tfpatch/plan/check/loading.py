"""What a changed Python module needs when it is imported: other modules, and shared libraries.

A finding is an error only where importing the module certainly fails.
"""

import ast
import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tfpatch.ground.system.errors import Misfit, did_you_mean
from tfpatch.ground.text import syntax
from tfpatch.model.layout import declared, naming, places, protos, python_code
from tfpatch.model.layout.python_code import ImportStatement, Module
from tfpatch.model.ops import roles
from tfpatch.model.tree.view import parents
from tfpatch.plan.findings import Finding, Severity
from tfpatch.plan.subject import Subject, Unreadable

_CATCHES_A_FAILED_IMPORT = r"Import|ModuleNotFound|\b(Base)?Exception\b"
# A line that can decide what a module imports: it is an import, lists names as the later lines of
# one do, or starts or ends a long string, which may have held one.
_BEARS_ON_IMPORTS = rb"""\bimport\b|\"\"\"|'''|^[\w\s,.()\\]*\w[\w\s,.()\\]*(#.*)?$"""

_LOADERS = ("load_op_library", "load_library", "load_file_system_library")
_LIBRARY_ENDING = ".so"
_LIBRARY_PATH = r"[\w./-]*\w\.so"
_BESIDE_THE_MODULE = r"get_path_to_datafile|get_data_files_path|__file__"


class _Lack(NamedTuple):
    """Why an import fails, or seems to."""

    cause: str
    is_certain: bool


# Imports.


def imports_exist(subject: Subject, path: str) -> Iterator[Finding]:
    """Check that the tree has each module or member that a module has begun to import."""
    if not _may_have_gained_imports(old=subject.read_base(path), new=subject.read(path)):
        return
    module = subject.module(path)
    old_imports = _imports_before(subject, path)
    for statement in _unguarded_imports(module):
        for name in python_code.imported_by(statement):
            if name in old_imports or not name.startswith(places.SOURCE_PACKAGES):
                continue
            lack = _lack(subject, name, may_be_member=isinstance(statement, ast.ImportFrom))
            if not lack:
                continue
            # An import in a function or a branch may never run. A file in no rule is not shipped.
            runs = statement in module.statements and subject.packages.compiler_of(path)
            yield Finding(
                code="unknown-import",
                file=path,
                line=statement.lineno,
                cause=lack.cause,
                fix="Mend the name, or give this release its own version of the file.",
                severity=Severity.ERROR if lack.is_certain and runs else Severity.WARNING,
            )


def _may_have_gained_imports(*, old: bytes, new: bytes) -> bool:
    """Whether a change touches a line that bears on imports. Most do not, and need no parsing."""
    old_lines = Counter(old.splitlines())
    new_lines = Counter(new.splitlines())
    changed_lines = (new_lines - old_lines) + (old_lines - new_lines)
    return any(re.search(_BEARS_ON_IMPORTS, line) for line in changed_lines)


def _imports_before(subject: Subject, path: str) -> dict[str, int]:
    try:
        return python_code.module(subject.read_base(path)).imports
    except Misfit:
        return {}


def _unguarded_imports(module: Module) -> list[ImportStatement]:
    """Return a module's imports, but for those in a `try` that survives their failure."""
    guarded: set[ast.stmt] = set()
    for statement in module.all_statements:
        if isinstance(statement, ast.Try) and any(map(_catches_imports, statement.handlers)):
            guarded.update(syntax.nested_statements(statement))
    return [statement for statement in module.import_statements if statement not in guarded]


def _catches_imports(handler: ast.ExceptHandler) -> bool:
    if handler.type is None:
        return True
    return bool(re.search(_CATCHES_A_FAILED_IMPORT, ast.unparse(handler.type)))


def _lack(subject: Subject, name: str, *, may_be_member: bool) -> _Lack | None:
    """Follow a dotted name through the tree's folders, and say where it ends too early.

    With `may_be_member`, as for `from a import b`, its last part need not be a module.
    """
    parts = name.split(".")
    for depth in range(2, len(parts) + 1):
        module_path = naming.module_file(".".join(parts[:depth]))
        if subject.tree.read(module_path):
            if may_be_member and depth == len(parts) - 1:
                return _lacking_member(subject, module_path, parts[-1])
            return None
        if not subject.tree.entries("/".join(parts[:depth])):
            return _lacking_module(subject, parts, depth, may_be_member=may_be_member)
    return None


def _lacking_module(
    subject: Subject, parts: Sequence[str], depth: int, *, may_be_member: bool
) -> _Lack | None:
    """Judge a dotted name whose first `depth` parts are neither a file nor a folder of the tree."""
    missing = parts[depth - 1]
    if missing == "*":
        return None
    # A rule's output may lie in a folder that only the build makes.
    for end in range(depth, len(parts) + 1):
        if _may_be_generated(subject, ".".join(parts[:end])):
            return None

    is_certain = protos.source_of_module(missing) is None  # it may be another repository's proto
    package_path = naming.package_file(".".join(parts[: depth - 1]))
    if may_be_member and depth == len(parts) and subject.tree.read(package_path):
        member_lack = _lacking_member(subject, package_path, missing)
        if not member_lack:
            return None
        is_certain = is_certain and member_lack.is_certain

    entries = subject.tree.entries(posixpath.dirname(package_path))
    known = [entry.removesuffix("/").removesuffix(roles.PYTHON_ENDING) for entry in entries]
    cause = f"this release has no {'.'.join(parts[:depth])}{did_you_mean(missing, known)}"
    return _Lack(cause, is_certain=is_certain)


def _lacking_member(subject: Subject, path: str, member: str) -> _Lack | None:
    """Say that a module lacks a member, unless it has it or may."""
    try:
        module = subject.module(path)
    except Unreadable:
        return None
    if member == "*" or member in module.bound_names or module.takes_names_from_others:
        return None
    is_placeholder = not module.bound_names and not roles.is_package_init(path)
    if is_placeholder:  # which says nothing of the real module
        return None
    cause = f"in this release, {path} has no {member}{did_you_mean(member, module.bound_names)}"
    return _Lack(cause, is_certain=not module.may_compute_names)


def certain_lack(subject: Subject, path: str, member: str) -> str | None:
    """Say that a module lacks a member, if that is certain."""
    lack = _lacking_member(subject, path, member)
    if lack and lack.is_certain:
        return lack.cause
    return None


def _may_be_generated(subject: Subject, module: str) -> bool:
    """Whether the build may make a module that the tree lacks."""
    # An op's generated module has a check of its own.
    if naming.is_generated_module(module.rpartition(".")[2]):
        return True
    if subject.tree.read(naming.stub_file(module)):
        return True
    proto = protos.source_of_module(module)
    if proto:
        return bool(subject.tree.read(proto))

    outputs = (naming.module_file, naming.extension_file, naming.package_file)
    for output_for in outputs:
        label = subject.packages.label_of(output_for(module))
        if declared.exists(subject.packages, label) is not False:
            return True
    return False


# Shared libraries.


def libraries_are_built(subject: Subject, path: str) -> Iterator[Finding]:
    """Check that a rule builds each shared library that a module has begun to load by name."""
    data = subject.read(path)
    if not any(loader.encode() in data for loader in _LOADERS):  # which spares parsing it
        return
    module = subject.module(path)
    for call in module.nodes:
        if not isinstance(call, ast.Call) or not ast.unparse(call.func).endswith(_LOADERS):
            continue
        expressions = _arguments_and_their_variables(module, call)
        library = _library_named_in(expressions)
        if not library or library.encode() in subject.read_base(path):
            continue
        if _is_built(subject, library, loaded_by=path):
            continue
        is_certain = (
            _is_path_in_the_package(expressions)
            and _runs_on_import(module, call)
            and subject.packages.compiler_of(path)
        )
        yield Finding(
            code="library-not-built",
            file=path,
            line=call.lineno,
            cause=f"it loads {library}, which no rule builds",
            fix=(
                "Add a rule. An op that is linked in needs no library: import its generated module."
            ),
            severity=Severity.ERROR if is_certain else Severity.WARNING,
        )


def _arguments_and_their_variables(module: Module, call: ast.Call) -> list[ast.expr]:
    """Return a call's arguments, and the values that the module gives to the variables in them."""
    expressions = call.args + [keyword.value for keyword in call.keywords]
    assignments = [node for node in module.all_statements if isinstance(node, ast.Assign)]
    for expression in expressions:  # which grows
        variables = {node.id for node in ast.walk(expression) if isinstance(node, ast.Name)}
        for assignment in assignments:
            is_used = ast.unparse(assignment.targets[0]) in variables
            if is_used and assignment.value not in expressions:
                expressions.append(assignment.value)
    return expressions


def _library_named_in(expressions: Sequence[ast.expr]) -> str | None:
    """Return the name of the shared library in these expressions, if there is exactly one."""
    names = set()
    for expression in expressions:
        for string in syntax.strings_in(expression):
            if re.fullmatch(_LIBRARY_PATH, string):
                names.add(posixpath.basename(string))
    if len(names) != 1:
        return None
    return names.pop()


def _is_path_in_the_package(expressions: Sequence[ast.expr]) -> bool:
    """Whether a path is plainly beside its module. At any other, the user may supply a library."""
    for expression in expressions:
        for node in ast.walk(expression):
            if isinstance(node, ast.BinOp | ast.JoinedStr | ast.IfExp):  # as `prefix + "_op.so"`
                return False
    source = " ".join(map(ast.unparse, expressions))
    return bool(re.search(_BESIDE_THE_MODULE, source))


def _runs_on_import(module: Module, call: ast.Call) -> bool:
    for statement in module.statements:
        is_simple = isinstance(statement, ast.Assign | ast.AnnAssign | ast.Expr)
        if is_simple and call in ast.walk(statement):
            return True
    return False


def _is_built(subject: Subject, library: str, *, loaded_by: str) -> bool:
    """Whether the tree holds a library of this name, or any rule may build one."""
    for folder in parents(loaded_by):
        if subject.tree.read(posixpath.join(folder, library)):
            return True
    if any(posixpath.basename(path) == library for path in subject.changed):
        return True

    word = library.removesuffix(_LIBRARY_ENDING).removeprefix("lib")
    for in_tests in (False, True):
        for build_path in subject.index.build_files_with(word, tests=in_tests):
            if _may_build(subject, build_path, library):
                return True
    return False


def _may_build(subject: Subject, build_path: str, library: str) -> bool:
    """Whether some rule of a BUILD file may build a library of this name."""
    stem = library.removesuffix(_LIBRARY_ENDING)
    build = subject.packages.build_file(build_path)
    for call in build.calls:
        outputs = set(map(posixpath.basename, build.strings(call, "name", "out", "outs")))
        # Bazel makes libNAME.so of a library.
        if library in outputs or stem == f"lib{call.name}":
            return True
        # A macro may add the ending.
        if stem in outputs and not declared.is_plain(call):
            return True
    return False
