"""The sample's BUILD and .bzl files: the rules of one stock op, and the aggregates above them.

Labels here are short ones, which `rule_writer` explains. Rules appear in each BUILD file in the
order in which they are added.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from tfpatch.effects.sample.layouts import Layout
from tfpatch.effects.sample.rule_writer import RuleWriter
from tfpatch.effects.sample.source_files import FRAMEWORK_HEADERS, XLA_HEADERS
from tfpatch.ground.text.starlark.buildifier import Value, call_text

_PUBLIC = ["//visibility:public"]
_FRAMEWORK = "core:framework"
# TensorFlow's aggregates end in conditions, which an edit of their deps must leave alone.
_CONDITION = ' + select({"//conditions:default": []})'

_SAMPLE_MACROS = "//tensorflow:macros.bzl"
_TENSORFLOW_BZL = "//tensorflow:tensorflow.bzl"
_DEFAULT_BZL = "//tensorflow:tensorflow.default.bzl"
_STRICT_BZL = "//tensorflow:strict.default.bzl"
_BUILD_DEFS = "//tensorflow/python:build_defs.bzl"

_TF_PY_TEST = """
def tf_py_test(name, srcs, {deps} = [], **kwargs):
    _python_test(name, srcs, {deps}, **kwargs)
"""
_API_DEFS_RULE = """\
filegroup(
    name = "api_defs",
    srcs = glob(["*/*.pbtxt"]),
)
"""


def build_files(layout: Layout) -> dict[str, bytes]:
    """Return all the BUILD and .bzl files that depend on the layout, by path."""
    writer = RuleWriter(layout)
    _add_core_libraries(writer)
    _add_op_definitions(writer, layout)
    _add_kernels(writer, layout)
    _add_xla_kernels(writer, layout)
    _add_python_libraries(writer, layout)
    _add_python_test(writer, layout)
    _add_top_level(writer, layout)

    files = dict(writer.files)
    numpy_rule = call_text("filegroup", {"name": "numpy", "visibility": _PUBLIC})
    files["third_party/py/numpy/BUILD"] = numpy_rule.encode()
    for path, text in _macro_files(layout).items():
        files[path] = text.encode()
    return files


def _macro_files(layout: Layout) -> dict[str, str]:
    """Return the .bzl files that offer the sample's macros under TensorFlow's names."""
    native_macros = {name: name for name in ("tf_cc_test", "tf_gen_op_libs", "tf_kernel_library")}
    old_macros = {"python_test": "python_test", **native_macros}
    default_macros = {"tf_py_strict_test": "python_test", **native_macros}
    library_macros = {"py_library": "sample_py_library", "py_strict_library": "sample_py_library"}
    wrapper_macros = {
        "tf_gen_op_wrapper_private_py": "tf_gen_op_wrapper_private_py",
        "tf_gen_op_strict_wrapper_private_py": "tf_gen_op_wrapper_private_py",
    }
    tf_py_test = _TF_PY_TEST.format(deps=_test_deps_attribute(layout))
    return {
        "tensorflow/tensorflow.bzl": _exporting(old_macros) + tf_py_test,
        "tensorflow/tensorflow.default.bzl": _exporting(default_macros),
        "tensorflow/strict.default.bzl": _exporting(library_macros),
        "tensorflow/python/build_defs.bzl": _exporting(wrapper_macros),
    }


def _exporting(macros: Mapping[str, str]) -> str:
    """Return a .bzl file that exports each name as the sample's macro that it maps to."""
    aliases = []
    assignments = ""
    for name, original in macros.items():
        aliases.append(f'_{name} = "{original}"')
        assignments += f"{name} = _{name}\n"
    return f'load("{_SAMPLE_MACROS}", {", ".join(aliases)})\n\n{assignments}'


def _main_macro_file(layout: Layout) -> str:
    """Return the file from which a layout loads its macros for kernels and tests."""
    if layout.has_python_ops_package:
        return _DEFAULT_BZL
    return _TENSORFLOW_BZL


def _test_deps_attribute(layout: Layout) -> str:
    if layout.has_small_packages:
        return "deps"
    return "additional_deps"


def _add_core_libraries(writer: RuleWriter) -> None:
    writer.add("cc_library", _FRAMEWORK, hdrs=list(FRAMEWORK_HEADERS), visibility=_PUBLIC)
    writer.add("cc_library", "core:lib", hdrs=["platform/logging.h"], visibility=_PUBLIC)
    writer.add("cc_library", "core:test_main", testonly=True)
    writer.append("tensorflow/core/api_def", _API_DEFS_RULE)


def _add_op_definitions(writer: RuleWriter, layout: Layout) -> None:
    """Add the libraries of op definitions, and //tensorflow/core:ops, which links them all."""
    groups = ["manip_ops", "no_op"]
    attributes: dict[str, Any] = {"op_lib_names": groups, "deps": ["core:lib"]}
    if layout.has_small_packages:
        attributes["sub_directory"] = ""  # the macro's default is "ops/"
    writer.add("tf_gen_op_libs", "core/ops:", load_from=_TENSORFLOW_BZL, **attributes)
    _add_user_op_library(writer, layout)

    libraries = [f"core/ops:{group}_op_lib" for group in groups]
    if layout.has_small_packages:
        writer.add("cc_library", "core/ops:ops", deps=libraries, after_deps=_CONDITION)
        # The macro for generated wrappers still looks for these in //tensorflow/core.
        for folder, name in (("user_ops", "user_ops_op_lib"), ("ops", "manip_ops_op_lib")):
            actual = writer.label(f"core/{folder}:{name}")
            writer.add("alias", f"core:{name}", actual=str(actual))
        libraries = ["core/ops:ops"]
    all_ops = [*libraries, "core:user_ops_op_lib"]
    writer.add("cc_library", "core:ops", deps=all_ops, after_deps=_CONDITION)


def _add_user_op_library(writer: RuleWriter, layout: Layout) -> None:
    """Add the library that takes in every source file of core/user_ops."""
    label = writer.label("core/user_ops:user_ops_op_lib")
    attributes: dict[str, Value] = {
        "name": label.name,
        "srcs": "GLOB",  # `call_text` writes no calls, so this is replaced below
        "deps": writer.labels_written_in(label.package, [_FRAMEWORK]),
        "alwayslink": 1,
    }
    pattern = "*.cc" if layout.has_small_packages else "user_ops/**/*.cc"
    rule = call_text("cc_library", attributes).replace('"GLOB"', f'glob(["{pattern}"])')
    writer.append(label.package, rule)


def _add_kernels(writer: RuleWriter, layout: Layout) -> None:
    """Add two kernels, one of them in a subpackage, and the aggregates that link them."""
    kernel_by_group = {
        "core/kernels:manip": "core/kernels:roll_op",
        "core/kernels/image:image": "core/kernels/image:crop_op",
    }
    groups = list(kernel_by_group)
    writer.add("cc_library", "core:all_kernels_impl", deps=groups, after_deps=_CONDITION)
    writer.add("cc_library", "core:all_kernels", deps=["core:all_kernels_impl"])
    for group, kernel in kernel_by_group.items():
        writer.add("cc_library", group, deps=[kernel])
        writer.add(
            "tf_kernel_library",
            kernel,
            load_from=_main_macro_file(layout),
            prefix=writer.label(kernel).name,
            deps=[_FRAMEWORK],
        )
    writer.load("tensorflow/core/kernels", file=_TENSORFLOW_BZL, symbol="tf_cc_test")


def _add_xla_kernels(writer: RuleWriter, layout: Layout) -> None:
    """Add the XLA kernel. In old layouts, `xla_ops` itself compiles all such kernels."""
    compiler = "compiler/tf2xla:xla_compiler"
    writer.add("cc_library", compiler, hdrs=list(XLA_HEADERS), deps=[_FRAMEWORK])

    all_kernels = "compiler/tf2xla/kernels:xla_ops"
    kernel = all_kernels
    if layout.has_python_ops_package:
        kernel = "compiler/tf2xla/kernels:roll_op"
    writer.add(
        "tf_kernel_library",
        kernel,
        load_from=_main_macro_file(layout),
        srcs=["roll_op.cc"],
        deps=[compiler],
    )
    if kernel != all_kernels:
        writer.add("cc_library", all_kernels, deps=[kernel])


def _add_python_libraries(writer: RuleWriter, layout: Layout) -> None:
    """Add the stock op's wrapper and gradient, the modules that import them, and the user ops."""

    def add_library(short_label: str, file: str, *, deps: Sequence[str] = ()) -> None:
        _add_python_library(writer, layout, short_label, file=file, deps=list(deps))

    tf_export = "python/util:tf_export"
    framework = "python/framework:framework_ops"
    add_library(tf_export, "tf_export.py")
    add_library(framework, "ops.py")
    add_library("python/framework:dtypes", "dtypes.py")
    add_library("python/platform:client_testlib", "test.py")

    generated = "python/ops:manip_ops_gen"
    wrapper = "python/ops:manip_ops"
    gradient = "python/ops:manip_grad"
    all_gradients = "python/ops:gradients_impl"
    if layout.has_python_ops_package:
        writer.add("tf_gen_op_strict_wrapper_private_py", generated, load_from=_BUILD_DEFS)
    else:
        writer.add("tf_gen_op_wrapper_private_py", generated, load_from=_BUILD_DEFS)
    add_library(wrapper, "manip_ops.py", deps=[generated, tf_export])
    add_library("python/ops:math_ops", "math_ops.py")
    add_library(gradient, "manip_grad.py", deps=[framework])
    add_library(all_gradients, "gradients_impl.py", deps=[gradient])
    add_library("python/ops:standard_ops", "standard_ops.py", deps=[all_gradients, wrapper])

    generated_user_ops = "python/user_ops:user_ops_gen"
    writer.add("tf_gen_op_wrapper_private_py", generated_user_ops, load_from=_BUILD_DEFS)
    add_library("python/user_ops:ops", "user_ops.py", deps=[generated_user_ops, tf_export])


def _add_python_library(
    writer: RuleWriter, layout: Layout, short_label: str, *, file: str, deps: list[str]
) -> None:
    """Add a library of one module, with the macro and the attribute that the layout uses."""
    attributes: dict[str, Any] = {"srcs": [file], "deps": deps}
    kind = "py_library"
    if layout.is_newest:
        attributes["strict_deps"] = True
    else:
        attributes["srcs_version"] = "PY3"
        if layout.has_python_ops_package:
            kind = "py_strict_library"
    writer.add(kind, short_label, load_from=_STRICT_BZL, **attributes)


def _add_python_test(writer: RuleWriter, layout: Layout) -> None:
    """Add the stock op's test, and the shared libraries through which tests load the tree's ops."""
    kind = "tf_py_strict_test" if layout.has_python_ops_package else "tf_py_test"
    deps = ["python/ops:manip_ops", "python/platform:client_testlib", "//third_party/py/numpy"]
    attributes: dict[str, Any] = {"size": "small", "srcs": ["manip_ops_test.py"]}
    attributes[_test_deps_attribute(layout)] = deps
    writer.add(kind, "python/ops:manip_ops_test", load_from=_main_macro_file(layout), **attributes)

    linked = ["core:all_kernels", "core:ops"]
    with_xla = [*linked, "compiler/tf2xla/kernels:xla_ops"]
    writer.add("cc_binary", "python:ops.so", linkshared=True, deps=linked)
    writer.add("cc_binary", "python:ops_with_xla.so", linkshared=True, deps=with_xla)


def _add_top_level(writer: RuleWriter, layout: Layout) -> None:
    """Add the generated API, and the pip package that a full build asks for."""
    modules = ["python/ops:standard_ops", "python/user_ops:ops"]
    writer.add("package_group", ":internal", packages=["//tensorflow/..."])
    writer.add("generate_api", ":root_init_gen", load_from=_SAMPLE_MACROS, deps=modules)
    writer.add(
        "py_library", ":tensorflow_py", load_from=_STRICT_BZL, data=[":root_init_gen"], deps=modules
    )
    writer.append("tensorflow", 'exports_files(["generate_api.py"])\n')

    name = "wheel" if layout.is_newest else "build_pip_package"
    writer.add(
        "py_library", f"tools/pip_package:{name}", load_from=_STRICT_BZL, deps=[":tensorflow_py"]
    )
    # With this, the package loads only after configure.py has run, like TensorFlow's.
    writer.load(
        "tensorflow/tools/pip_package",
        file="@local_config_python//:version.bzl",
        symbol="PYTHON_VERSION",
    )
