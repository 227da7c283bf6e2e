"""Answers an adopted set's calls of `load_op_library`, in a test and in each Python that it starts.

The *settings* are a JSON object with these keys:

    library     the library that we built
    folders     the sets' folders, as adopted.py takes them
    site        null, or where their package is installed. Its modules have a loader of their own
    path_start, path_end  folders with packages, to put around Python's path
    mark        a file to create once the sets' Python has asked for the library

Importing this does not import TensorFlow, which a child may have to configure first, or not need.
"""

from __future__ import annotations

import importlib.abc
import importlib.machinery
import json
import os
import sys
from typing import Any

import adopted  # type: ignore[import-not-found,unused-ignore]

_VARIABLE = "TFPATCH_ADOPTED"
_STARTUP = os.path.join(os.path.dirname(os.path.abspath(__file__)), "startup")
_LOADER_MODULE = "tensorflow.python.framework.load_library"


def take_over(settings: dict[str, Any]) -> None:
    """Answer in this process, which has imported TensorFlow, and have its children do the same."""
    tf = sys.modules["tensorflow"]
    loader_module = sys.modules[_LOADER_MODULE]
    _replace_loaders(loader_module, settings)
    if not settings["site"]:
        for module in (tf, tf.compat.v1, tf.compat.v2):
            module.load_op_library = loader_module.load_op_library  # type: ignore[union-attr]
            module.load_library = loader_module.load_library  # type: ignore[union-attr]

    os.environ[_VARIABLE] = json.dumps(settings)
    users_path = os.environ.get("PYTHONPATH")
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [_STARTUP, users_path]))


def take_over_in_child() -> None:
    """Give a Python that a test has started the same modules and the same library."""
    if _VARIABLE not in os.environ:
        return
    settings = json.loads(os.environ[_VARIABLE])
    sys.dont_write_bytecode = True  # the modules are the user's own files
    sys.path[:] = [*settings["path_start"], *sys.path, *settings["path_end"]]
    sys.meta_path.insert(0, _LoaderFinder(settings))
    if settings["site"]:
        adopted.put_first_on_path(settings["site"])
        return
    for folder in settings["folders"]:
        adopted.make_importable(folder)


class _LoaderFinder(importlib.abc.MetaPathFinder):
    """Replaces TensorFlow's loaders as their module is imported, and so before `tf` gets them."""

    def __init__(self, settings: dict[str, Any]) -> None:
        self._settings = settings

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name != _LOADER_MODULE:
            return None
        spec: Any = importlib.machinery.PathFinder.find_spec(name, path)
        execute = spec.loader.exec_module

        def execute_and_replace(module: Any) -> None:
            execute(module)
            _replace_loaders(module, self._settings)

        spec.loader.exec_module = execute_and_replace
        return spec


def _replace_loaders(module: Any, settings: dict[str, Any]) -> None:
    library = settings["library"]
    stock_load_ops = module.load_op_library
    stock_load = module.load_library

    def load_and_mark(file: Any) -> Any:
        if os.path.realpath(os.fsdecode(file)) == os.path.realpath(library):
            # A case may have mocked `open`.
            os.close(os.open(settings["mark"], os.O_WRONLY | os.O_CREAT, 0o644))
        return stock_load_ops(file)

    def load_op_library(library_filename: Any) -> Any:
        # A library in the folder is left from an earlier build, and says nothing of this source.
        if _is_in_folders(library_filename, settings):
            return load_and_mark(library)
        if _is_in_folders(sys._getframe(1).f_code.co_filename, settings):
            return adopted.load_in_place_of(library_filename, library=library, load=load_and_mark)
        return stock_load_ops(library_filename)

    def load_library(library_location: Any) -> None:
        if _is_in_folders(library_location, settings):
            load_and_mark(library)
        else:
            stock_load(library_location)

    if settings["site"]:
        module.load_op_library = load_and_mark
    else:
        module.load_op_library = load_op_library
        module.load_library = load_library


def _is_in_folders(file: Any, settings: dict[str, Any]) -> bool:
    path = os.path.realpath(os.fsdecode(file))
    for folder in settings["folders"]:
        root = os.path.join(os.path.realpath(folder["path"]), "")
        # A virtual environment may lie in the folder.
        if path.startswith(root) and "site-packages" not in path[len(root) :]:
            return True
    return False
