"""Grafts new ops and their Python onto an installed TensorFlow, where a build would have put them.

The description has these keys. Paths are relative to the current folder.
  library      the shared library with the ops and their kernels, or null
  generated    each generated module's name, with the C++ files whose ops it wraps
  wrapped      optional: the same, with the names of the ops
  api_defs     the api_def files
  modules      each module's name, with its file; where the wheel has that module, the file extends it
  appended     optional: more such extensions, as pairs of a module's name and a file
  public       the modules that the API generator would find even if nothing imported them
"""

from __future__ import annotations

import importlib
import importlib.abc
import importlib.machinery
import importlib.util
import os
import sys
import types
from typing import Any

import tensorflow as tf
from tensorflow.python.util import tf_decorator

import wrappers


class _Finder(importlib.abc.MetaPathFinder):
    def __init__(self, files: dict[str, str], names: list[str]) -> None:
        self.files = files
        self.names = names

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name in self.files:
            return importlib.util.spec_from_file_location(name, os.path.abspath(self.files[name]))
        if any(other.startswith(name + ".") for other in self.names):
            return importlib.machinery.ModuleSpec(name, None, is_package=True)
        return None


def graft(description: dict[str, Any]) -> list[Any]:
    """Returns the new functions and classes."""
    modules = description["modules"]
    extensions = {name: path for name, path in modules.items() if _in_wheel(name)}
    new = {name: path for name, path in modules.items() if name not in extensions}
    sys.meta_path.append(
        _Finder(new, [*new, *description["generated"], *description.get("wrapped", ())])
    )
    exported = _generate(description) if description["library"] else []
    for name, path in (*extensions.items(), *description.get("appended", ())):
        exported += _extend(importlib.import_module(name), path)
    for name in description["public"]:
        importlib.import_module(name)
    for name in new:
        if name in sys.modules:
            members = vars(sys.modules[name]).values()
            exported += [
                member for member in members if getattr(member, "__module__", None) == name
            ]
    for member in exported:
        _publish(member)
    return exported


def _in_wheel(name: str) -> bool:
    try:
        return name in sys.modules or importlib.util.find_spec(name) is not None
    except ImportError:
        return False


def _read(path: str) -> str:
    with open(path, encoding="utf-8", errors="replace") as stream:
        return stream.read()


def _generate(description: dict[str, Any]) -> list[Any]:
    # XLA ignores kernels that arrive after the first op has run, so this comes before any user code.
    library = tf.load_op_library(os.path.abspath(description["library"]))
    exported: list[Any] = []
    wrapped = dict(description.get("wrapped", {}))
    for name, sources in description["generated"].items():
        code = "".join(map(_read, sources))
        wrapped[name] = [op for op in wrappers.op_names(library) if f'"{op}"' in code]
    for name, ops in wrapped.items():
        functions = {}
        for op in wrappers.op_names(library):
            if op in ops:
                functions.update(
                    wrappers.functions(
                        library, op, wrappers.read_api_defs(description["api_defs"], op)
                    )
                )
        for module in _with_wildcard_importers(_module(name)) if functions else ():
            vars(module).update(functions)
        exported += functions.values()
    return exported


def _module(name: str) -> types.ModuleType:
    if _in_wheel(name):
        return importlib.import_module(name)
    parent, _, child = name.rpartition(".")
    sys.modules[name] = types.ModuleType(name)
    setattr(importlib.import_module(parent), child, sys.modules[name])
    return sys.modules[name]


def _with_wildcard_importers(module: types.ModuleType) -> list[types.ModuleType]:
    """Those that did `from module import *` would hold its new functions too."""
    own = {name for name in vars(module) if name.endswith("_eager_fallback") and name[0] != "_"}
    loaded = [
        other for name, other in list(sys.modules.items()) if name.startswith("tensorflow.python.")
    ]
    return [
        module,
        *(other for other in loaded if own and own <= set(getattr(other, "__dict__", ()))),
    ]


def _extend(module: types.ModuleType, path: str) -> list[Any]:
    before = dict(vars(module))
    exec(compile(_read(path), path, "exec"), vars(module))
    added = (member for name, member in vars(module).items() if before.get(name) is not member)
    return [member for member in added if getattr(member, "__module__", None) == module.__name__]


def public_names(member: Any) -> list[str]:
    """Where below `tf` the API generator would put it."""
    recorded = getattr(tf_decorator.unwrap(member)[1], "__dict__", {})
    names = []
    for version, attribute in (("1", "_tf_api_names_v1"), ("2", "_tf_api_names")):
        tops = [f"compat.v{version}."] + [""] * tf.__version__.startswith(version)
        names += [top + name for top in tops for name in recorded.get(attribute, ())]
    return names


def _publish(member: Any) -> None:
    """`tf_export` only records names."""
    for name in public_names(member):
        *namespace, last = name.split(".")
        for module in _namespaces(namespace):
            setattr(module, last, member)


def _namespaces(parts: list[str]) -> list[Any]:
    """`tf.a.b` and `import tensorflow.a.b` can be two modules."""
    modules = [tf]
    for depth, part in enumerate(parts, 1):
        name = ".".join(["tensorflow", *parts[:depth]])
        found = [getattr(parent, part) for parent in modules if hasattr(parent, part)]
        imported = (
            importlib.import_module(name)
            if _in_wheel(name)
            else sys.modules.setdefault(name, found[0] if found else types.ModuleType(name))
        )
        for parent in modules:
            if not hasattr(parent, part):
                setattr(parent, part, imported)
        modules = [*found, imported]
    return modules
