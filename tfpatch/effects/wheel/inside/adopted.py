"""Lets Python that was written for an op library of its own run unchanged on the one that we built.

A *folder* is a JSON object with these keys:

    path       the folder with the author's modules
    import_as  its dotted name, or "" if its modules are imported by their own names
    generated  optional: the modules of its protos, each by its path in the folder, with its file

`tfpatch package` ships this file as `_adopted.py`, so it must import no other of these scripts.
"""

from __future__ import annotations

import functools
import importlib.abc
import importlib.machinery
import importlib.util
import inspect
import os
import sys
from typing import Any, Callable

_HERE = os.path.dirname(os.path.abspath(__file__))


def make_importable(folder: dict[str, Any]) -> None:
    """Have `import` find the folder's modules, before any installed copy of them."""
    if folder.get("generated"):
        sys.meta_path.insert(0, _GeneratedFinder(folder["path"], folder["generated"]))
    if folder["import_as"]:
        sys.meta_path.insert(0, _PackageFinder(folder["import_as"], folder["path"]))
        sys.meta_path.append(_ParentFinder(folder["import_as"]))
    else:
        put_first_on_path(folder["path"])


def put_first_on_path(path: str) -> None:
    """Put a folder on Python's path, and free those of its names that tfpatch's scripts have."""
    sys.path.insert(0, path)
    for entry in os.listdir(path):
        name = os.path.splitext(entry)[0]
        file = getattr(sys.modules.get(name), "__file__", None)
        if file and os.path.dirname(os.path.abspath(file)) == _HERE:
            del sys.modules[name]


class _GeneratedFinder(importlib.abc.MetaPathFinder):
    """Finds generated modules as if they lay in the folder, which is never written to."""

    def __init__(self, folder: str, files: dict[str, str]) -> None:
        root = os.path.realpath(folder)
        self._files = {os.path.join(root, path): file for path, file in files.items()}

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        file_name = name.rpartition(".")[2] + ".py"
        if not any(os.path.basename(place) == file_name for place in self._files):
            return None
        for searched in path or sys.path:
            file = self._files.get(os.path.join(os.path.realpath(searched), file_name))
            if file:
                return importlib.util.spec_from_file_location(name, file)
        return None


class _PackageFinder(importlib.abc.MetaPathFinder):
    """Finds a folder under a name that need not be its own."""

    def __init__(self, name: str, folder: str) -> None:
        self._name = name
        self._folder = folder

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name != self._name:
            return None
        init = os.path.join(self._folder, "__init__.py")
        if os.path.exists(init):
            return importlib.util.spec_from_file_location(name, init)
        spec = importlib.machinery.ModuleSpec(name, None, is_package=True)
        spec.submodule_search_locations = [self._folder]
        return spec


class _ParentFinder(importlib.abc.MetaPathFinder):
    """Supplies, empty, the packages above a dotted name that nothing else has."""

    def __init__(self, name: str) -> None:
        self._name = name

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if self._name.startswith(name + "."):
            return importlib.machinery.ModuleSpec(name, None, is_package=True)
        return None


def load_shipped(library_filename: Any) -> Any:
    """Stand for `load_op_library` in the modules of a package."""
    from tensorflow.python.framework import load_library

    library = os.path.join(_HERE, "_ops.so")
    return load_in_place_of(library_filename, library=library, load=load_library.load_op_library)


def load_in_place_of(wanted: Any, *, library: str, load: Callable[[Any], Any]) -> Any:
    """Return our library, unless the wanted one exists and is another project's."""
    ours = _loaded(library, load)
    if not os.path.isfile(wanted):
        return ours
    with open(wanted, "rb") as stream:
        contents = stream.read()
    if has_an_op_of(contents, ours):
        return ours
    return load(wanted)


def has_an_op_of(contents: bytes, module: Any) -> bool:
    """Whether a library's bytes have the name of an op from a result of `load_op_library`."""
    for name, value in vars(module).items():
        # Each op has a function under its own name. Other such names, as `List`, are imports.
        if not name[0].isupper() or not inspect.isfunction(value):
            continue
        for op in (name, name.replace("_", ">")):  # `Acme_Cut` stands for `Acme>Cut`
            if f"{op}\0".encode() in contents:
                return True
    return False


@functools.lru_cache(maxsize=None)
def _loaded(library: str, load: Callable[[Any], Any]) -> Any:
    return load(library)
