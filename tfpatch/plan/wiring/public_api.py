"""New public names: their namespaces in `api_init_files`, and their entries in the API goldens."""

import re
from collections import Counter
from functools import partial

from tfpatch.ground.system.errors import Misfit
from tfpatch.ground.system.files import File
from tfpatch.ground.text import plain_text
from tfpatch.ground.text.starlark import build_edits
from tfpatch.model.layout import api, cpp, goldens, places
from tfpatch.model.layout.api import Export
from tfpatch.plan.draft import Draft
from tfpatch.plan.wiring.parts import Parts

_ENTRY = re.compile(rb'^  (member|member_method) \{\r?\n    name: "(\w+)"', re.MULTILINE)
_NOT_COMPARED = ("user_ops", "compat")  # the compatibility test does not look inside these


def wire_public_names(draft: Draft, parts: Parts) -> None:
    if parts.op.name not in cpp.op_definitions(draft.read(parts.definition)):
        draft.note("a macro registers it, so its entries in the API goldens were not written")
    exports = api.added_exports(
        draft.base, draft.tree, list(filter(None, (parts.definition, parts.wrapper))), parts.op.name
    )
    for export in api.added_exports(
        draft.base, draft.tree, [parts.definition, parts.wrapper or ""]
    ):
        if goldens.entry(draft.base, export) is not None:
            if not draft.set.patches:  # a patch may have moved it here
                raise Misfit(f"this TensorFlow already has tf.{export.name}")
            draft.note(f"this TensorFlow already has tf.{export.name}")
    times = Counter((export.api_version, export.name) for export in exports)
    for export in exports:
        if times[export.api_version, export.name] > 1:
            draft.note(
                f"tf.{export.name} is exported twice; mark the op `visibility: HIDDEN` in python_api"
            )
        *namespace, _ = export.name.split(".")
        if not all(part.isidentifier() for part in export.name.split(".")):
            raise Misfit(f"{export.name!r} is not a name that can be exported")
        for depth in range(1, len(namespace) + 1):
            _add_namespace(draft, export.api_version, namespace[:depth])
        _add_golden(draft, export)


def _add_namespace(draft: Draft, api_version: int, namespace: list[str]) -> None:
    path, variable = places.API_INIT_FILES[api_version]
    init_file = "/".join([*namespace, "__init__.py"])
    if not draft.tree.read(path):
        raise places.unknown_layout(path)
    if f'"{init_file}"'.encode() in draft.read(path):
        return
    draft.edit(
        path,
        f"add {init_file}",
        partial(build_edits.add_to_variable, variable=variable, item=init_file),
    )
    parent = goldens.path(api_version, namespace[:-1])
    if not draft.tree.read(parent):
        return
    # The spelling of a module's type changed with the Python that upstream uses.
    top = draft.read(goldens.path(api_version, []))
    module_type = re.search(rb"""mtype: "<\w+ \\'module\\'>\"""", top)
    detail = module_type[0].decode() if module_type else "mtype: \"<type \\'module\\'>\""
    draft.edit(
        parent,
        f"list {namespace[-1]}",
        partial(_insert, kind="member", name=namespace[-1], detail=detail),
    )
    if namespace[0] not in _NOT_COMPARED:
        golden = f'path: "{".".join(["tensorflow", *namespace])}"\ntf_module {{\n}}\n'
        draft.write(
            goldens.path(api_version, namespace),
            File(plain_text.encode_like(top, golden)),
            "add the golden",
        )


def _add_golden(draft: Draft, export: Export) -> None:
    path, name = goldens.path_of(export), export.last
    if not draft.tree.read(path) or goldens.entry(draft.tree, export) is not None:
        return
    if export.signature is None:
        draft.note(
            f"source does not show the signature of tf.{export.name}; update the API goldens for it"
        )
        return
    detail = f'argspec: "{goldens.argspec(export.signature)}"'
    draft.edit(
        path, f"list {name}", partial(_insert, kind="member_method", name=name, detail=detail)
    )


def _insert(data: bytes, kind: str, name: str, detail: str) -> bytes:
    """Members come before methods, each sorted by name."""
    entries = [
        (entry[1].decode(), entry[2].decode(), entry.start()) for entry in _ENTRY.finditer(data)
    ]
    if any(other == name for _, other, _ in entries):
        return data
    end = data.rfind(b"\n}") + 1
    if not end:
        raise places.unknown_layout("closing brace")
    offset = next((start for *key, start in entries if key > [kind, name]), end)
    return plain_text.insert_lines(
        data, offset, f'  {kind} {{\n    name: "{name}"\n    {detail}\n  }}\n'
    )
