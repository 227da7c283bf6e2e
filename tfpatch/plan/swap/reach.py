"""Which changed files can take the place of the wheel's, and why the others cannot.

A file is refused unless there is a way to swap it in. Every limit that source shows is here. Those
that only the compiler or the loader shows are found by effects/swap/blame.py.
"""

import ast
import re
from collections.abc import Collection
from dataclasses import dataclass, field

from tfpatch.ground.text import syntax
from tfpatch.model.layout import cpp, naming, places
from tfpatch.model.ops import roles
from tfpatch.plan.run.impact import Impact, JudgedChange
from tfpatch.plan.run.planned_changes import PlannedChanges
from tfpatch.plan.run.reasons import Cause, Reason
from tfpatch.plan.swap.includes import Includers
from tfpatch.plan.swap.installed import Installed

# Each costs 10 to 40 CPU seconds. Nine in ten changes to a kernel's header need no more.
MOST_INCLUDERS = 24

_CAUSE_OF_FOLDER = {
    places.MLIR: Cause.IS_MLIR,
    places.LITE: Cause.IS_LITE,
    places.PYTHON: Cause.IS_BINDING,
    places.ONEDNN_KERNELS: Cause.IS_ONEDNN,
}
# What in a BUILD file can change how existing code is compiled.
_COMPILER_ATTRIBUTES = ("copts", "defines", "local_defines", "features", "linkopts")
_FLAG = re.compile(r"'-\w[^']*'")
# What in an api_def changes the generated Python, and not just its documentation.
_API_SETTING = re.compile(rb"^\s*(visibility|endpoint|deprecat|name:|rename_to|arg_order|default_)")
# A static variable that makes or holds an object of its own. One that keeps what another function
# returned gets the same object in any copy.
_STATIC_OBJECT = re.compile(
    rb"^[ \t]*static\s+(?!const|inline|bool\b|u?int|size_t|float|double|char\b)"
    rb"[\w:<>,*&\s]+?\b(?P<name>\w+)\s*(?:[;{]|=\s*(?:new\b|nullptr|\[))",
    re.MULTILINE,
)


@dataclass(kw_only=True)
class Reach:
    """The changes to existing files, by what a swap does with each."""

    sources: list[str] = field(default_factory=list)
    # Each header with the files that include it, all of which are rebuilt.
    headers: dict[str, list[str]] = field(default_factory=dict)
    modules: list[str] = field(default_factory=list)
    refusals: dict[str, Reason] = field(default_factory=dict)

    @property
    def swapped(self) -> list[str]:
        return sorted([*self.sources, *self.headers, *self.modules])

    @property
    def rebuilt(self) -> list[str]:
        """The changed C++, and all that includes it."""
        paths = {*self.sources, *self.headers}
        for includers in self.headers.values():
            paths.update(includers)
        return sorted(paths)


def of(planned: PlannedChanges, changes: Collection[JudgedChange], wheel: Installed) -> Reach:
    """Sort the changes that a test could notice."""
    reach = Reach()
    includers = Includers(planned.tree)
    for change in changes:
        path = change.path
        if roles.is_read_by_bazel(path) and _may_build_otherwise(change, planned):
            reach.refusals[path] = Reason(Cause.CHANGES_THE_BUILD)
        if change.impact not in (Impact.BEHAVIOUR, Impact.ADDITION) or _is_harmless(change):
            continue

        reason = _obstacle(path, planned, wheel) or _want_of_gpu(change)
        if not reason and roles.is_header(path):
            # New files are compiled in any case.
            paths = _in_cpu_library(includers.of(path, passing_over=planned.added))
            reason = _obstacle_in_includers(paths, planned, wheel)
            if not reason:
                reach.headers[path] = paths
        elif not reason and roles.is_python(path):
            reach.modules.append(path)
        elif not reason:
            reach.sources.append(path)
        if reason:
            reach.refusals[path] = reason
    return reach


def _may_build_otherwise(change: JudgedChange, planned: PlannedChanges) -> bool:
    """Whether a change to Starlark may do more than list files and deps."""
    if not roles.is_build_file(change.path):
        return change.impact is Impact.BUILD
    whole = change.file.whole
    if not whole or roles.is_test_code(change.path):
        return False
    if not syntax.parses(whole.before) or not syntax.parses(whole.after):
        return True
    old_settings = _compiler_settings(whole.before)
    new_settings = _compiler_settings(whole.after)
    existing = old_settings.keys() & new_settings.keys()
    if any(path.startswith(f"{places.USER_OPS}/") for path in planned.added_sources):
        # A user op has no rule of its own for its flags, and the run compiles it with these.
        existing.discard(repr(naming.USER_OP_LIBRARY))
    return any(old_settings[name] != new_settings[name] for name in existing)


def _compiler_settings(build_file: bytes) -> dict[str, list[str]]:
    """Return what each rule tells the compiler, and each variable's flags, by name."""
    settings: dict[str, list[str]] = {}
    for statement in syntax.parse(build_file).statements:
        if isinstance(statement, ast.Assign):
            name = ast.unparse(statement.targets[0])
            settings[name] = _FLAG.findall(ast.unparse(statement.value))
        elif isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call):
            attributes = {keyword.arg: keyword.value for keyword in statement.value.keywords}
            if "name" in attributes:
                given = [attributes[name] for name in _COMPILER_ATTRIBUTES if name in attributes]
                settings[ast.unparse(attributes["name"])] = list(map(ast.unparse, given))
    return settings


def _is_harmless(change: JudgedChange) -> bool:
    """Whether the wheel would behave the same with this change. Tests get theirs from the tree."""
    path = change.path
    if roles.is_api_def(path):
        lines = (*change.file.added_lines, *change.file.removed_lines)
        is_deletion = bool(change.file.removed_lines)
        return not any(_is_api_setting(line, is_deletion=is_deletion) for line in lines)
    is_record_of_ops = path == places.RELEASED_OPS or path.startswith(places.OP_HISTORY)
    return is_record_of_ops or roles.is_test_code(path) or path.endswith(".pyi")


def _is_api_setting(line: bytes, *, is_deletion: bool) -> bool:
    # A name that is only added documents a new argument.
    if line.lstrip().startswith(b"name:") and not is_deletion:
        return False
    return bool(_API_SETTING.match(line))


def _obstacle(path: str, planned: PlannedChanges, wheel: Installed) -> Reason | None:
    """Say why a file cannot be swapped in, going by the file alone."""
    file = planned.tree.read(path)
    if not file:
        return Reason(Cause.IS_DELETED)
    if not path.startswith(f"{places.TOP}/"):
        return Reason(Cause.IS_OUTSIDE_LIBRARY)
    if roles.is_python(path):
        return None
    if not roles.is_cpp(path):
        return Reason(Cause.NEEDS_GENERATOR)
    if roles.is_gpu_code(path):
        return Reason(Cause.IS_GPU_CODE)
    for folder, cause in _CAUSE_OF_FOLDER.items():
        if path.startswith(f"{folder}/"):
            return Reason(cause)
    if roles.uses_xla(file.data) and not wheel.has_xla_headers:
        return Reason(Cause.NO_XLA_HEADERS, version=wheel.version)
    state = _shared_state_in(path, file.data)
    if state:
        return Reason(Cause.KEEPS_STATE, name=state)
    return None


def _shared_state_in(path: str, source: bytes) -> str | None:
    """Name a static variable, such as a registry, that the wheel may have filled already.

    A file of ops or kernels is replaced as a whole, with all that uses its variables.
    """
    holds_ops = path.startswith(places.KERNEL_FOLDERS + places.DEFINITION_FOLDERS)
    if holds_ops and (roles.is_header(path) or cpp.may_register(source)):
        return None
    variable = _STATIC_OBJECT.search(source)
    if not variable:
        return None
    return variable["name"].decode()


def _want_of_gpu(change: JudgedChange) -> Reason | None:
    """Refuse a change that lies wholly under a condition such as `#if GOOGLE_CUDA`."""
    whole = change.file.whole
    if whole and roles.is_cpp(change.path) and cpp.differs_only_for_gpu(whole.before, whole.after):
        return Reason(Cause.CHANGES_ONLY_GPU_CODE)
    return None


def _in_cpu_library(paths: Collection[str]) -> list[str]:
    """Drop the files whose code cannot run in a test: it has no GPU, and oneDNN is off."""
    kept = []
    for path in paths:
        is_never_run = roles.is_gpu_code(path) or path.startswith(f"{places.ONEDNN_KERNELS}/")
        if not is_never_run and not roles.is_test_code(path):
            kept.append(path)
    return kept


def _obstacle_in_includers(
    paths: Collection[str], planned: PlannedChanges, wheel: Installed
) -> Reason | None:
    """Say why some of the wheel would keep a header's old code, or its classes' old layout."""
    sources = [path for path in paths if roles.is_cpp_source(path)]
    if len(sources) > MOST_INCLUDERS:
        return Reason(Cause.TOO_MANY_INCLUDERS, number=len(sources))
    for path in sources:
        if _obstacle(path, planned, wheel):
            return Reason(Cause.SHARED_WITH_WHEEL, path=path)
    return None
