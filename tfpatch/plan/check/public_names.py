"""Names under `tf.`: those that an op exports, and those that a test uses."""

import functools
import re
from collections import defaultdict
from collections.abc import Iterator

from tfpatch.ground.system.errors import Misfit, did_you_mean
from tfpatch.model.layout import api, cpp, goldens, places, versions
from tfpatch.model.layout.api import Export
from tfpatch.model.ops.anatomy import Anatomy, is_test
from tfpatch.model.tree.view import Tree, contents
from tfpatch.plan.check.findings import ERROR, WARNING, Finding, line_of
from tfpatch.plan.check.python import definitions_of
from tfpatch.plan.check.subject import Subject

Exports = list[tuple[str, Export]]  # each with its file

# The goldens list these in part, or not at all.
_NOT_LISTED = re.compile(
    r"compat|contrib|keras|estimator|summary|python|core|compiler|tools|lite|tsl|examples|_\w*"
)
_API = re.compile(r"tensorflow(?:\.compat\.v([12]))*\.(.+)")


def of_op(subject: Subject, op: Anatomy) -> Exports:
    is_listed = goldens.entry(subject.base, Export(2, f"raw_ops.{op.name}", None)) is not None
    # Upstream leaves the generated modules of a few of its ops out of the package.
    has_python = (op.generated or op.wrappers) and (is_listed or not subject.is_released(op.name))
    found = [
        (op.path, e)
        for e in api.op_exports(op.definition, definitions_of(subject, op.name))
        if has_python
    ]
    for path in filter(subject.module, op.wrappers):
        found += [
            (path, export)
            for export in api.python_exports(subject.read(path), api.snake_case(op.name))
        ]
    return found


def _in_file(tree: Tree, path: str) -> list[Export]:
    data = contents(tree, path)
    try:
        if path.endswith(".cc"):
            return [
                e
                for op in cpp.op_definitions(data).values()
                for e in api.op_exports(op, api.api_defs(tree, op.name))
            ]
        return api.python_exports(data) if path.endswith(".py") and b"tf_export" in data else []
    except Misfit:
        return []  # another check reports the syntax


@functools.lru_cache(maxsize=2)
def _in_changed_files(subject: Subject, in_base: bool = False) -> Exports:
    tree = subject.base if in_base else subject.tree
    return [
        (path, export)
        for path in subject.changed
        if not is_test(path)
        for export in _in_file(tree, path)
    ]


def added(subject: Subject) -> Exports:
    old = [(path, export.key) for path, export in _in_changed_files(subject, in_base=True)]
    found = []
    for path, export in _in_changed_files(subject):
        if (path, export.key) in old:
            old.remove((path, export.key))
        else:
            found.append((path, export))
    return found


def _exporters(subject: Subject, export: Export) -> Exports:
    """The Python that exports a name, anywhere in the tree."""
    quoted = re.compile(rb"""tf_export\([^)]*["']%s["']""" % re.escape(export.name.encode())).search
    paths = (
        p
        for p in subject.index.holding([places.PYTHON], ".py", export.name)
        if quoted(subject.read(p))
    )
    return [
        (path, other)
        for path in paths
        for other in _in_file(subject.tree, path)
        if other.key == export.key
    ]


def exported_once(subject: Subject, exports: Exports) -> Iterator[Finding]:
    places_of: dict[tuple[int, str], dict[tuple[str, int], None]] = defaultdict(dict)
    for path, export in exports:
        places_of[export.key][path, export.line] = None
    was_here = {export.key for _, export in _in_changed_files(subject, in_base=True)}
    for path, export in exports:
        others = [place for place in places_of[export.key] if place != (path, export.line)]
        is_stock = goldens.entry(subject.base, export) is not None and export.key not in was_here
        if not others and is_stock and not export.name.startswith("raw_ops."):
            others = [
                (p, e.line)
                for p, e in _exporters(subject, export)
                if (p, e.line) != (path, export.line)
            ]
            if not others and path in subject.changed:
                others = [
                    (
                        goldens.path_of(export),
                        line_of(subject.read(goldens.path_of(export)), f'"{export.last}"'),
                    )
                ]
        if others and (
            path.endswith(".py") or not any(other in dict(exports) for other, _ in others)
        ):
            is_generated = path.endswith(".cc") or others[0][0].endswith(".cc")
            fix = (
                "Mark the op `visibility: HIDDEN` in python_api."
                if is_generated
                else "Choose another name."
            )
            cause = f"tf.{export.name} is also exported, as {others[0][0]}:{others[0][1]} shows"
            yield Finding("exported-twice", path, export.line, cause, fix)


def _is_left_out(subject: Subject, path: str) -> bool:
    """Whether the goldens lacked all the ops of this file before, as they do where its module is not shipped."""
    if not path.endswith(".cc"):
        return False
    old = [op for op in cpp.op_definitions(contents(subject.base, path)) if not op.startswith("_")]
    entries = (goldens.entry(subject.base, Export(2, f"raw_ops.{op}", None)) for op in old)
    return path in subject.changed and bool(old) and all(entry is None for entry in entries)


def listed(subject: Subject, exports: Exports) -> Iterator[Finding]:
    for path, export in exports:
        init_files, variable = places.API_INIT_FILES[export.api_version]
        init_file = "/".join([*export.name.split(".")[:-1], "__init__.py"])
        golden, entry = goldens.path_of(export), goldens.entry(subject.tree, export)
        if f'"{init_file}"'.encode() not in subject.read(init_files):
            cause = f"tf.{export.name} needs {init_file} in {variable}, or API generation fails"
            yield Finding("namespace-missing", path, export.line, cause, f"Add it in {init_files}.")
        elif subject.tree.read(golden) and entry is None:
            cause = f"tf.{export.name} is not in {golden}, so api_compatibility_test fails"
            severity = WARNING if _is_left_out(subject, path) else ERROR
            yield Finding("golden-missing", path, export.line, cause, "Add its entry.", severity)
        elif entry and entry.startswith("argspec") and export.signature and path in subject.changed:
            wanted = f'argspec: "{goldens.argspec(export.signature)}"'
            if entry != wanted:
                cause = f"the arguments of tf.{export.name} are not those in {golden}"
                severity = (
                    ERROR if path.endswith(".cc") else WARNING
                )  # a decorator may change a function's
                yield Finding(
                    "golden-differs", path, export.line, cause, f"Write {wanted} there.", severity
                )


def used(subject: Subject, path: str) -> Iterator[Finding]:
    uses = [
        (use, match) for use in subject.module(path).uses if (match := _API.fullmatch(use.name))
    ]
    if not uses:
        return
    default = min(versions.release(subject.tree).major, 2)
    own = {export.key for _, export in _in_changed_files(subject)}
    own |= {export.key for export in _in_file(subject.tree, places.USER_OPS_PY)}
    goldens_are_whole = goldens.entry(subject.base, Export(2, "constant", None)) is not None
    for use, match in uses:
        version = int(match[1] or default)
        if name := _first_unknown(subject, own, version, match[2]):
            if version == 2 and not _first_unknown(subject, own, 1, match[2]):
                cause = f"tf.{match[2]} is exported for the v1 API only"
                yield Finding(
                    "v1-only-name", path, use.line, cause, f"Write tf.compat.v1.{match[2]}."
                )
            elif goldens_are_whole or _is_near(name, frozenset(other for _, other in own)):
                known = [other for _, other in own] + goldens.siblings(
                    subject.base, Export(version, name, None)
                )
                cause = f"tf.{name} is not exported{did_you_mean(name, known)}"
                yield Finding(
                    "not-exported", path, use.line, cause, "Use the name that tf_export gives."
                )


@functools.lru_cache(maxsize=64)  # an op's tests use the same few names again and again
def _is_near(name: str, others: frozenset[str]) -> bool:
    return bool(did_you_mean(name, others))


def _first_unknown(
    subject: Subject, own: set[tuple[int, str]], version: int, dotted: str
) -> str | None:
    """Stock names are those in the goldens from before the change, which a stale entry cannot fool."""
    parts = dotted.split(".")
    for depth in range(1, len(parts) + 1):
        export = Export(version, ".".join(parts[:depth]), None)
        if export.key in own or _NOT_LISTED.fullmatch(parts[0]):
            return None
        is_new_namespace = any(
            v == version and name.startswith(f"{export.name}.") for v, name in own
        )
        entry = goldens.entry(subject.base, export)
        if entry is None and not is_new_namespace:
            has_golden = subject.base.read(goldens.path_of(export)) or any(
                v == version and name.rpartition(".")[0] == ".".join(parts[: depth - 1])
                for v, name in own
            )
            is_raw_op = parts[0] == "raw_ops" and subject.index.definitions(parts[depth - 1])
            return (
                export.name
                if has_golden and not is_raw_op and not _exporters(subject, export)
                else None
            )
        if entry is not None and "module" not in entry:
            return None
    return None
