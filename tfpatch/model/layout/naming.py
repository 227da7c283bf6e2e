"""How TensorFlow derives one name from another: an op's function, a rule's name, a module's."""

import functools
import posixpath
import re

from tfpatch.model.layout import protos

# `tf_gen_op_libs` declares one library for each name in this attribute.
OP_LIB_NAMES = "op_lib_names"
# The library that takes every source in the folder of user ops, by a glob.
USER_OP_LIBRARY = "user_ops_op_lib"

# It parts an op's namespaces from its own name, as in `Addons>ParseTime`.
NAMESPACE_SEPARATOR = ">"

_OP_LIBRARY_SUFFIX = "_op_lib"
_WRAPPER_RULE_SUFFIX = "_gen"
_GENERATED_MODULE_PREFIX = "gen_"

# A word starts at a capital that follows a small letter, or at the last capital of an acronym.
_WORD_START = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[^>])(?=[A-Z][a-z])")


@functools.lru_cache(maxsize=4096)
def snake_case(op: str) -> str:
    """Return the name of an op's Python function: `XDoNothing` gives `x_do_nothing`."""
    return identifier(_WORD_START.sub("_", op)).lower()


def identifier(op: str) -> str:
    """Return an op's name in `tf.raw_ops` and in the C++ API: `Acme>Cut` gives `Acme_Cut`."""
    return op.replace(NAMESPACE_SEPARATOR, "_")


def has_namespace(op: str) -> bool:
    """Whether an op's name has a namespace, as `Acme>Cut` has."""
    return NAMESPACE_SEPARATOR in op


def stem(path: str) -> str:
    """Return a file's name up to its first dot: `a/roll_op.cu.cc` gives `roll_op`."""
    return posixpath.basename(path).partition(".")[0]


def module_name(path: str) -> str:
    """Return the dotted name under which a Python file is imported."""
    return path.removesuffix(".py").removesuffix("/__init__").replace("/", ".")


def module_file(module: str) -> str:
    """Return the path of a module that is not a package: `a.b` gives `a/b.py`."""
    return module.replace(".", "/") + ".py"


def package_file(module: str) -> str:
    """Return the path of a package's own module: `a.b` gives `a/b/__init__.py`."""
    return posixpath.join(module.replace(".", "/"), "__init__.py")


def stub_file(module: str) -> str:
    """Return the path of the type stub that a tree keeps for a compiled module."""
    return module.replace(".", "/") + ".pyi"


def extension_file(module: str) -> str:
    """Return the path at which the build puts a compiled module."""
    return module.replace(".", "/") + ".so"


# A group is the ops of one file. `manip_ops.cc` is built by `manip_ops_op_lib`, from which the
# rule `manip_ops_gen` generates the module `gen_manip_ops`.


def op_library(group: str) -> str:
    """Return the name of the library that builds a group's definitions."""
    return group + _OP_LIBRARY_SUFFIX


def is_op_library(rule_name: str) -> bool:
    """Whether a rule is named as the library of a group's definitions."""
    return rule_name.endswith(_OP_LIBRARY_SUFFIX)


def group_of_op_library(rule_name: str) -> str:
    """Return the group that a library builds: `manip_ops_op_lib` gives `manip_ops`."""
    return rule_name.removesuffix(_OP_LIBRARY_SUFFIX)


def wrapper_rule(group: str) -> str:
    """Return the name of the rule that generates a group's Python."""
    return group + _WRAPPER_RULE_SUFFIX


def is_wrapper_rule(rule_name: str) -> bool:
    """Whether a rule is named as one that generates a group's Python."""
    return rule_name.endswith(_WRAPPER_RULE_SUFFIX)


def group_of_wrapper_rule(rule_name: str) -> str:
    """Return the group that a rule generates Python for: `manip_ops_gen` gives `manip_ops`."""
    return rule_name.removesuffix(_WRAPPER_RULE_SUFFIX)


def generated_module(group: str) -> str:
    """Return the name, without its package, of the module that is generated for a group."""
    return _GENERATED_MODULE_PREFIX + group


def group_of_generated_module(name: str) -> str:
    """Return the group that a module is generated for: `gen_manip_ops` gives `manip_ops`."""
    return name.removeprefix(_GENERATED_MODULE_PREFIX)


def is_generated_module(name: str) -> bool:
    """Whether a module's name, without its package, is that of a generated one."""
    return name.startswith(_GENERATED_MODULE_PREFIX)


def source_of_header(include: str) -> str:
    """Return the file that an include stands for: the header, or the proto that generates it."""
    if include.endswith(protos.HEADER_ENDING):
        return include.removesuffix(protos.HEADER_ENDING) + protos.ENDING
    return include
