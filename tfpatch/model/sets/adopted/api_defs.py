"""Moving the text of an op's `.Doc()` into an api_def, where TensorFlow's own ops have it."""

import json
import re

from tfpatch.model.layout import cpp
from tfpatch.model.layout.cpp import OpDefinition

_STRING = r'"(?:[^"\\\n]|\\.)*"'
_TEXT = rf'R"(?P<mark>\w*)\((?P<raw>.*?)\)(?P=mark)"|(?P<plain>(?:{_STRING}\s*)+)'
_DOC_CALL = re.compile(rf"\.\s*Doc\(\s*(?:{_TEXT}|(?P<constant>\w+))\s*\)", re.DOTALL)
_ESCAPES = {"n": "\n", "t": "\t"}


def split_off_docs(source: bytes) -> tuple[bytes, dict[str, str]]:
    """Return a file without its `.Doc()` calls, and the text of each op's. No line moves."""
    definitions = cpp.op_definitions(source).values()
    text = source.decode(errors="surrogateescape")
    docs: dict[str, str] = {}

    def take(call: re.Match[str]) -> str:
        line = text.count("\n", 0, call.start()) + 1
        earlier = [definition for definition in definitions if definition.line <= line]
        owner = max(earlier, key=lambda definition: definition.line, default=None)
        doc = _value_of(call["constant"], text) if call["constant"] else call
        if not doc or not owner or "Doc" not in owner.methods:
            return call[0]
        docs[owner.name] = doc["raw"] or _joined(doc["plain"] or "")
        return "".join(re.findall(r"\r?\n", call[0]))

    return _DOC_CALL.sub(take, text).encode(errors="surrogateescape"), docs


def _value_of(constant: str, text: str) -> re.Match[str] | None:
    """Find the literal that a file gives to one of its constants."""
    return re.search(rf"\b{constant}\s*(?:\[\s*\])?\s*=\s*(?:{_TEXT})\s*;", text, re.DOTALL)


def _joined(literals: str) -> str:
    text = "".join(literal[1:-1] for literal in re.findall(_STRING, literals))
    return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), text)


def base(op: OpDefinition, doc: str) -> bytes:
    """Write the api_def that documents an op. With no `doc`, it is a stub.

    As TensorFlow reads a doc, it has a summary, a description, and then `name: text` entries.
    """
    fields = {}
    for field, specs in (("in_arg", op.inputs), ("out_arg", op.outputs), ("attr", op.attrs)):
        for spec in specs:
            fields[cpp.spec_name(spec)] = field

    summary, *lines = doc.strip().splitlines() or [f"Computes {op.name}."]
    description: list[str] = []
    entries: dict[str, list[str]] = {}
    paragraph = description
    for line in lines:
        name, colon, text = line.partition(":")
        if colon and name in fields:
            paragraph = entries.setdefault(name, [])
            paragraph.append(text.removeprefix("=").strip())
        else:
            paragraph.append(line if paragraph is description else line.strip())

    body = [f"graph_op_name: {_quoted([op.name])}"]
    for name, entry in entries.items():
        body += [f"{fields[name]} {{", f'  name: "{name}"', f"  description: {_quoted(entry)}", "}"]
    body.append(f"summary: {_quoted([summary])}")
    if any(description):
        body.append(f"description: {_quoted(description)}")
    return _api_def(body)


def hiding(op: OpDefinition) -> bytes:
    """Write the api_def that keeps an op out of `tf`, but for `tf.raw_ops`."""
    return _api_def([f"graph_op_name: {_quoted([op.name])}", "visibility: HIDDEN"])


def _quoted(lines: list[str]) -> str:
    return json.dumps("\n".join(lines).strip(), ensure_ascii=False)


def _api_def(body: list[str]) -> bytes:
    lines = ["op {", *(f"  {line}" for line in body), "}", ""]
    return "\n".join(lines).encode(errors="replace")
