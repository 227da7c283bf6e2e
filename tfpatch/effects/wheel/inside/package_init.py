"""Ops for stock TensorFlow, packaged by tfpatch. Importing this gives them their public names under `tf` too."""

from __future__ import annotations


def _load() -> tuple[list[object], dict[str, object]]:
    """Load the ops. Return the new functions and classes, and the public ones by name."""
    import importlib
    import json
    import os
    import warnings

    here = os.path.dirname(os.path.abspath(__file__))
    with open(os.path.join(here, "addon.json"), encoding="utf-8") as stream:
        addon = json.load(stream)
    built_for = f"{__name__} was built for TensorFlow {addon['tensorflow']}"
    try:
        import tensorflow as tf
    except ImportError as error:
        raise ImportError(f"{built_for}, which cannot be imported: {error}") from error
    if tf.__version__.split(".")[:2] != addon["tensorflow"].split(".")[:2]:
        raise ImportError(
            f"{built_for}, and this is {tf.__version__}. "
            f"Install that release, or build it again with `tfpatch package --wheel {tf.__version__}`."
        )
    from tensorflow.python.eager import context

    if addon["has_xla"] and getattr(context.context_safe(), "_context_handle", None):
        message = f"TensorFlow has already run an op, so XLA may ignore the kernels of {__name__}. Import it earlier."
        warnings.warn(message, stacklevel=3)
    description = addon["description"]
    description["library"] = os.path.join(here, description["library"])
    description["api_defs"] = [os.path.join(here, path) for path in description["api_defs"]]
    description["modules"] = {
        name: os.path.join(here, path) for name, path in description["modules"].items()
    }
    description["appended"] = [
        (name, os.path.join(here, path)) for name, path in description["appended"]
    ]
    graft = importlib.import_module(f"{__name__}._graft")
    try:
        tf.load_op_library(description["library"])
    except tf.errors.NotFoundError as error:
        needs = "".join(f" It needs the system's {name}." for name in addon["needs"])
        raise ImportError(f"{__name__} cannot load its ops: {error.message}.{needs}") from error
    exported = graft.graft(description)
    public = {}
    for member in exported:
        for name in graft.public_names(member):
            public[name.rpartition(".")[2]] = member
    return exported, public


_exported, _members = _load()
globals().update(_members)
__all__ = sorted(_members)
