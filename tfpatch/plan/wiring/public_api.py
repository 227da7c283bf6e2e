"""The rules that a new public name has its namespace declared, and its entry in the API goldens."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import partial

from tfpatch.ground.system.errors import Misfit
from tfpatch.ground.system.files import File
from tfpatch.ground.text import plain_text
from tfpatch.ground.text.starlark import build_edits
from tfpatch.model.layout import api, cpp, goldens, places
from tfpatch.model.layout.api import Export
from tfpatch.model.ops import roles
from tfpatch.model.ops.anatomy import Anatomy
from tfpatch.model.tree.view import Tree
from tfpatch.plan import exports
from tfpatch.plan.draft import Draft
from tfpatch.plan.exports import Exported
from tfpatch.plan.findings import Finding, Severity
from tfpatch.plan.subject import Subject
from tfpatch.plan.wiring import golden_edits
from tfpatch.plan.wiring.parts import Parts
from tfpatch.plan.wiring.rule import Code, WiringRule

_MODULE_TYPE = re.compile(rb"""mtype: "<\w+ \\'module\\'>\"""")
_OLD_MODULE_TYPE = "mtype: \"<type \\'module\\'>\""
_NOT_COMPARED = ("user_ops", "compat")  # the compatibility test does not look inside these


class _PublicNameRule(WiringRule):
    """A rule about each public name: an op's, or one that a changed module adds."""

    def satisfy_name(self, draft: Draft, export: Export) -> None:
        """Make the edits that one name lacks."""
        raise NotImplementedError

    def check_name(self, subject: Subject, name: Exported) -> Iterator[Finding]:
        """Yield the finding for one name, if it has one."""
        raise NotImplementedError

    def satisfy(self, draft: Draft, parts: Parts) -> None:
        for export in _names_to_wire(draft, parts):
            self.satisfy_name(draft, export)

    def check_op(self, subject: Subject, op: Anatomy) -> Iterator[Finding]:
        for name in exports.of_op(subject, op):
            yield from self.check_name(subject, name)

    def check_changes(self, subject: Subject) -> Iterator[Finding]:
        for name in exports.added_in_python(subject):
            yield from self.check_name(subject, name)


def _names_to_wire(draft: Draft, parts: Parts) -> list[Export]:
    """Return the op's names, and any others that its files gain. Raise if one cannot be had."""
    if parts.op.name not in cpp.op_definitions(draft.read(parts.definition)):
        draft.note("a macro registers it, so its entries in the API goldens were not written")

    paths = [parts.definition]
    if parts.wrapper:
        paths.append(parts.wrapper)
    for export in api.added_exports(draft.base, draft.tree, paths):
        if goldens.entry(draft.base, export) is not None:
            if not draft.patch_set.patches:  # a patch may have moved it here
                raise Misfit(f"this TensorFlow already has tf.{export.name}")
            draft.note(f"this TensorFlow already has tf.{export.name}")

    names = api.added_exports(draft.base, draft.tree, paths, parts.op.name)
    counts = Counter(export.key for export in names)
    for export in names:
        if counts[export.key] > 1:
            advice = "mark the op `visibility: HIDDEN` in python_api"
            draft.note(f"tf.{export.name} is exported twice; {advice}")
        if not all(part.isidentifier() for part in export.name.split(".")):
            raise Misfit(f"{export.name!r} is not a name that can be exported")
    return names


class NamespacesAreListed(_PublicNameRule):
    """`api_init_files` lists each namespace of a public name, or API generation fails."""

    code = Code("namespace-missing", "A new namespace is not in `api_init_files`")

    def satisfy_name(self, draft: Draft, export: Export) -> None:
        for depth in range(1, len(export.namespace) + 1):
            self._add_namespace(draft, export.api_version, export.namespace[:depth])

    def _add_namespace(self, draft: Draft, api_version: int, namespace: list[str]) -> None:
        path, variable = places.API_INIT_FILES[api_version]
        if not draft.tree.read(path):
            raise places.unknown_layout(path)
        if exports.lists_namespace(draft.tree, api_version, namespace):
            return
        init_file = exports.init_file(namespace)
        add_init_file = partial(build_edits.add_to_variable, variable=variable, item=init_file)
        draft.edit(path, f"add {init_file}", add_init_file)
        _add_namespace_goldens(draft, api_version, namespace)

    def check_name(self, subject: Subject, name: Exported) -> Iterator[Finding]:
        export = name.export
        if exports.lists_namespace(subject.tree, export.api_version, export.namespace):
            return
        path, variable = places.API_INIT_FILES[export.api_version]
        init_file = exports.init_file(export.namespace)
        yield self.finding(
            file=name.path,
            line=export.line,
            cause=f"tf.{export.name} needs {init_file} in {variable}, or API generation fails",
            fix=f"Add it in {path}.",
        )


def _add_namespace_goldens(draft: Draft, api_version: int, namespace: list[str]) -> None:
    """List a new namespace in its parent's golden, and give it an empty golden of its own."""
    *parent, name = namespace
    parent_golden = goldens.path(api_version, parent)
    if not draft.tree.read(parent_golden):
        return

    # The spelling of a module's type changed with the Python that upstream uses.
    top_golden = draft.read(goldens.path(api_version, []))
    spelling = _MODULE_TYPE.search(top_golden)
    detail = spelling[0].decode() if spelling else _OLD_MODULE_TYPE
    golden_edits.add_entry(draft, parent_golden, kind="member", name=name, detail=detail)

    if namespace[0] not in _NOT_COMPARED:
        text = f'path: "tensorflow.{".".join(namespace)}"\ntf_module {{\n}}\n'
        golden = File(plain_text.encode_like(top_golden, text))
        draft.write(goldens.path(api_version, namespace), golden, "add the golden")


class NamesAreInGoldens(_PublicNameRule):
    """The API goldens list each public name, or upstream's api_compatibility_test fails."""

    code = Code("golden-missing", "A public name is not in the API goldens")

    def satisfy_name(self, draft: Draft, export: Export) -> None:
        path = goldens.path_of(export)
        if not draft.tree.read(path) or golden_edits.lists(draft, path, export.last):
            return
        if export.signature is None:
            advice = "update the API goldens for it"
            draft.note(f"source does not show the signature of tf.{export.name}; {advice}")
            return
        detail = f'argspec: "{goldens.argspec(export.signature)}"'
        golden_edits.add_entry(draft, path, kind="member_method", name=export.last, detail=detail)

    def check_name(self, subject: Subject, name: Exported) -> Iterator[Finding]:
        export = name.export
        if not exports.lists_namespace(subject.tree, export.api_version, export.namespace):
            return  # that is reported first
        if not _lacks_entry(subject.tree, export):
            return

        severity = Severity.ERROR
        if _is_left_out(subject, name.path):
            severity = Severity.WARNING
        golden = goldens.path_of(export)
        yield self.finding(
            file=name.path,
            line=export.line,
            cause=f"tf.{export.name} is not in {golden}, so api_compatibility_test fails",
            fix="Add its entry.",
            severity=severity,
        )


def _lacks_entry(tree: Tree, export: Export) -> bool:
    """Return whether the name's namespace has a golden, and that does not list it."""
    return tree.read(goldens.path_of(export)) is not None and goldens.entry(tree, export) is None


def _is_left_out(subject: Subject, path: str) -> bool:
    """Return whether the goldens lacked all the ops of a changed file before the change.

    They do where the file's generated module is not shipped.
    """
    if not roles.is_cpp_source(path) or not subject.is_changed(path):
        return False
    definitions = cpp.op_definitions(subject.read_base(path))
    old_ops = [op for op in definitions if not api.is_internal(op)]
    return bool(old_ops) and not any(exports.has_raw_op(subject.base, op) for op in old_ops)
