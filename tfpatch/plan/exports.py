"""The public names, those under `tf.`, that an op or the changes of a check's subject export."""

from collections import Counter
from typing import NamedTuple

from tfpatch.ground.system.errors import Misfit
from tfpatch.model.layout import api, cpp, goldens, naming, places
from tfpatch.model.layout.api import Export
from tfpatch.model.ops import roles
from tfpatch.model.ops.anatomy import Anatomy
from tfpatch.model.tree.view import Tree, contents
from tfpatch.plan.subject import Subject


class Exported(NamedTuple):
    """A public name, with the file that exports it."""

    path: str
    export: Export


def of_op(subject: Subject, op: Anatomy) -> list[Exported]:
    """Return the names of an op's generated function, and of the wrappers that call it."""
    key = (of_op, op.name)
    if key not in subject.memo:
        subject.memo[key] = _generated_names(subject, op) + _wrapper_names(subject, op)
    return list(subject.memo[key])


def _generated_names(subject: Subject, op: Anatomy) -> list[Exported]:
    api_defs = subject.api_defs_of(op.name)
    if not op.generated and not op.wrappers:
        return []
    # Upstream leaves the generated modules of a few of its ops out of the package.
    if not has_raw_op(subject.base, op.name) and subject.is_released(op.name):
        return []
    return [Exported(op.path, export) for export in api.op_exports(op.definition, api_defs)]


def _wrapper_names(subject: Subject, op: Anatomy) -> list[Exported]:
    names = []
    for path in op.wrappers:
        subject.module(path)  # raises if the file does not parse
        for export in api.python_exports(subject.read(path), using=naming.snake_case(op.name)):
            names.append(Exported(path, export))
    return names


def has_raw_op(tree: Tree, op: str) -> bool:
    """Return whether a tree's goldens list the op under `tf.raw_ops`."""
    export = Export(api_version=2, name=f"raw_ops.{naming.identifier(op)}")
    return goldens.entry(tree, export) is not None


def in_file(tree: Tree, path: str) -> list[Export]:
    """Return the names that a Python module, or the ops of a C++ source, export."""
    data = contents(tree, path)
    names = []
    try:
        if roles.is_cpp_source(path):
            for op in cpp.op_definitions(data).values():
                names += api.op_exports(op, api.api_defs(tree, op.name))
        elif roles.is_python(path) and b"tf_export" in data:
            names = api.python_exports(data)
    except Misfit:
        return []  # another check reports the syntax
    return names


def in_changed_files(subject: Subject, in_base: bool = False) -> list[Exported]:
    """Return the names that the changed files export, or with `in_base` that they did before."""
    key = (in_changed_files, in_base)
    if key not in subject.memo:
        tree = subject.base if in_base else subject.tree
        names = []
        for path in subject.changed:
            if not roles.is_test_code(path):
                names += [Exported(path, export) for export in in_file(tree, path)]
        subject.memo[key] = names
    return list(subject.memo[key])


def added(subject: Subject) -> list[Exported]:
    """Return the names that a changed file exports more often than it did."""
    earlier = Counter(
        (path, export.key) for path, export in in_changed_files(subject, in_base=True)
    )
    names = []
    for path, export in in_changed_files(subject):
        if earlier[path, export.key]:
            earlier[path, export.key] -= 1
        else:
            names.append(Exported(path, export))
    return names


def added_in_python(subject: Subject) -> list[Exported]:
    """Return the added names that no op accounts for by its definition."""
    return [name for name in added(subject) if roles.is_python(name.path)]


def init_file(namespace: list[str]) -> str:
    """Return the entry by which `api_init_files` lists a namespace, which is given in parts."""
    return "/".join([*namespace, "__init__.py"])


def lists_namespace(tree: Tree, api_version: int, namespace: list[str]) -> bool:
    """Return whether a tree's API generator is told of this namespace."""
    path, _ = places.API_INIT_FILES[api_version]
    return f'"{init_file(namespace)}"'.encode() in contents(tree, path)
