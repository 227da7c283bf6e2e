"""Ops for stock TensorFlow, packaged by tfpatch.

Importing this package also gives the ops their public names under `tf`.
"""

# `tfpatch package` ships this file as the package's __init__.py, beside these:
#   _graft.py, _wrappers.py  the code that adds the ops to TensorFlow
#   addon.json               an object with these keys:
#       tensorflow   the version that the ops were built for
#       has_xla      whether there are XLA kernels
#       needs        the system's libraries that the ops link
#       adopted      optional: the folders for _adopted.py to make importable, with such paths
#       description  what to graft, as _graft.py describes it, with paths relative to this folder
#
# The package should show its users only their ops. So the imports are inside the functions, and
# every other name here starts with an underscore.

from __future__ import annotations

import typing as _typing


def _load() -> tuple[list[object], dict[str, object]]:
    """Load the ops. Return the new functions and classes, and the public ones by name."""
    import importlib
    import json
    import os

    folder = os.path.dirname(os.path.abspath(__file__))
    with open(os.path.join(folder, "addon.json"), encoding="utf-8") as stream:
        addon = json.load(stream)

    tf = _import_tensorflow(built_for=addon["tensorflow"])
    if addon["has_xla"]:
        _warn_if_an_op_has_run()

    description = _with_absolute_paths(addon["description"], folder)
    graft = importlib.import_module(f"{__name__}._graft")
    try:
        # Grafting would load it too, but could not say what the library needs.
        tf.load_op_library(description["library"])
    except tf.errors.NotFoundError as error:
        needs = "".join(f" It needs the system's {name}." for name in addon["needs"])
        raise ImportError(f"{__name__} cannot load its ops: {error.message}.{needs}") from error

    for adopted_folder in addon.get("adopted", []):
        adopted = importlib.import_module(f"{__name__}._adopted")
        path = os.path.join(folder, adopted_folder["path"])
        adopted.make_importable({**adopted_folder, "path": path})

    members = graft.graft(description)
    public_members = {}
    for member in members:
        for dotted_name in graft.public_names(member):
            last_name = dotted_name.rpartition(".")[2]
            public_members[last_name] = member
    return members, public_members


def _import_tensorflow(*, built_for: str) -> _typing.Any:
    """Import TensorFlow, and refuse another minor release, whose C++ interface differs."""
    subject = f"{__name__} was built for TensorFlow {built_for}"
    try:
        import tensorflow as tf
    except ImportError as error:
        raise ImportError(f"{subject}, which cannot be imported: {error}") from error

    if tf.__version__.split(".")[:2] != built_for.split(".")[:2]:
        raise ImportError(
            f"{subject}, and this is {tf.__version__}. Install that release, "
            f"or build it again with `tfpatch package --wheel {tf.__version__}`."
        )
    return tf


def _warn_if_an_op_has_run() -> None:
    """Warn if it is too late for XLA kernels: XLA collects them once, when the first op runs."""
    import warnings

    from tensorflow.python.eager import context

    if getattr(context.context_safe(), "_context_handle", None):
        warnings.warn(
            f"TensorFlow has already run an op, so XLA may ignore the kernels of {__name__}. "
            "Import it earlier.",
            stacklevel=4,  # the user's import statement
        )


def _with_absolute_paths(description: dict[str, _typing.Any], folder: str) -> _typing.Any:
    """Return the description with its paths taken from the package's folder."""
    import os

    def absolute(path: str) -> str:
        return os.path.join(folder, path)

    return {
        **description,
        "library": absolute(description["library"]),
        "api_defs": [absolute(path) for path in description["api_defs"]],
        "modules": {name: absolute(path) for name, path in description["modules"].items()},
        "appended": [(name, absolute(path)) for name, path in description["appended"]],
    }


# tfpatch's worker reads `_exported`, to report the public names of the installed package.
_exported, _members = _load()
globals().update(_members)
__all__ = sorted(_members)
