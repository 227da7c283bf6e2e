"""Where TensorFlow keeps things: its folders, files and labels, and the rules that wiring touches.

This is the one file to change when TensorFlow moves a folder or renames an aggregate. Nothing here
reads a version number. A rule that has moved between releases is found by asking the tree where it
builds a stock op, `Roll` of `manip_ops`, which serves as the model for new ones.
"""

import functools
import posixpath
import re

from tfpatch.ground.system.errors import Misfit
from tfpatch.ground.system.frozen import frozen
from tfpatch.ground.text.starlark.labels import Label
from tfpatch.model.layout import naming
from tfpatch.model.layout.packages import Packages, Rule
from tfpatch.model.tree.signs import MARKER
from tfpatch.model.tree.view import Tree, contents

WORKSPACE_NAME = "org_tensorflow"

# Folders.
TOP = "tensorflow"
THIRD_PARTY = "third_party"
CORE = "tensorflow/core"
FRAMEWORK_FOLDER = "tensorflow/core/framework"
OPS = "tensorflow/core/ops"
KERNELS = "tensorflow/core/kernels"
USER_OPS = "tensorflow/core/user_ops"
ADOPTED = "tensorflow/adopted"  # no release has it: it is for the folders of adopted sets
ADOPTED_KERNELS = f"{KERNELS}/adopted"
TPU_OPS = "tensorflow/core/tpu/ops"
API_DEFS = "tensorflow/core/api_def"
C_KERNELS = "tensorflow/c/kernels"  # with their definitions, written against the C API
CC_GRADIENTS = "tensorflow/cc/gradients"
CC_OPS = "tensorflow/cc/ops"  # the build generates most of its headers
COMPILER = "tensorflow/compiler"
TF2XLA = "tensorflow/compiler/tf2xla"
XLA_OPS = "tensorflow/compiler/tf2xla/ops"
XLA_KERNELS = "tensorflow/compiler/tf2xla/kernels"
XLA_TESTS = "tensorflow/compiler/tests"  # it holds xla_test.py, which no wheel ships
MLIR = "tensorflow/compiler/mlir"
LITE = "tensorflow/lite"
ONEDNN_KERNELS = "tensorflow/core/kernels/mkl"
PYTHON = "tensorflow/python"
PYTHON_OPS = "tensorflow/python/ops"
GOLDENS = "tensorflow/tools/api/golden"
PIP_PACKAGE = "tensorflow/tools/pip_package"
GENERATED_API = "tensorflow/_api"  # among the build's outputs
EIGEN = "third_party/eigen3"  # its headers only forward to the outside library
CUDA_HEADERS = "third_party/gpus/cuda/include"
# Where a tree has this generator, it finds public names by parsing modules, not importing them.
STATIC_API_GENERATOR = "tensorflow/python/tools/api/generator2"

# Groups of folders.
SOURCE_ROOTS = (TOP, THIRD_PARTY)
# An include starts at one of these. Later releases keep XLA and TSL as repositories of their own.
INCLUDE_ROOTS = ("", "third_party/xla", "third_party/xla/third_party/tsl")
# The start of each path whose C++ is not loaded by `import tensorflow`, or by running an op.
OUTSIDE_THE_RUNTIME = tuple(
    f"{TOP}/{name}/" for name in ("contrib", "examples", "go", "java", "js", "lite", "tools")
)
DEFINITION_FOLDERS = (OPS, USER_OPS, C_KERNELS, XLA_OPS, TPU_OPS)
KERNEL_FOLDERS = (KERNELS, USER_OPS, XLA_KERNELS, C_KERNELS)
# One library, CORE_PROTOS, has the C++ of all the protos in these.
CORE_PROTO_FOLDERS = tuple(
    f"{CORE}/{name}/" for name in ("framework", "protobuf", "example", "util", "lib")
)
# The Python packages that are source. Other names below `tensorflow` are the generated public API.
SOURCE_PACKAGES = tuple(
    f"{TOP}.{name}."
    for name in ("python", "core", "compiler", "contrib", "tools", "dtensor.python", "lite.python")
)
# The start of each path that only a build, or upstream's CI, reads.
BUILD_SCRIPTS = ("configure", "ci/", ".github/", "tensorflow/tools/ci_build/", f"{PIP_PACKAGE}/")

# Files.
CONFIGURE_SCRIPT = "configure.py"
CORE_BUILD = f"{CORE}/BUILD"
TENSORFLOW_BZL = MARKER
# The files from which BUILD files load TensorFlow's macros, in the order in which to suggest them.
MACRO_FILES = ("tensorflow/tensorflow.default.bzl", TENSORFLOW_BZL, "tensorflow/strict.default.bzl")
VERSION_BZL = "tensorflow/tf_version.bzl"
VERSION_HEADER = f"{CORE}/public/version.h"
SETUP_PY = f"{PIP_PACKAGE}/setup.py"
RELEASED_OPS = f"{OPS}/ops.pbtxt"
OP_HISTORY = f"{OPS}/compat/"
OP_HISTORY_FILES = f"{OP_HISTORY}ops_history"  # the start of their paths
EXCLUDED_OPS = f"{API_DEFS}/excluded_ops.cc"
OP_NAME_RULES = f"{FRAMEWORK_FOLDER}/op_def_util.cc"
STATUS_HEADER = f"{CORE}/lib/core/status.h"
TYPE_MACROS = f"{FRAMEWORK_FOLDER}/register_types.h"
HEADERS_THAT_NEED_EIGEN = (f"{FRAMEWORK_FOLDER}/op_kernel.h", f"{FRAMEWORK_FOLDER}/tensor.h")
USER_OPS_PY = f"{PYTHON}/user_ops/user_ops.py"
STANDARD_OPS_PY = f"{PYTHON_OPS}/standard_ops.py"
GRADIENTS_PY = f"{PYTHON_OPS}/gradients_impl.py"
MODULES_WITH_EXPORTS_PY = f"{PYTHON}/modules_with_exports.py"
GRADIENT_EXCLUSIONS = f"{PYTHON}/eager/pywrap_gradient_exclusions.cc"
TESTING_OPS = f"{PYTHON}/framework/test_ops.cc"  # its ops are generated into a module of that name
XLA_ALLOWLIST = f"{COMPILER}/jit/mark_for_compilation_pass.cc"
XLA_TEST_BASE = f"{XLA_TESTS}/xla_test.py"
XLA_TEST_MACROS = f"{XLA_TESTS}/build_defs.bzl"
# Its rule has had three names, so that test is found by its file.
SHAPE_FUNCTION_TEST_FILE = f"{OPS}/shape_function_test.cc"
# For each version of the API, the file that lists its namespaces, and the list's variable.
API_INIT_FILES = {
    1: (f"{PYTHON}/tools/api/generator/api_init_files_v1.bzl", "TENSORFLOW_API_INIT_FILES_V1"),
    2: (f"{PYTHON}/tools/api/generator/api_init_files.bzl", "TENSORFLOW_API_INIT_FILES"),
}

# The stock op that new ones copy.
MODEL_GROUP = "manip_ops"
MODEL_GRADIENT = "manip_grad"
MODEL_PROTO = f"{CORE}/protobuf/meta_graph.proto"
_MODEL_DEFINITION = f"{OPS}/{MODEL_GROUP}.cc"
_MODEL_KERNEL = f"{KERNELS}/roll_op.cc"
_MODEL_MODULE = f"{PYTHON_OPS}/{MODEL_GROUP}.py"

# Labels that every release has.
TENSORFLOW_PY = Label.parse(f"//{TOP}:tensorflow_py")
ROOT_INIT_GEN = Label.parse(f"//{TOP}:root_init_gen")
FRAMEWORK = Label.parse(f"//{CORE}:framework")
TEST_MAIN = Label.parse(f"//{CORE}:test_main")
CORE_PROTOS = Label.parse(f"//{CORE}:protos_all_cc")
CORE_PYTHON_PROTOS = Label.parse(f"//{CORE}:protos_all_py")
CORE_PROTO_LIBRARY = Label.parse(f"//{CORE}:protos_all")  # as another proto names it
# What TensorFlow links. Each reaches an aggregate below, and may list a few rules itself.
ALL_OPS = Label.parse(f"//{CORE}:ops")
ALL_KERNELS = Label.parse(f"//{CORE}:all_kernels")

# Upstream's tests that a new op can break.
API_DEF_TEST = Label.parse(f"//{API_DEFS}:api_test")
API_COMPATIBILITY_TEST = Label.parse("//tensorflow/tools/api/tests:api_compatibility_test")
GRADIENT_EXCLUSIONS_TEST = Label.parse(f"//{PYTHON}/eager:gradient_input_output_exclusions_test")
XLA_ALLOWLIST_TEST = Label.parse(f"//{COMPILER}/jit:compilation_passes_test")
OLD_GRAPHS_TEST = Label.parse(f"//{OPS}/compat:backwards_compatibility_test")

# The names that an aggregate or a macro has had, newest first. To follow a rename, add the name.
_OP_AGGREGATE_NAMES = ("ops",)
_KERNEL_AGGREGATE_NAMES = ("all_kernels_impl", "all_kernels_statically_linked")
_XLA_AGGREGATE_NAMES = ("xla_ops",)
_PIP_PACKAGE_NAMES = ("wheel", "build_pip_package")
_CC_TEST_MACRO_NAMES = ("tf_cc_test",)
_CC_BINARY_MACRO = "tf_cc_binary"
_PROTO_MACRO_NAMES = ("tf_proto_library",)
_PY_TEST_MACRO_NAMES = ("tf_py_strict_test", "tf_py_test")

# Core's libraries that gather others, the best first. Their parts have rules too, but code outside
# core that depends on those links the framework in twice.
UMBRELLAS = (
    "framework",
    "lib",
    "test",
    "core_cpu",
    "testlib",
    "framework_internal",
    "lib_internal",
)

_PY_TEST_MACRO = r"(tf|cuda|gpu|sycl)_py_(strict_)?tests?|py_tests"
_PY_TEST_PARAMETERS = rb"^def tf_py_test\((.*?)\):"
# Some rule should build each source in these.
_ENDINGS_OF_OP_CODE = (".cc", ".cpp", ".cxx", ".c", ".cu", ".proto", ".py")
_FOLDERS_OF_OP_CODE = (f"{KERNELS}/", f"{OPS}/", f"{USER_OPS}/", f"{XLA_KERNELS}/", f"{PYTHON}/")


@frozen
class Macro:
    """A kind of rule, and the file to load it from. A native rule has no file."""

    name: str
    file: Label | None


def unknown_layout(looked_for: str) -> Misfit:
    """Make the error for a tree that lacks something which every known release has."""
    return Misfit(f"unknown layout: found no {looked_for}")


def compiler_of(packages: Packages, path: str) -> Rule:
    """Return the rule that builds a file, and raise where there is none."""
    rule = packages.compiler_of(path)
    if not rule:
        raise unknown_layout(f"rule that builds {path}")
    return rule


def source_roots(tree: Tree) -> tuple[str, ...]:
    """Return the top folders that hold source. In another project, any of them may."""
    if tree.read(MARKER):
        return SOURCE_ROOTS
    folders = [name for name in tree.entries("") if name.endswith("/")]
    return tuple(name.removesuffix("/") for name in folders if not name.startswith("."))


def is_orphan(packages: Packages, path: str) -> bool:
    """Whether a file is code for the ops that no rule builds."""
    if not path.startswith(_FOLDERS_OF_OP_CODE) or not path.endswith(_ENDINGS_OF_OP_CODE):
        return False
    return not path.endswith("/__init__.py") and not packages.compiler_of(path)


def has_static_api_generator(tree: Tree) -> bool:
    """Whether the tree's API generator finds public names without importing their modules."""
    return bool(tree.entries(STATIC_API_GENERATOR))


def takes_namespaces(tree: Tree) -> bool:
    """Whether an op's name may have a `>`. It may unless the tree's own rules say otherwise."""
    rules = tree.read(OP_NAME_RULES)
    return rules is None or b"Scanner::RANGLE" in rules.data


# The aggregates: the rules that list every op library, every kernel and every XLA kernel.


def all_ops(packages: Packages) -> Rule:
    """Return the rule that lists the op libraries."""
    package = model_op_library(packages).label.package
    return _first_rule(packages, package, _OP_AGGREGATE_NAMES)


def all_kernels(packages: Packages) -> Rule:
    """Return the rule that lists the kernel libraries."""
    return _first_rule(packages, CORE, _KERNEL_AGGREGATE_NAMES)


def all_xla_kernels(packages: Packages) -> Rule:
    """Return the rule that builds, or lists, the XLA kernels."""
    return _first_rule(packages, XLA_KERNELS, _XLA_AGGREGATE_NAMES)


def pip_package(packages: Packages) -> Label:
    """Return the target that builds the wheel, or the program that assembles it."""
    return _first_rule(packages, PIP_PACKAGE, _PIP_PACKAGE_NAMES).label


def _first_rule(packages: Packages, package: str, names: tuple[str, ...]) -> Rule:
    """Return the package's rule with the first of these names that it has."""
    rules = packages.rules(package)
    for name in names:
        if name in rules:
            return rules[name]
    raise unknown_layout(f"rule named {' or '.join(names)} in {package}/BUILD")


# The rules of the model op, and the macros that their files load.


def model_op_library(packages: Packages) -> Rule:
    """Return the rule that builds the model op's definition."""
    return compiler_of(packages, _MODEL_DEFINITION)


def model_kernel(packages: Packages) -> Rule:
    """Return the rule that builds the model op's kernel."""
    return compiler_of(packages, _MODEL_KERNEL)


def model_module(packages: Packages) -> Rule:
    """Return the library of the model op's Python wrapper."""
    return compiler_of(packages, _MODEL_MODULE)


def model_generated_wrapper(packages: Packages) -> Rule:
    """Return the rule that generates the model op's Python."""
    package = model_module(packages).label.package
    return _first_rule(packages, package, (naming.wrapper_rule(MODEL_GROUP),))


def macro_of(rule: Rule, name: str = "") -> Macro:
    """Return a rule's macro, or the one named, with the file that its BUILD file loads it from."""
    name = name or rule.kind
    loaded_from = rule.build.loads.get(name)
    if not loaded_from:
        return Macro(name=name, file=None)
    return Macro(name=name, file=rule.label.sibling(loaded_from))


def cc_test_macro(packages: Packages) -> Macro:
    """Return the macro with which this tree declares a kernel's C++ test."""
    return _first_loaded_beside(model_kernel(packages), _CC_TEST_MACRO_NAMES)


def cc_binary_macro(packages: Packages) -> Macro | None:
    """Return the macro with which this tree declares a C++ program, if it has the usual one."""
    if f"def {_CC_BINARY_MACRO}(".encode() not in contents(packages.tree, TENSORFLOW_BZL):
        return None
    return Macro(name=_CC_BINARY_MACRO, file=Label.parse(f"//{TOP}:tensorflow.bzl"))


def proto_macro(packages: Packages) -> Macro:
    """Return the macro with which this tree declares a proto's libraries."""
    return _first_loaded_beside(all_kernels(packages), _PROTO_MACRO_NAMES)


def py_test_macro(packages: Packages) -> Macro:
    """Return the macro with which this tree declares a Python test."""
    return _first_loaded_beside(model_module(packages), _PY_TEST_MACRO_NAMES)


def _first_loaded_beside(rule: Rule, names: tuple[str, ...]) -> Macro:
    """Return the first of these macros that the rule's BUILD file loads."""
    for name in names:
        if name in rule.build.loads:
            return macro_of(rule, name)
    raise unknown_layout(f"load of {' or '.join(names)} in {rule.build_path}")


def is_py_test_macro(kind: str) -> bool:
    """Whether a kind of rule is tf_py_test, or a macro that hands its attributes on to that."""
    return bool(re.fullmatch(_PY_TEST_MACRO, kind))


def deps_attribute(packages: Packages, rule: Rule) -> str:
    """Return the attribute that takes a rule's deps."""
    if "additional_deps" in rule.call.attributes:
        return "additional_deps"
    if is_py_test_macro(rule.kind):
        return py_test_deps_attribute(packages)
    return "deps"


def py_test_deps_attribute(packages: Packages) -> str:
    """Return the attribute that takes tf_py_test's deps. Old releases have `additional_deps`."""
    return _py_test_deps_attribute_in(contents(packages.tree, TENSORFLOW_BZL))


@functools.lru_cache(maxsize=4)  # it is asked for each test, and the file is large
def _py_test_deps_attribute_in(macros: bytes) -> str:
    parameters = re.search(_PY_TEST_PARAMETERS, macros, re.MULTILINE | re.DOTALL)
    if parameters and b"additional_deps" in parameters[1]:
        return "additional_deps"
    return "deps"


# Generated wrappers.


def default_op_library(wrapper: Rule) -> Label:
    """Return the op library that a wrapper rule generates from when it states no deps."""
    group = naming.group_of_wrapper_rule(wrapper.label.name)
    return Label(repository="", package=CORE, name=naming.op_library(group))


def wrapped_library_names(rule: Rule) -> list[str]:
    """Return the names of the op libraries whose Python a rule generates, if it generates any."""
    if not rule.is_generated_wrapper:
        return []
    libraries = rule.deps or [default_op_library(rule)]
    return [library.name for library in libraries]


def wraps(rule: Rule, library: Label) -> bool:
    """Whether a rule generates the Python of this op library."""
    # Only the name is compared, since the rule may reach the library through an alias in core.
    return library.name in wrapped_library_names(rule)


def generated_module(rule: Rule) -> str:
    """Return the dotted name of the Python module that a wrapper rule writes."""
    package = rule.label.package
    group = naming.group_of_wrapper_rule(rule.label.name)
    default_output = f"{naming.generated_module(group)}.py"
    # The private macro writes beside its BUILD file only once python/ops is a package of its own.
    if package != PYTHON_OPS:
        default_output = f"ops/{default_output}"
    output = rule.call.string("out") or default_output
    return naming.module_name(posixpath.join(package, output))
