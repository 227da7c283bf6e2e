"""Grafts new ops and their Python onto an installed TensorFlow, where a build would have put them.

A *description* says what to graft. It is a JSON object with these keys, and its paths are
absolute or relative to the current folder.

    library    the shared library with the ops and their kernels, or null
    generated  the name of each generated module, with the C++ files whose ops it wraps
    wrapped    optional: the same modules, each with the names of its ops in place of files
    api_defs   the api_def files
    modules    the name of each hand-written module, with its file. If the wheel has a module of
               that name, the file holds only the statements to add to it
    appended   optional: more such additions, as pairs of a module's name and a file
    public     the modules that the API generator would find even if nothing imported them

`tfpatch package` ships this file as `_graft.py`. It rewrites the line that imports `wrappers`, so
that line must stay as it is.
"""

from __future__ import annotations

import importlib
import importlib.abc
import importlib.machinery
import importlib.util
import os
import sys
from types import ModuleType
from typing import Any

import tensorflow as tf
from tensorflow.python.util import tf_decorator

import wrappers

# Where `tf_export` records a function's public names, for each version of the API.
_NAME_ATTRIBUTES = {"1": "_tf_api_names_v1", "2": "_tf_api_names"}


def graft(description: dict[str, Any]) -> list[Any]:
    """Add all that the description names to TensorFlow. Return the new functions and classes."""
    new_files = {}
    additions = []
    for name, path in description["modules"].items():
        if _is_importable(name):
            additions.append((name, path))
        else:
            new_files[name] = path
    additions += description.get("appended", [])

    generated_names = [*description["generated"], *description.get("wrapped", {})]
    sys.meta_path.append(_NewModuleFinder(new_files, generated_names))

    members = []
    if description["library"]:
        # XLA ignores kernels that arrive after the first op has run, so this precedes user code.
        members += _load_ops(description)
    for name, path in additions:
        members += _extend(importlib.import_module(name), path)
    for name in description["public"]:
        importlib.import_module(name)
    for name in new_files:
        # A module that nothing has imported would not reach the API in a full build either.
        if name in sys.modules:
            members += _defined_in(sys.modules[name])

    for member in members:
        _publish(member)
    return members


def public_names(member: Any) -> list[str]:
    """List the names below `tf` that the API generator would give a function or a class."""
    _, undecorated = tf_decorator.unwrap(member)
    # Not getattr, or a class would inherit the names of its base.
    attributes = getattr(undecorated, "__dict__", {})

    names = []
    for api_version, attribute in _NAME_ATTRIBUTES.items():
        exported = attributes.get(attribute, ())
        names += [f"compat.v{api_version}.{name}" for name in exported]
        if tf.__version__.startswith(api_version):
            names += exported
    return names


# Hand-written modules


class _NewModuleFinder(importlib.abc.MetaPathFinder):
    """Lets `import` find the new modules, and the packages above them that the wheel lacks."""

    def __init__(self, files: dict[str, str], generated_names: list[str]) -> None:
        self._files = files
        self._module_names = [*files, *generated_names]

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name in self._files:
            return importlib.util.spec_from_file_location(name, os.path.abspath(self._files[name]))
        if any(module_name.startswith(name + ".") for module_name in self._module_names):
            return importlib.machinery.ModuleSpec(name, None, is_package=True)
        return None


def _is_importable(name: str) -> bool:
    if name in sys.modules:
        return True
    try:
        return importlib.util.find_spec(name) is not None
    except ImportError:  # a package above it is missing
        return False


def _read(path: str) -> str:
    with open(path, encoding="utf-8", errors="replace") as stream:
        return stream.read()


def _extend(module: ModuleType, path: str) -> list[Any]:
    """Run a file's statements in one of the wheel's modules, and return what they define."""
    earlier = dict(vars(module))
    # This file's `from __future__` must not reach the code: it would hide a wrong annotation.
    code = compile(_read(path), path, "exec", dont_inherit=True)
    exec(code, vars(module))

    added = []
    for name, member in vars(module).items():
        if earlier.get(name) is not member and _is_defined_in(module, member):
            added.append(member)
    return added


def _defined_in(module: ModuleType) -> list[Any]:
    """List a module's own functions and classes, without those that it imports."""
    members = vars(module).values()
    return [member for member in members if _is_defined_in(module, member)]


def _is_defined_in(module: ModuleType, member: Any) -> bool:
    return bool(getattr(member, "__module__", None) == module.__name__)


# Generated modules


def _load_ops(description: dict[str, Any]) -> list[Any]:
    """Load the library, put its ops' functions into the generated modules, and return them."""
    library = tf.load_op_library(os.path.abspath(description["library"]))
    loaded_ops = wrappers.op_names(library)

    ops_of_module = dict(description.get("wrapped", {}))
    for module_name, sources in description["generated"].items():
        code = "".join(_read(source) for source in sources)
        ops_of_module[module_name] = [op for op in loaded_ops if f'"{op}"' in code]

    members: list[Any] = []
    for module_name, wanted_ops in ops_of_module.items():
        functions = {}
        for op in loaded_ops:
            if op in wanted_ops:
                api_defs = wrappers.read_api_defs(description["api_defs"], op)
                functions.update(wrappers.functions(library, op, api_defs))
        if not functions:
            continue
        generated = _import_or_create(module_name)
        for module in [generated, *_wildcard_importers(generated)]:
            vars(module).update(functions)
        members += functions.values()
    return members


def _import_or_create(name: str) -> ModuleType:
    """Return the wheel's module of this name, or else a new and empty one."""
    if _is_importable(name):
        return importlib.import_module(name)
    module = ModuleType(name)
    sys.modules[name] = module
    parent_name, _, last_name = name.rpartition(".")
    setattr(importlib.import_module(parent_name), last_name, module)
    return module


def _wildcard_importers(generated: ModuleType) -> list[ModuleType]:
    """Find the modules that did `from generated import *`, and so would have its new functions.

    They are known by the generator's helper functions, which nobody imports by name.
    """
    helpers = set()
    for name in vars(generated):
        if name.endswith("_eager_fallback") and not name.startswith("_"):
            helpers.add(name)
    if not helpers:
        return []

    importers = []
    # A copy, since a look at one of TensorFlow's lazy modules can import more.
    for name, module in list(sys.modules.items()):
        if not name.startswith("tensorflow.python."):
            continue
        if helpers.issubset(getattr(module, "__dict__", ())):
            importers.append(module)
    return importers


# The public API


def publish_new_names(module: ModuleType) -> list[Any]:
    """Publish those of a module's functions and classes that have a name which `tf` lacks."""
    members = []
    for member in _defined_in(module):
        if not all(_is_published(name) for name in public_names(member)):
            _publish(member)
            members.append(member)
    return members


def _is_published(name: str) -> bool:
    namespace = tf
    for part in name.split("."):
        if not hasattr(namespace, part):
            return False
        namespace = getattr(namespace, part)
    return True


def _publish(member: Any) -> None:
    """Put a function or a class below `tf`. `tf_export` alone only records its names."""
    for name in public_names(member):
        *namespace, last_name = name.split(".")
        for module in _modules_of_namespace(namespace):
            setattr(module, last_name, member)


def _modules_of_namespace(parts: list[str]) -> list[Any]:
    """Return the modules that stand for a namespace such as `["a", "b"]`, and create it if new.

    There can be several: `tf.a.b` and `import tensorflow.a.b` need not give the same module.
    """
    modules = [tf]
    name = "tensorflow"
    for part in parts:
        name = f"{name}.{part}"
        as_attributes = [getattr(parent, part) for parent in modules if hasattr(parent, part)]
        if _is_importable(name):
            as_imported = importlib.import_module(name)
        elif as_attributes:
            as_imported = sys.modules.setdefault(name, as_attributes[0])
        else:
            as_imported = sys.modules.setdefault(name, ModuleType(name))

        for parent in modules:
            if not hasattr(parent, part):
                setattr(parent, part, as_imported)
        modules = [*as_attributes, as_imported]
    return modules
