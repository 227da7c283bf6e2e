"""What a file is: its language, and its roles in an op.

Every rule about the names of TensorFlow's files is here, so that all verbs agree on them.
`classify` reads a file's path and contents. The other functions need only the path.

To add a role, add it to `Role` and to `classify`. If an op has such files, have `parts.discover`
look for them too.
"""

import functools
import posixpath
import re
from enum import StrEnum

from tfpatch.model.layout import naming, places, protos
from tfpatch.model.layout.packages import BUILD_NAMES


class Role(StrEnum):
    """What a file does for an op. One file may do several things, such as define and compute."""

    DEFINITION = "definition"  # it has the op's REGISTER_OP
    KERNEL = "kernel"
    GPU_KERNEL = "gpu_kernel"  # only a GPU build compiles it
    XLA_KERNEL = "xla_kernel"
    HELPER = "helper"  # a C++ source that registers nothing
    HEADER = "header"
    PROTO = "proto"
    API_DEF = "api_def"
    WRAPPER = "wrapper"  # a Python module of the library
    GRADIENT = "gradient"
    PYTHON_TEST = "python_test"
    XLA_TEST = "xla_test"  # a test that runs its op through XLA
    CPP_TEST = "cpp_test"
    BENCHMARK = "benchmark"  # or a fuzzer: a program that is not a test
    OTHER_SOURCE = "other_source"  # C, plain CUDA or assembly, which only a build compiles
    BUILD = "build"  # only the build, or the API's compatibility test, reads it
    DATA = "data"  # anything else


# The files that go into a kernel's library.
KERNEL_ROLES = (Role.KERNEL, Role.GPU_KERNEL, Role.HELPER, Role.HEADER)
TEST_ROLES = (Role.PYTHON_TEST, Role.XLA_TEST, Role.CPP_TEST)


class Language(StrEnum):
    """What a file is written in."""

    CPP = "c++"
    C = "c"
    CUDA = "cuda"  # a plain `.cu` file; TensorFlow's own `.cu.cc` files count as C++
    ASSEMBLY = "assembly"
    PYTHON = "python"
    PROTO = "proto"
    STARLARK = "starlark"
    GENERATOR_INPUT = "generator input"  # Cython, SWIG, TableGen, FlatBuffers or MLIR
    PROSE = "prose"
    OTHER = "other"


# TensorFlow's own endings for C++, and the only ones that its macros' globs take.
SOURCE_ENDING = ".cc"
HEADER_ENDING = ".h"
PYTHON_ENDING = ".py"
TABLEGEN_ENDING = ".td"
PYTHON_TEST_ENDING = "_test.py"
CPP_TEST_ENDING = "_test.cc"
# A kernel `x.cc` may have these beside it, in place of its ending. They register nothing.
KERNEL_COMPANION_ENDINGS = (".h", ".cu.cc", "_gpu.cu.cc")

_CPP_SOURCE_ENDINGS = (SOURCE_ENDING, ".cpp", ".cxx")
_HEADER_ENDINGS = (HEADER_ENDING, ".hpp", ".hh", ".hxx", ".inc", ".inl", ".ipp", ".tcc", ".cuh")
_OTHER_SOURCE_ENDINGS = (".c", ".cu", ".S")
_CPP_TEST_ENDINGS = tuple(f"_test{ending}" for ending in _CPP_SOURCE_ENDINGS)
_BENCHMARK_ENDINGS = ("_fuzz.cc", *(f"_benchmark{ending}" for ending in _CPP_SOURCE_ENDINGS))
_ENDINGS_OF_LANGUAGE = {
    Language.CPP: (*_CPP_SOURCE_ENDINGS, *_HEADER_ENDINGS),
    Language.C: (".c",),
    Language.CUDA: (".cu",),
    Language.ASSEMBLY: (".S",),
    Language.PYTHON: (PYTHON_ENDING,),
    Language.PROTO: (protos.ENDING,),
    Language.STARLARK: (".bzl", ".BUILD", ".bazel"),
    Language.GENERATOR_INPUT: (".pyx", ".i", TABLEGEN_ENDING, ".fbs", ".mlir"),
    Language.PROSE: (".md", ".rst"),
}
_BAZEL_SETTINGS = (".bazelrc", ".bazelversion")

# What follows the op's name, or that with `_op` or `_ops`, in the name of a file of each role.
_KERNEL_NAME_ENDING = r"(_gpu|_cpu|_impl|_kernels?|_functor)*(\.cu)?\.(cc|cpp|cxx|h|hpp)"
_NAME_ENDING_OF_ROLE = {
    Role.DEFINITION: r"\.cc",
    Role.KERNEL: _KERNEL_NAME_ENDING,  # which takes its header and its GPU file too
    Role.XLA_KERNEL: _KERNEL_NAME_ENDING,
    Role.WRAPPER: r"\.py",
    Role.GRADIENT: r"_grad\.py",
    Role.PYTHON_TEST: r"_test\.py",
    Role.XLA_TEST: r"_xla_test\.py",
    Role.CPP_TEST: r"_test\.(cc|cpp|cxx)",
    Role.BENCHMARK: r"_(benchmark|fuzz)\.(cc|cpp|cxx)",
}
_TOPIC_AND_TEST_ENDING = r"(_(?!xla_)[a-z0-9]+)+_test\.(py|cc)"

_API_DEF_NAME = r"api_def_([\w>]+)\.pbtxt"
_GENERATED_HEADER = r"\.(pb|pb_text|grpc\.pb)\.h$|\.inc$|_generated\.h$"
# `x_test_util.cc` matches, and `x_test_op.cc` does not: that is the kernel of an op named XTest.
_TEST_CODE = re.compile(
    r"_(tests?|benchmark|fuzz)(?!_ops?\.)(_\w+)?\.(\w+\.)?\w+$|/(kernel_tests|tests|testdata)/"
    r"|[/_](testutil|testlib|test_utils?)\.(cc|h)$"
)
_BASE_OF_TESTS = r"[/_]test(ing)?_(base|utils?|lib|helpers?|common)\.py$|/kernel_tests/.*_base\.py$"
_BEYOND_ONE_CPU = (
    r"/(distribute|tpu|lite|tensorrt|dtensor|benchmarks?|integration_tests?|memory_tests)/"
    r"|[/_](tpu|gpu|nccl|cudnn|multi_?worker|multi_process|benchmarks?|grpc|dist)_[^/]*$"
)
_KERNEL_OF_ONE_OP = (
    rf"(?:{places.KERNELS}|{places.XLA_KERNELS})/(?:.*/)?(\w+?)_op(?:_\w+)?(?:\.cu)?\.(?:cc|h)"
)


def classify(path: str, data: bytes) -> frozenset[Role]:
    """Return the roles of a file, of which there is at least one.

    The answer is for the file alone. `parts.discover` says which op it serves.
    """
    if is_python(path):
        return frozenset(_python_roles(path, data))
    if is_cpp_source(path):
        return frozenset(_cpp_source_roles(path, data))
    return frozenset([_role_by_path(path)])


def _python_roles(path: str, data: bytes) -> list[Role]:
    if is_xla_test(path):
        return [Role.PYTHON_TEST, Role.XLA_TEST]
    if is_python_test(path) or is_misnamed_test(path, data):
        return [Role.PYTHON_TEST]
    if is_for_the_build(path):
        return [Role.BUILD]
    if is_gradient_module(path):
        return [Role.GRADIENT]
    if registers_a_gradient(data):
        return [Role.WRAPPER, Role.GRADIENT]
    return [Role.WRAPPER]


def _cpp_source_roles(path: str, data: bytes) -> list[Role]:
    # Late, so that a set of plain patches, which asks only about paths, loads no C++ reader.
    from tfpatch.model.layout import cpp

    if is_cpp_test(path):
        return [Role.CPP_TEST]
    if is_benchmark(path):
        return [Role.BENCHMARK]
    roles = []
    if cpp.op_definitions(data):
        roles.append(Role.DEFINITION)
    if cpp.may_register(data):
        devices = {kernel.device for kernel in cpp.code(data).kernels}
        if devices - {cpp.XLA}:
            roles.append(Role.KERNEL)
    if is_gpu_code(path):
        roles.append(Role.GPU_KERNEL)
    if uses_xla(data):
        roles.append(Role.XLA_KERNEL)
    return roles or [Role.HELPER]


def _role_by_path(path: str) -> Role:
    if is_header(path):
        return Role.HEADER
    if is_proto(path):
        return Role.PROTO
    if path.endswith(_OTHER_SOURCE_ENDINGS):
        return Role.OTHER_SOURCE
    if is_api_def(path):
        return Role.API_DEF
    if is_for_the_build(path):
        return Role.BUILD
    return Role.DATA


def registers_a_gradient(data: bytes) -> bool:
    """Whether Python code gives some op a gradient."""
    return b"RegisterGradient(" in data


def uses_xla(data: bytes) -> bool:
    """Whether C++ code needs the tf2xla headers, as every XLA kernel does."""
    return f"{places.TF2XLA}/".encode() in data or b"REGISTER_XLA_OP" in data


def is_misnamed_test(path: str, data: bytes) -> bool:
    """Whether a file is a Python test named `test_x.py`, where TensorFlow wants `x_test.py`."""
    is_named_for_pytest = posixpath.basename(path).startswith("test_")
    return is_named_for_pytest and is_python(path) and b"def test" in data


# Languages.


def language(path: str) -> Language:
    """Return the language of a file, going by its name."""
    if is_build_file(path) or posixpath.basename(path) == "WORKSPACE":
        return Language.STARLARK
    for candidate, endings in _ENDINGS_OF_LANGUAGE.items():
        if path.endswith(endings):
            return candidate
    return Language.OTHER


def is_code(path: str) -> bool:
    """Whether a file is compiled or run, so that to list it in a filegroup does not build it."""
    return language(path) not in (Language.STARLARK, Language.PROSE, Language.OTHER)


def is_compiled(path: str) -> bool:
    """Whether a file is code other than Python: a source, a header, a proto or the like."""
    return is_code(path) and not is_python(path)


def is_python(path: str) -> bool:
    """Whether a file is Python."""
    return path.endswith(PYTHON_ENDING)


def is_package_init(path: str) -> bool:
    """Whether a file is a Python package's `__init__.py`."""
    return posixpath.basename(path) == "__init__.py"


def is_proto(path: str) -> bool:
    """Whether a file declares protocol buffers."""
    return language(path) is Language.PROTO


def is_data(path: str) -> bool:
    """Whether a file is neither code nor prose, and means nothing to the build."""
    return language(path) is Language.OTHER and _role_by_path(path) is Role.DATA


def is_prose(path: str) -> bool:
    """Whether a file is documentation."""
    return language(path) is Language.PROSE


def is_standard_source(path: str) -> bool:
    """Whether a file is a `.cc`, the only kind of source that TensorFlow's macros pick up."""
    return path.endswith(SOURCE_ENDING)


def is_standard_header(path: str) -> bool:
    """Whether a file is a `.h`, the only kind of header that TensorFlow's macros pick up."""
    return path.endswith(HEADER_ENDING)


def is_standard_cpp(path: str) -> bool:
    """Whether a file is a `.cc` or a `.h`."""
    return path.endswith((SOURCE_ENDING, HEADER_ENDING))


def is_cpp_source(path: str) -> bool:
    """Whether a file is a C++ source that can be compiled against a wheel, as a `.cc` is."""
    return path.endswith(_CPP_SOURCE_ENDINGS)


def is_header(path: str) -> bool:
    """Whether a file is meant to be included, as a `.h` or an `.inc` is."""
    return path.endswith(_HEADER_ENDINGS)


def is_cpp(path: str) -> bool:
    """Whether a file is a C++ source or a header."""
    return is_cpp_source(path) or is_header(path)


def is_c_or_cpp_source(path: str) -> bool:
    """Whether a file is one that a `cc_library` compiles, and so belongs in its `srcs`."""
    return is_cpp_source(path) or language(path) is Language.C


def is_gpu_code(path: str) -> bool:
    """Whether only a GPU build compiles or includes a file: `.cu.cc` or `.cu.h`."""
    return ".cu." in posixpath.basename(path)


def is_generated_header(include: str) -> bool:
    """Whether an include may name a header that the build generates."""
    return bool(re.search(_GENERATED_HEADER, include)) or include.startswith(f"{places.CC_OPS}/")


# Tests.


def is_python_test(path: str) -> bool:
    """Whether a file is named as a Python test, XLA's included."""
    return path.endswith(PYTHON_TEST_ENDING)


def is_xla_test(path: str) -> bool:
    """Whether a file is named as a Python test that runs its op through XLA."""
    return path.endswith(f"_xla{PYTHON_TEST_ENDING}")


def is_cpp_test(path: str) -> bool:
    """Whether a file is named as a C++ test."""
    return path.endswith(_CPP_TEST_ENDINGS)


def is_test(path: str) -> bool:
    """Whether a file is named as a test, in Python or in C++."""
    return is_python_test(path) or is_cpp_test(path)


def is_base_of_tests(path: str) -> bool:
    """Whether a Python module is named as one that holds the bases or the helpers of tests."""
    return path == places.XLA_TEST_BASE or bool(re.search(_BASE_OF_TESTS, path))


def needs_more_than_a_cpu(path: str) -> bool:
    """Whether a test's path says that it needs a device or several processes, or only measures."""
    return bool(re.search(_BEYOND_ONE_CPU, path))


def is_benchmark(path: str) -> bool:
    """Whether a file is named as a C++ benchmark or fuzzer."""
    return path.endswith(_BENCHMARK_ENDINGS)


def is_fuzzer(path: str) -> bool:
    """Whether a file is named as a C++ fuzzer."""
    return path.endswith("_fuzz.cc")


def is_program(path: str) -> bool:
    """Whether a file is a test, a benchmark or a fuzzer, and so not a part of the library."""
    return is_test(path) or is_benchmark(path)


@functools.lru_cache(maxsize=16384)  # it is asked of every file in the folders that are searched
def is_test_code(path: str) -> bool:
    """Whether a file is a program or may only serve one, as `x_test_util.cc` and `testdata/` do."""
    return bool(_TEST_CODE.search(path))


# The other parts of an op.


def is_named_after(op: str, path: str, role: Role) -> bool:
    """Whether a file has the usual name for a role in an op, as `roll_op.cc` has for Roll."""
    return role in _NAME_ENDING_OF_ROLE and _has_name(op, path, _NAME_ENDING_OF_ROLE[role])


def is_test_on_a_topic(op: str, path: str) -> bool:
    """Whether a test has the op's name and then more words, as `roll_op_shapes_test.py` has."""
    return _has_name(op, path, _TOPIC_AND_TEST_ENDING)


def _has_name(op: str, path: str, ending: str) -> bool:
    name = posixpath.basename(path)
    function = naming.snake_case(op)
    if not name.startswith(function):
        return False
    return bool(re.fullmatch(rf"(_ops?)?{ending}", name.removeprefix(function)))


def is_gradient_module(path: str) -> bool:
    """Whether a file is named as a module of gradients."""
    return path.endswith("_grad.py")


def is_api_def(path: str) -> bool:
    """Whether a file is a text proto in the folder of api_defs."""
    return path.startswith(f"{places.API_DEFS}/") and path.endswith(".pbtxt")


def op_of_api_def(path: str) -> str | None:
    """Return the op after which a file is named as an api_def, wherever the file lies."""
    match = re.fullmatch(_API_DEF_NAME, posixpath.basename(path))
    if not match:
        return None
    return match[1]


def function_of_kernel_file(path: str) -> str | None:
    """Return the op, in snake case, after which a kernel is named: `roll_op_gpu.cu.cc`, `roll`."""
    match = re.fullmatch(_KERNEL_OF_ONE_OP, path)
    if not match:
        return None
    return match[1]


# The build.


def is_build_file(path: str) -> bool:
    """Whether a file makes its folder a Bazel package."""
    return posixpath.basename(path) in BUILD_NAMES


def lists_rules(path: str) -> bool:
    """Whether a file lists rules: a package's own, or another repository's, as `zlib.BUILD`."""
    name = posixpath.basename(path)
    return name in BUILD_NAMES or name.startswith("BUILD.") or name.endswith(".BUILD")


def is_bzl(path: str) -> bool:
    """Whether a file holds Starlark for others to load."""
    return path.endswith(".bzl")


def is_read_by_bazel(path: str) -> bool:
    """Whether a file is Starlark, or holds Bazel's settings."""
    return language(path) is Language.STARLARK or posixpath.basename(path) in _BAZEL_SETTINGS


def is_for_the_build(path: str) -> bool:
    """Whether only the build, or the API's compatibility test, looks at a file."""
    return is_read_by_bazel(path) or path.startswith((places.GOLDENS, *places.BUILD_SCRIPTS))
