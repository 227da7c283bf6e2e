"""The files in which TensorFlow records its public API."""

import re

from tfpatch.model.layout import places
from tfpatch.model.layout.api import Export, Signature
from tfpatch.model.tree.view import Tree, contents


def path(api_version: int, namespace: list[str]) -> str:
    return f"{places.GOLDENS}/v{api_version}/{'.'.join(['tensorflow', *namespace])}.pbtxt"


def path_of(export: Export) -> str:
    return path(export.api_version, export.name.split(".")[:-1])


def entry(tree: Tree, export: Export) -> str | None:
    """The line that describes a name, which gives its arguments or its type."""
    data = contents(tree, path_of(export))
    at = data.find(f'\n    name: "{export.last}"'.encode())
    return (
        None
        if at < 0
        else b"".join(data[at : at + 8000].split(b"\n", 3)[2:3]).decode(errors="replace").strip()
    )


def siblings(tree: Tree, export: Export) -> list[str]:
    names = re.findall(rb'\n    name: "(\w+)"', contents(tree, path_of(export)))
    return [export.name.removesuffix(export.last) + name.decode() for name in names]


def argspec(signature: Signature) -> str:
    """As the compatibility test writes it, escaped for a text proto."""
    defaults = f"{list(signature.defaults)}, " if signature.defaults else "None"
    rest = f"varargs={signature.varargs}, keywords={signature.keywords}, defaults={defaults}"
    plain = f"args={list(signature.arguments)}, {rest}"
    return re.sub(r"""['"\\]""", r"\\\g<0>", plain)
