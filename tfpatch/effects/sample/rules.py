"""The sample's BUILD and .bzl files."""

import posixpath
from collections import defaultdict

from tfpatch.effects.sample.layouts import Layout
from tfpatch.ground.text.starlark import build_edits
from tfpatch.ground.text.starlark.buildifier import Value, call_text
from tfpatch.ground.text.starlark.labels import Label

_PUBLIC = ["//visibility:public"]
_MACROS = "//tensorflow:macros.bzl"
_TENSORFLOW_BZL = "//tensorflow:tensorflow.bzl"
_DEFAULT_BZL = "//tensorflow:tensorflow.default.bzl"
_BUILD_DEFS = "//tensorflow/python:build_defs.bzl"
_STRICT_BZL = "//tensorflow:strict.default.bzl"
_FRAMEWORK = "//tensorflow/core:framework"


class _Writer:
    """Takes paths and labels below `tensorflow/`, and writes each rule in the package that its layout has."""

    def __init__(self, layout: Layout) -> None:
        self.files: defaultdict[str, bytes] = defaultdict(
            lambda: b'package(default_visibility = ["//tensorflow:internal"])\n'
        )
        self.merged = {} if layout.has_python_ops_package else {"python/ops": "python"}
        if not layout.has_small_packages:
            self.merged |= {f"core/{name}": "core" for name in ("ops", "user_ops")}
            self.merged |= {
                f"python/{name}": "python" for name in ("user_ops", "util", "platform", "framework")
            }

    def label(self, short: str) -> Label:
        if short.startswith("//"):
            return Label.parse(short)
        folder, name = short.split(":")
        package = self.merged.get(folder, folder)
        if "." in name and not name.endswith(".so"):
            name = posixpath.relpath(f"{folder}/{name}", package)
        return Label("", f"tensorflow/{package}".rstrip("/"), name)

    def load(self, package: str, file: str, symbol: str) -> None:
        path = f"{package}/BUILD"
        self.files[path] = build_edits.add_load(self.files[path], file, symbol, package)

    def add(self, kind: str, short: str, load: str = "", /, **attributes: Value) -> None:
        """`tail` follows the list of deps, as conditions do in TensorFlow."""
        label, folder = self.label(short), short.split(":")[0]
        tail = attributes.pop("tail", "")
        for key, items in attributes.items():
            if key in ("srcs", "hdrs") and isinstance(items, list):
                attributes[key] = [self.label(f"{folder}:{item}").name for item in items]
            elif key.endswith("deps") and isinstance(items, list):
                attributes[key] = [self.label(item).written_in(label.package) for item in items]
        rule = call_text(kind, {"name": label.name, **attributes} if label.name else attributes)
        self.write(label.package, rule.replace("],\n)\n", f"]{tail},\n)\n"))
        if load:
            self.load(label.package, load, kind)

    def write(self, package: str, rule: str) -> None:
        self.files[f"{package}/BUILD"] += f"\n{rule}".encode()


def build_files(layout: Layout) -> dict[str, bytes]:
    writer = _Writer(layout)
    _core(writer, layout)
    _xla(writer, layout)
    _python(writer, layout)
    _top(writer, layout)
    return {**writer.files, **{path: text.encode() for path, text in _macro_files(layout).items()}}


def _macro_files(layout: Layout) -> dict[str, str]:
    def exporting(**names: str) -> str:
        aliases = ", ".join(f'_{name} = "{original}"' for name, original in names.items())
        return f'load("{_MACROS}", {aliases})\n\n' + "".join(
            f"{name} = _{name}\n" for name in names
        )

    deps = "deps" if layout.has_small_packages else "additional_deps"
    same = {name: name for name in ("tf_cc_test", "tf_gen_op_libs", "tf_kernel_library")}
    test = f"\ndef tf_py_test(name, srcs, {deps} = [], **kwargs):\n    _python_test(name, srcs, {deps}, **kwargs)\n"
    wrapper = "tf_gen_op_wrapper_private_py"
    return {
        "tensorflow/tensorflow.bzl": exporting(python_test="python_test", **same) + test,
        "tensorflow/tensorflow.default.bzl": exporting(tf_py_strict_test="python_test", **same),
        "tensorflow/strict.default.bzl": exporting(
            py_library="sample_py_library", py_strict_library="sample_py_library"
        ),
        "tensorflow/python/build_defs.bzl": exporting(
            **{wrapper: wrapper, "tf_gen_op_strict_wrapper_private_py": wrapper}
        ),
    }


def _kernel_macros(layout: Layout) -> str:
    return _DEFAULT_BZL if layout.has_python_ops_package else _TENSORFLOW_BZL


def _core(writer: _Writer, layout: Layout) -> None:
    add = writer.add
    headers = [
        f"framework/{name}.h"
        for name in ("common_shape_fns", "op", "op_kernel", "register_types", "shape_inference")
    ]
    add("cc_library", "core:framework", hdrs=[*headers, "util/work_sharder.h"], visibility=_PUBLIC)
    add("cc_library", "core:lib", hdrs=["platform/logging.h"], visibility=_PUBLIC)
    add("cc_library", "core:test_main", testonly=True)
    folder: dict[str, Value] = {"sub_directory": ""} if layout.has_small_packages else {}
    names = ["manip_ops", "no_op"]
    add(
        "tf_gen_op_libs",
        "core/ops:",
        _TENSORFLOW_BZL,
        op_lib_names=names,
        deps=["core:lib"],
        **folder,
    )
    libraries = [f"core/ops:{name}_op_lib" for name in names]
    user_ops = writer.label("core/user_ops:user_ops_op_lib")
    pattern = "*.cc" if layout.has_small_packages else "user_ops/**/*.cc"
    rule = call_text(
        "cc_library",
        {
            "name": user_ops.name,
            "srcs": "GLOB",
            "deps": [writer.label(_FRAMEWORK).written_in(user_ops.package)],
            "alwayslink": 1,
        },
    )
    writer.write(user_ops.package, rule.replace('"GLOB"', f'glob(["{pattern}"])'))
    condition = ' + select({"//conditions:default": []})'
    if layout.has_small_packages:
        add("cc_library", "core/ops:ops", tail=condition, deps=libraries)
        add("alias", "core:user_ops_op_lib", actual=str(user_ops))
        add("alias", "core:manip_ops_op_lib", actual=str(writer.label(libraries[0])))
        libraries = ["core/ops:ops"]
    add("cc_library", "core:ops", tail=condition, deps=[*libraries, "core:user_ops_op_lib"])
    add(
        "cc_library",
        "core:all_kernels_impl",
        tail=condition,
        deps=["core/kernels:manip", "core/kernels/image:image"],
    )
    add("cc_library", "core:all_kernels", deps=["core:all_kernels_impl"])
    for kernel, group in (
        ("core/kernels:roll_op", "core/kernels:manip"),
        ("core/kernels/image:crop_op", "core/kernels/image:image"),
    ):
        add("cc_library", group, deps=[kernel])
        add(
            "tf_kernel_library",
            kernel,
            _kernel_macros(layout),
            prefix=kernel.split(":")[1],
            deps=[_FRAMEWORK],
        )
    writer.load("tensorflow/core/kernels", _TENSORFLOW_BZL, "tf_cc_test")
    writer.write(
        "tensorflow/core/api_def",
        'filegroup(\n    name = "api_defs",\n    srcs = glob(["*/*.pbtxt"]),\n)\n',
    )


def _xla(writer: _Writer, layout: Layout) -> None:
    add, kernels = writer.add, "compiler/tf2xla/kernels"
    add(
        "cc_library",
        "compiler/tf2xla:xla_compiler",
        hdrs=["xla_helpers.h", "xla_op_kernel.h", "xla_op_registry.h"],
        deps=[_FRAMEWORK],
    )
    name = "roll_op" if layout.has_python_ops_package else "xla_ops"
    add(
        "tf_kernel_library",
        f"{kernels}:{name}",
        _kernel_macros(layout),
        srcs=["roll_op.cc"],
        deps=["compiler/tf2xla:xla_compiler"],
    )
    if layout.has_python_ops_package:
        add("cc_library", f"{kernels}:xla_ops", deps=[f"{kernels}:roll_op"])


def _python(writer: _Writer, layout: Layout) -> None:
    add, is_strict = writer.add, layout.has_python_ops_package
    kind = "py_strict_library" if is_strict and not layout.is_newest else "py_library"
    style: dict[str, Value] = {"strict_deps": True} if layout.is_newest else {"srcs_version": "PY3"}

    def library(short: str, file: str, *deps: str) -> None:
        add(kind, short, _STRICT_BZL, srcs=[file], deps=list(deps), **style)

    export, framework = "python/util:tf_export", "python/framework:framework_ops"
    library(export, "tf_export.py")
    library(framework, "ops.py")
    library("python/framework:dtypes", "dtypes.py")
    library("python/platform:client_testlib", "test.py")
    add(
        f"tf_gen_op{'_strict' * is_strict}_wrapper_private_py",
        "python/ops:manip_ops_gen",
        _BUILD_DEFS,
    )
    library("python/ops:manip_ops", "manip_ops.py", "python/ops:manip_ops_gen", export)
    library("python/ops:math_ops", "math_ops.py")
    library("python/ops:manip_grad", "manip_grad.py", framework)
    library("python/ops:gradients_impl", "gradients_impl.py", "python/ops:manip_grad")
    library(
        "python/ops:standard_ops",
        "standard_ops.py",
        "python/ops:gradients_impl",
        "python/ops:manip_ops",
    )
    add("tf_gen_op_wrapper_private_py", "python/user_ops:user_ops_gen", _BUILD_DEFS)
    library("python/user_ops:ops", "user_ops.py", "python/user_ops:user_ops_gen", export)
    needs = ["python/ops:manip_ops", "python/platform:client_testlib", "//third_party/py/numpy"]
    deps: dict[str, Value] = {"deps" if layout.has_small_packages else "additional_deps": needs}
    test = "tf_py_strict_test" if is_strict else "tf_py_test"
    add(
        test,
        "python/ops:manip_ops_test",
        _kernel_macros(layout),
        size="small",
        srcs=["manip_ops_test.py"],
        **deps,
    )
    linked = ["core:all_kernels", "core:ops"]
    add("cc_binary", "python:ops.so", linkshared=True, deps=linked)
    add(
        "cc_binary",
        "python:ops_with_xla.so",
        linkshared=True,
        deps=[*linked, "compiler/tf2xla/kernels:xla_ops"],
    )


def _top(writer: _Writer, layout: Layout) -> None:
    add, python = writer.add, ["python/ops:standard_ops", "python/user_ops:ops"]
    add("package_group", ":internal", packages=["//tensorflow/..."])
    add("generate_api", ":root_init_gen", _MACROS, deps=python)
    add("py_library", ":tensorflow_py", _STRICT_BZL, data=[":root_init_gen"], deps=python)
    writer.write("tensorflow", 'exports_files(["generate_api.py"])\n')
    pip = "wheel" if layout.is_newest else "build_pip_package"
    add("py_library", f"tools/pip_package:{pip}", _STRICT_BZL, deps=[":tensorflow_py"])
    writer.load(
        "tensorflow/tools/pip_package", "@local_config_python//:version.bzl", "PYTHON_VERSION"
    )
    writer.files["third_party/py/numpy/BUILD"] = call_text(
        "filegroup", {"name": "numpy", "visibility": _PUBLIC}
    ).encode()
