"""Prints how to compile and link against this interpreter's TensorFlow.

The last line of stdout is a JSON object. Its keys are `search_path` and the fields of
`probe.Wheel`, which explains them. Earlier lines are whatever TensorFlow printed on import.
"""

from __future__ import annotations

import ctypes
import glob
import json
import os
import site
import sys

import tensorflow as tf
from tensorflow.python.user_ops import user_ops

import wrappers

# tf2xla's headers include these by their short paths.
_EXTRA_INCLUDES = ("external/highwayhash", "external/farmhash_archive/src")
_XLA_KERNEL_HEADER = "tensorflow/compiler/tf2xla/xla_op_kernel.h"
# How the linker is given a library by its exact file name.
_BY_FILE_NAME = "-l:"
# tensorflow::io::Basename(std::string_view)
_SYMBOL_OF_CPP17 = "_ZN10tensorflow2io8BasenameESt17basic_string_viewIcSt11char_traitsIcEE"


def describe() -> dict[str, object]:
    """Collect the facts about this TensorFlow."""
    include_folder = os.path.realpath(tf.sysconfig.get_include())
    library_folder = os.path.realpath(tf.sysconfig.get_lib())
    xla_library = _library_with_xla(library_folder)

    link_flags = [f"-L{library_folder}"]
    libraries = []
    for flag in tf.sysconfig.get_link_flags():
        if not flag.startswith("-L"):  # ours names the same folder, with its links resolved
            link_flags.append(flag)
        if flag.startswith(_BY_FILE_NAME):
            libraries.append(os.path.join(library_folder, flag[len(_BY_FILE_NAME) :]))
    link_flags += [xla_library, "-Wl,-rpath," + os.path.dirname(xla_library)]
    libraries.append(xla_library)

    # 1.15 to 2.1 keep their modules in a package of another name.
    user_ops_module = user_ops._gen_user_ops.__name__.replace("tensorflow_core.", "tensorflow.")
    return {
        "version": tf.__version__,
        "package": tf.__file__,
        "includes": _includes(include_folder),
        "compile_flags": _compile_flags(framework=libraries[0]),
        "link_flags": link_flags,
        "libraries": libraries,
        "has_xla_headers": os.path.exists(os.path.join(include_folder, _XLA_KERNEL_HEADER)),
        "has_cuda": tf.test.is_built_with_cuda(),
        "ops": sorted(wrappers.registered_ops()),
        "user_ops_module": user_ops_module,
        "search_path": _search_path(),
    }


def _search_path() -> list[str]:
    """List the folders in which Python looks for a package, or would if they existed."""
    return [os.path.abspath(folder) for folder in (*sys.path, site.getusersitepackages())]


def _includes(include_folder: str) -> list[str]:
    """List the folders in which the compiler must look for headers."""
    includes = [include_folder]
    for name in _EXTRA_INCLUDES:
        folder = os.path.join(include_folder, name)
        if os.path.isdir(folder):
            includes.append(folder)
    return includes


def _compile_flags(*, framework: str) -> list[str]:
    """List the compiler's flags, other than those that name folders."""
    flags = [flag for flag in tf.sysconfig.get_compile_flags() if not flag.startswith("-I")]
    if not any("-std=" in flag for flag in flags):
        flags.append(f"-std={_standard_of(framework)}")
    return flags


def _standard_of(framework: str) -> str:
    """Find the C++ standard of a wheel that does not state it: C++14, but for 2.10.

    It decides the type of Abseil's string_view. With the wrong one a library fails to load.
    """
    if hasattr(ctypes.CDLL(framework), _SYMBOL_OF_CPP17):
        return "c++17"
    return "c++14"


def _library_with_xla(library_folder: str) -> str:
    """Find the library that defines XlaOpKernel, which the framework library does not."""
    cc_libraries = glob.glob(glob.escape(library_folder) + "/libtensorflow_cc.so.[0-9]")
    if cc_libraries:
        return cc_libraries[0]
    return os.path.join(library_folder, "python", "_pywrap_tensorflow_internal.so")


if __name__ == "__main__":
    print(json.dumps(describe()))
