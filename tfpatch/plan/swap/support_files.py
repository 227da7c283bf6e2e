"""What one of TensorFlow's Python tests needs beside the wheel, in order to run unmodified."""

import ast
import posixpath
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from tfpatch.ground.system.errors import Misfit
from tfpatch.ground.text import plain_text, syntax
from tfpatch.ground.text.starlark.build_file import Glob
from tfpatch.model.layout import naming, places, python_code
from tfpatch.model.layout.packages import Packages, Rule, within
from tfpatch.model.ops import roles
from tfpatch.model.tree.view import Tree, contents, walk

_MOST_DATA_BYTES = 64 * 2**20
# A test that spells a folder with more files than this does not mean it as its data.
_MOST_FILES_IN_FOLDER = 500
_SPELT_PATH = re.compile(r"[\w.+-]+(/[\w.+-]+)+/?|testdata|[\w-]+\.\w+")
_TYPES_ON_CPU = re.compile(r'backend == "cpu":.*?"(--types=[\w,]+)"', re.DOTALL)


@dataclass(frozen=True, kw_only=True)
class TestArguments:
    """What Bazel gives a test when it runs it on the CPU."""

    __test__ = False  # for pytest, which goes by the name

    arguments: tuple[str, ...] = ()
    environment: Mapping[str, str] = field(default_factory=dict)


def files_for(tree: Tree, test_path: str, *, wheel_has: Callable[[str], bool]) -> list[str]:
    """Return the files of the tree that a test needs and the wheel lacks: modules, and then data.

    The test is not among them. Data that a build would generate is left out.
    """
    modules = _modules(tree, test_path, wheel_has=wheel_has)
    candidates = list(_declared_data(Packages(tree), test_path))
    for path in modules:
        candidates += _spelt_data(tree, path)

    data_files = []
    room = _MOST_DATA_BYTES
    for path in dict.fromkeys(candidates):
        size = len(contents(tree, path))
        if path not in modules and size <= room and not wheel_has(path):
            data_files.append(path)
            room -= size
    return modules[1:] + data_files


def arguments_for(tree: Tree, test_path: str) -> TestArguments:
    """Return the arguments and the environment that a test's rule gives it on the CPU."""
    rule = _rule_of(Packages(tree), test_path)
    arguments = []
    if places.XLA_TEST_BASE in _modules(tree, test_path, wheel_has=_is_outside_xla_tests):
        arguments += _xla_arguments(tree, rule)
    if not rule:
        return TestArguments(arguments=tuple(arguments))

    for argument in rule.build.certain_strings(rule.call.attributes.get("args")):
        if "$(" not in argument:  # only Bazel can expand that
            arguments.append(argument)
    return TestArguments(arguments=tuple(arguments), environment=_environment(rule))


# Modules.


def _modules(tree: Tree, test_path: str, *, wheel_has: Callable[[str], bool]) -> list[str]:
    """Return the test, and then the modules that it imports at any depth and the wheel lacks."""
    modules = [test_path]
    for importer in modules:  # which grows
        for path in _imported_files(tree, importer):
            if path not in modules and not wheel_has(path):
                modules.append(path)
    return modules


def _imported_files(tree: Tree, importer: str) -> Iterator[str]:
    for name in _imported_names(tree, importer):
        parts = name.split(".")
        # The top package is left out: the tree's is a stub, which the build replaces.
        for length in range(2, len(parts) + 1):
            module = ".".join(parts[:length])
            if tree.read(naming.module_file(module)):
                yield naming.module_file(module)
            elif contents(tree, naming.package_file(module)):
                yield naming.package_file(module)


def _imported_names(tree: Tree, importer: str) -> Iterator[str]:
    """Yield the full names that a module imports. There are none if it does not parse."""
    try:
        statements = python_code.module(contents(tree, importer)).import_statements
    except Misfit:
        return
    for statement in statements:
        if not isinstance(statement, ast.ImportFrom) or not statement.level:
            yield from python_code.imported_by(statement)
            continue
        package = importer.split("/")[: -statement.level]
        if statement.module:
            package.append(statement.module)
        for alias in statement.names:
            yield ".".join([*package, alias.name])


# Data.


def _rule_of(packages: Packages, test_path: str) -> Rule | None:
    """Return a test's rule: that of its name where it has several, and None if none is legible."""
    try:
        rules = [rule for rule in packages.owners(test_path) if rule.is_test]
    except Misfit:
        return None
    rules.sort(key=lambda rule: rule.label.name != naming.stem(test_path))
    return next(iter(rules), None)


def _declared_data(packages: Packages, test_path: str) -> Iterator[str]:
    """Yield the files in the `data` of a test's rule, and in the filegroups and aliases there."""
    test_rule = _rule_of(packages, test_path)
    if not test_rule:
        return
    rules = [test_rule]
    for rule in rules:  # which grows
        attributes = ("data",) if rule is test_rule else ("data", "srcs", "actual")
        for item in rule.build.items(rule.call, *attributes):
            if isinstance(item, Glob):
                yield from _matches(packages.tree, posixpath.dirname(rule.build_path), item)
                continue
            label = rule.label.sibling(item)
            path = packages.file_path(label)
            if path and packages.tree.read(path):
                yield path
                continue
            try:
                group = packages.rule(label)
            except Misfit:
                continue
            if group and group.kind in ("filegroup", "alias") and group not in rules:
                rules.append(group)


def _matches(tree: Tree, folder: str, glob: Glob) -> Iterator[str]:
    """Yield the files that a glob takes. A `*` may span folders here, which only takes more."""
    for pattern in glob.include:
        fixed_part = posixpath.dirname(pattern.partition("*")[0])
        for path in walk(tree, posixpath.join(folder, fixed_part).rstrip("/")):
            name = within(folder, path)
            is_excluded = any(_fits(name, excluded) for excluded in glob.exclude)
            if _fits(name, pattern) and not is_excluded:
                yield path


def _fits(name: str, pattern: str) -> bool:
    return fnmatchcase(name, pattern.replace("**/", "*"))


def _spelt_data(tree: Tree, module_path: str) -> Iterator[str]:
    """Yield the files that a module names in its strings, and those in the folders that it does."""
    try:
        nodes = python_code.module(contents(tree, module_path)).nodes
    except Misfit:
        return
    strings = dict.fromkeys(filter(None, map(syntax.string_of, nodes)))
    for string in filter(_SPELT_PATH.fullmatch, strings):
        # `test_src_dir_path` starts below the top folder, and `resource_loader` at the module.
        for start in ("", places.TOP, posixpath.dirname(module_path)):
            path = posixpath.normpath(posixpath.join(start, string))
            if path.startswith(f"{places.TOP}/") and len(string) < 200:
                yield from _data_at(tree, path)


def _data_at(tree: Tree, path: str) -> list[str]:
    if tree.read(path):
        return [] if roles.is_code(path) else [path]
    files = list(walk(tree, path))
    is_for_data = "testdata" in path or not any(map(roles.is_code, files))
    if not is_for_data or len(files) > _MOST_FILES_IN_FOLDER:
        return []
    return files


# Arguments.


def _is_outside_xla_tests(path: str) -> bool:
    return not path.startswith(f"{places.XLA_TESTS}/")


def _xla_arguments(tree: Tree, rule: Rule | None) -> list[str]:
    """Return the device and the types with which `tf_xla_py_test` runs a test on the CPU."""
    device = "XLA_CPU"
    match rule and rule.call.attributes.get("use_xla_device"):
        case ast.Constant(False):
            device = "CPU"
    arguments = [f"--test_device={device}"]
    types = _TYPES_ON_CPU.search(plain_text.decode(contents(tree, places.XLA_TEST_MACROS)))
    if types:
        arguments.append(types[1])
    return arguments


def _environment(rule: Rule) -> dict[str, str]:
    environment = {}
    table = rule.call.attributes.get("env")
    if isinstance(table, ast.Dict):
        for key, value in zip(table.keys, table.values, strict=True):
            name = syntax.string_of(key)
            text = syntax.string_of(value)
            if name and text is not None and "$(" not in text:
                environment[name] = text
    return environment
