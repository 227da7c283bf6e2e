"""Prints, as JSON, how to compile and link against this interpreter's TensorFlow."""

from __future__ import annotations

import glob
import json
import os

import tensorflow as tf
from tensorflow.python.user_ops import user_ops

import wrappers

# tf2xla's headers include these by their short paths.
_EXTRA_INCLUDES = ("external/highwayhash", "external/farmhash_archive/src")


def describe() -> dict[str, object]:
    include = os.path.realpath(tf.sysconfig.get_include())
    lib = os.path.realpath(tf.sysconfig.get_lib())
    flags = [flag for flag in tf.sysconfig.get_compile_flags() if not flag.startswith("-I")]
    if not any("-std=" in flag for flag in flags):
        flags.append("-std=c++14")  # with C++17 the library links, and then fails to load
    # XlaOpKernel lives in one of these two, and not in the framework library.
    holders = glob.glob(glob.escape(lib) + "/libtensorflow_cc.so.[0-9]")
    holder = (
        holders[0] if holders else os.path.join(lib, "python", "_pywrap_tensorflow_internal.so")
    )
    link_flags = [flag for flag in tf.sysconfig.get_link_flags() if not flag.startswith("-L")]
    extra = [os.path.join(include, folder) for folder in _EXTRA_INCLUDES]
    return {
        "version": tf.__version__,
        "package": tf.__file__,
        "includes": [include, *filter(os.path.isdir, extra)],
        "compile_flags": flags,
        "link_flags": ["-L" + lib, *link_flags, holder, "-Wl,-rpath," + os.path.dirname(holder)],
        "libraries": [os.path.join(lib, flag[3:]) for flag in link_flags if flag.startswith("-l:")]
        + [holder],
        "has_xla_headers": os.path.exists(include + "/tensorflow/compiler/tf2xla/xla_op_kernel.h"),
        "has_cuda": tf.test.is_built_with_cuda(),
        "ops": sorted(wrappers.registered_ops()),
        "user_ops_module": user_ops._gen_user_ops.__name__.replace(
            "tensorflow_core.", "tensorflow."
        ),
    }


if __name__ == "__main__":
    print(json.dumps(describe()))
