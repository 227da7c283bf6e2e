"""Runs as each Python starts that an adopted set's test has started. See own_loads.py.

It has a folder to itself, since that folder is on the child's path.
"""

import importlib.machinery
import importlib.util
import os
import sys

_HERE = os.path.dirname(os.path.abspath(__file__))


def _run_the_hidden_one() -> None:
    """Run the module of this name that Python would have found without ours."""
    other_folders = [folder for folder in sys.path if os.path.abspath(folder) != _HERE]
    spec = importlib.machinery.PathFinder.find_spec(__name__, other_folders)
    if spec and spec.loader:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


def _take_over() -> None:
    scripts = os.path.dirname(_HERE)
    sys.path.insert(0, scripts)
    own_loads = importlib.import_module("own_loads")
    sys.path.remove(scripts)
    own_loads.take_over_in_child()


_run_the_hidden_one()
_take_over()
