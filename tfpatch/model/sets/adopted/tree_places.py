"""Choosing the path that each file of an adopted folder gets in a tree."""

import posixpath
import re
from collections import Counter
from collections.abc import Mapping

from tfpatch.ground.system.files import File
from tfpatch.model.layout import cpp, naming, places
from tfpatch.model.ops import roles
from tfpatch.model.sets.model import Adopted


def choose(adopted: Adopted, sources: Mapping[str, File]) -> dict[str, str]:
    """Return each file's place, by its path in the folder.

    A file that is renamed gets a short name, or a long one if another file would get the same.
    """
    chosen = {}
    for path, file in sources.items():
        chosen[path] = _place(adopted, path, file.data, is_long=False)

    claims = Counter(chosen.values())
    for path, file in sources.items():
        if claims[chosen[path]] > 1:
            chosen[path] = _place(adopted, path, file.data, is_long=True)
    return chosen


def _place(adopted: Adopted, path: str, data: bytes, *, is_long: bool) -> str:
    set_name = posixpath.basename(adopted.folder)
    if roles.is_python(path) and path in adopted.tests:
        return f"{adopted.folder}/{_as_named_for_bazel(path, is_long=is_long)}"
    if not roles.is_compiled(path):
        return f"{adopted.folder}/{path}"

    if roles.is_cpp_source(path) and not roles.is_program(path) and cpp.op_definitions(data):
        # Only a user op may have its definition and its kernel in one file.
        folder = places.USER_OPS if cpp.code(data).kernels else places.OPS
        group = _group_of_ops(path, set_name=set_name, is_long=is_long)
        return f"{folder}/{group}{roles.SOURCE_ENDING}"

    if roles.language(path) is roles.Language.CUDA:
        path += roles.SOURCE_ENDING
    return f"{places.ADOPTED_KERNELS}/{set_name}/{path}"


def _as_named_for_bazel(test: str, *, is_long: bool) -> str:
    """Give a Python test the ending by which wiring knows it: `test_x.py` becomes `x_test.py`."""
    if roles.is_python_test(test):
        return test
    stem = naming.stem(test)
    if not is_long:
        stem = stem.removeprefix("test_")
    return posixpath.join(posixpath.dirname(test), stem + roles.PYTHON_TEST_ENDING)


def _group_of_ops(definition: str, *, set_name: str, is_long: bool) -> str:
    """Name a file of definitions. A Python module is named after it, so it is an identifier."""
    name = posixpath.splitext(definition)[0] if is_long else naming.stem(definition)
    group = re.sub(r"\W", "_", name)
    # The folders of definitions are flat, so the set's name keeps the file apart from TensorFlow's.
    if group.startswith(f"{set_name}_"):
        return group
    return f"{set_name}_{group}"
