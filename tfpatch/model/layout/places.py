"""The rules and files that wiring touches, found by asking where the tree keeps its stock `manip_ops`."""

import posixpath
import re
from dataclasses import dataclass

from tfpatch.ground.system.errors import Misfit
from tfpatch.ground.text import plain_text
from tfpatch.ground.text.starlark.labels import Label
from tfpatch.model.layout.packages import Packages, Rule
from tfpatch.model.tree.view import contents

TOP = "tensorflow"
THIRD_PARTY = "third_party"
OPS = "tensorflow/core/ops"
KERNELS = "tensorflow/core/kernels"
USER_OPS = "tensorflow/core/user_ops"
C_KERNELS = "tensorflow/c/kernels"  # with their definitions, written against the C API
XLA_KERNELS = "tensorflow/compiler/tf2xla/kernels"
PYTHON = "tensorflow/python"
PYTHON_OPS = "tensorflow/python/ops"
API_DEFS = "tensorflow/core/api_def"
GOLDENS = "tensorflow/tools/api/golden"

STATIC_API_GENERATOR = (
    "tensorflow/python/tools/api/generator2"  # it parses modules rather than import them
)

RELEASED_OPS = "tensorflow/core/ops/ops.pbtxt"
OP_HISTORY = "tensorflow/core/ops/compat/"
TYPE_MACROS = "tensorflow/core/framework/register_types.h"
USER_OPS_PY = "tensorflow/python/user_ops/user_ops.py"
STANDARD_OPS_PY = "tensorflow/python/ops/standard_ops.py"
GRADIENTS_PY = "tensorflow/python/ops/gradients_impl.py"
GRADIENT_EXCLUSIONS = "tensorflow/python/eager/pywrap_gradient_exclusions.cc"
XLA_ALLOWLIST = "tensorflow/compiler/jit/mark_for_compilation_pass.cc"
API_INIT_FILES = {
    1: (
        "tensorflow/python/tools/api/generator/api_init_files_v1.bzl",
        "TENSORFLOW_API_INIT_FILES_V1",
    ),
    2: ("tensorflow/python/tools/api/generator/api_init_files.bzl", "TENSORFLOW_API_INIT_FILES"),
}

TENSORFLOW_PY = Label.parse("//tensorflow:tensorflow_py")
ROOT_INIT_GEN = Label.parse("//tensorflow:root_init_gen")
FRAMEWORK = Label.parse("//tensorflow/core:framework")
TEST_MAIN = Label.parse("//tensorflow/core:test_main")


@dataclass(frozen=True)
class Macro:
    """A rule kind, and the file to load it from, unless it is native."""

    name: str
    file: Label | None


def macro_of(rule: Rule, name: str = "") -> Macro:
    """A macro as the file of this rule knows it: the rule's own, unless another is named."""
    name = name or rule.kind
    loaded = rule.build.loads.get(name)
    return Macro(name, rule.label.sibling(loaded) if loaded else None)


def unknown_layout(looked_for: str) -> Misfit:
    return Misfit(f"unknown layout: found no {looked_for}")


def compiler_of(packages: Packages, path: str) -> Rule:
    rule = packages.compiler_of(path)
    if not rule:
        raise unknown_layout(f"rule that builds {path}")
    return rule


def _named(packages: Packages, package: str, *names: str) -> Rule:
    rules = packages.rules(package)
    for name in names:
        if name in rules:
            return rules[name]
    raise unknown_layout(f"rule named {' or '.join(names)} in {package}/BUILD")


def model_op_library(packages: Packages) -> Rule:
    return compiler_of(packages, f"{OPS}/manip_ops.cc")


def all_ops(packages: Packages) -> Rule:
    return _named(packages, model_op_library(packages).label.package, "ops")


def model_kernel(packages: Packages) -> Rule:
    return compiler_of(packages, f"{KERNELS}/roll_op.cc")


def all_kernels(packages: Packages) -> Rule:
    return _named(packages, "tensorflow/core", "all_kernels_impl", "all_kernels_statically_linked")


def all_xla_kernels(packages: Packages) -> Rule:
    return _named(packages, XLA_KERNELS, "xla_ops")


def model_module(packages: Packages) -> Rule:
    return compiler_of(packages, f"{PYTHON_OPS}/manip_ops.py")


def model_generated_wrapper(packages: Packages) -> Rule:
    return _named(packages, model_module(packages).label.package, "manip_ops_gen")


def cc_test_macro(packages: Packages) -> Macro:
    return _loaded_beside(model_kernel(packages), "tf_cc_test")


def py_test_macro(packages: Packages) -> Macro:
    return _loaded_beside(model_module(packages), "tf_py_strict_test", "tf_py_test")


def _loaded_beside(rule: Rule, *names: str) -> Macro:
    for name in names:
        if name in rule.build.loads:
            return macro_of(rule, name)
    raise unknown_layout(f"load of {' or '.join(names)} in {rule.build_path}")


def is_py_test_macro(kind: str) -> bool:
    """Whether it is tf_py_test, or a macro that hands its attributes on to that."""
    return bool(re.fullmatch(r"(tf|cuda|gpu|sycl)_py_(strict_)?tests?|py_tests", kind))


def deps_attribute(packages: Packages, rule: Rule) -> str:
    """The attribute that takes a rule's deps."""
    if "additional_deps" in rule.call.attributes:
        return "additional_deps"
    return py_test_deps_attribute(packages) if is_py_test_macro(rule.kind) else "deps"


def py_test_deps_attribute(packages: Packages) -> str:
    source = plain_text.decode(contents(packages.tree, "tensorflow/tensorflow.bzl"))
    parameters = re.search(r"^def tf_py_test\((.*?)\):", source, re.MULTILINE | re.DOTALL)
    return "additional_deps" if parameters and "additional_deps" in parameters[1] else "deps"


def module_name(path: str) -> str:
    return path.removesuffix(".py").removesuffix("/__init__").replace("/", ".")


def wraps(rule: Rule, library: Label) -> bool:
    """Whether the rule generates the Python of this op library."""
    names = [dep.name for dep in rule.deps] or [rule.label.name.removesuffix("_gen") + "_op_lib"]
    return rule.is_generated_wrapper and library.name in names


def generated_module(rule: Rule) -> str:
    """The Python module that a wrapper rule writes."""
    package = rule.label.package
    name = f"gen_{rule.label.name.removesuffix('_gen')}.py"
    # The private macro writes beside its BUILD file once python/ops is a package of its own.
    default = name if package == PYTHON_OPS else f"ops/{name}"
    return module_name(posixpath.join(package, rule.call.string("out") or default))


def pip_package(packages: Packages) -> Label:
    return _named(packages, "tensorflow/tools/pip_package", "wheel", "build_pip_package").label
