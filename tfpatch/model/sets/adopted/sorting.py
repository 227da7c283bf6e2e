"""Telling apart the files of an adopted folder. Paths are relative to that folder."""

import fnmatch
import re
from collections.abc import Iterable, Mapping

from tfpatch.ground.system.files import File
from tfpatch.model.ops import frameworks, roles
from tfpatch.model.sets.folder import MANIFEST

_BUILD_PRODUCT = re.compile(r".*\.(so(\.\d+)*|o|a|dylib|dll|pyc|whl)|.*\.egg-info/.*")
_BUILD_SCRIPT = re.compile(
    r"(.*/)?(BUILD|WORKSPACE|.*\.(bazel|bzl|cmake)|(GNUm|M|m)akefile|CMakeLists\.txt)|setup\.py"
)
_PYTHON_TEST = re.compile(r"(.*/)?(test_[^/]*|[^/]*_tests?|tests?)\.py")
_RUNS_CASES = re.compile(rb"(?<!py)test\.main\(")
_PROGRAM_START = re.compile(rb"^(assert |if __name__)", re.MULTILINE)


def matches(path: str, patterns: Iterable[str]) -> bool:
    """Whether a pattern matches the path, or a folder above it. A `*` also matches slashes."""
    for pattern in patterns:
        pattern = pattern.removeprefix("./").rstrip("/")
        if fnmatch.fnmatchcase(path, pattern) or fnmatch.fnmatchcase(path, f"{pattern}/*"):
            return True
    return False


def why_unused(path: str) -> str | None:
    """Say why tfpatch has no use for a file, whatever the manifest says."""
    if _BUILD_PRODUCT.fullmatch(path):
        return "an earlier build made it"
    if _BUILD_SCRIPT.fullmatch(path):
        return "it is for your own build, whose flags are not read"
    if roles.language(path) is roles.Language.GENERATOR_INPUT and not path.endswith(".mlir"):
        return "only your own build makes code of it"
    return None


def used_files(contents: Mapping[str, File], *, exclude: Iterable[str]) -> dict[str, File]:
    """Return the files that make up the set."""
    used = {}
    for path, file in contents.items():
        if path != MANIFEST and not why_unused(path) and not matches(path, exclude):
            used[path] = file
    return used


def is_test(path: str, data: bytes) -> bool:
    """Whether a file is a test, by any of the usual conventions."""
    if roles.is_cpp_test(path):
        return True
    if not _PYTHON_TEST.fullmatch(path):
        # This takes in `testHalve.py`, `halve_unittest.py` and `tests/halve.py`.
        return roles.is_python(path) and "test" in path.lower() and runs_own_cases(data)
    if frameworks.defines_cases(data) or _RUNS_CASES.search(data):
        return True
    # A module such as `test_utils.py` has a test's name, and only helps the tests.
    if frameworks.inherits_cases(data) and not roles.is_base_of_tests(f"/{path}"):
        return True
    # A script of bare assertions is meant as a test, so it must not be passed over in silence.
    return bool(_PROGRAM_START.search(data)) and b"pytest.main(" not in data


def runs_own_cases(data: bytes) -> bool:
    """Whether a module has cases, and starts a runner on them."""
    return frameworks.defines_cases(data) and bool(_RUNS_CASES.search(data))


def only_starts_pytest(path: str, data: bytes) -> bool:
    """Whether a file has a test's name and no case, and has pytest run other files."""
    is_named_as_test = bool(_PYTHON_TEST.fullmatch(path))
    return is_named_as_test and b"pytest.main(" in data and not is_test(path, data)


def serves_only_tests(path: str) -> bool:
    """Whether a file is pytest's, or lies in a top folder of tests."""
    top_folder, _, below = path.partition("/")
    is_in_folder_of_tests = bool(below) and top_folder in ("test", "tests")
    return is_in_folder_of_tests or frameworks.is_conftest(path)
