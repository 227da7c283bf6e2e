"""The targets that TensorFlow's macros declare, where that is not just the name in the call."""

from tfpatch.ground.text.starlark.labels import Label
from tfpatch.model.layout import naming
from tfpatch.model.layout.packages import Rule

# These are the ends of names, since most macros have variants such as `tf_` and `cuda_`.
_CPP_LIBRARIES = ("cc_library", "kernel_library", "cuda_library")
# These macros ignore their name, and make a test of each source.
_CPP_TEST_OF_EACH_SOURCE = ("cc_tests", "cc_test_mkl")
_PYTHON_TEST_OF_EACH_SOURCE = ("py_tests",)


def is_cpp_library(rule: Rule) -> bool:
    """Return whether building the rule compiles C++, and links no program."""
    return rule.kind.endswith(_CPP_LIBRARIES)


def targets_of(rule: Rule, source: Label | None = None) -> list[Label]:
    """Name the targets that a rule makes of one of its sources, or of all of them."""
    return [rule.label._replace(name=name) for name in _target_names(rule, source)]


def _target_names(rule: Rule, source: Label | None) -> list[str]:
    name = rule.label.name
    if rule.kind.endswith(_CPP_TEST_OF_EACH_SOURCE):
        return [_cpp_test_name(text) for text in _sources_as_written(rule, source)]
    if rule.kind.endswith(_PYTHON_TEST_OF_EACH_SOURCE):
        return [_python_test_name(rule, text) for text in _sources_as_written(rule, source)]
    if rule.kind.startswith("tf_proto_library") and not rule.kind.endswith("_py"):
        return [f"{name}_cc"]
    if rule.kind == "tf_cuda_only_cc_test":
        return [f"{name}_gpu"]
    if rule.declares_its_name:
        return [name]
    return []


def _sources_as_written(rule: Rule, source: Label | None) -> list[str]:
    """Return the items of `srcs` that mean this source, or all of them if it is None."""
    items = rule.build.strings(rule.call, "srcs")
    if source is None:
        return list(items)
    return [item for item in items if rule.label.sibling(item) == source]


def _cpp_test_name(source_text: str) -> str:
    """Name a test as tensorflow.bzl does: `ops/a_test.cc` gives `ops_a_test`."""
    flattened = source_text.replace("/", "_").replace(":", "_")
    return flattened.partition(".")[0]


def _python_test_name(rule: Rule, source_text: str) -> str:
    """Name a test by its file, after the rule's `prefix` if it has one."""
    stem = naming.stem(source_text)
    prefix = rule.call.string("prefix")
    if prefix:
        return f"{prefix}_{stem}"
    return stem
