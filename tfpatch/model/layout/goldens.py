"""The goldens: the text protos in which TensorFlow records its public API, one for a namespace.

They are searched as text. Upstream's test writes them all in one layout, and parsing the large
ones would cost more than the rest of a check.
"""

import functools
import re
from collections.abc import Mapping

from tfpatch.model.layout import places
from tfpatch.model.layout.api import Export, Signature
from tfpatch.model.tree.view import Tree, contents

# A member of the namespace starts with this line.
_MEMBER = b'\n    name: "%s"'
_LONGEST_ENTRY = 8000  # bytes


def path(api_version: int, namespace: list[str]) -> str:
    """Return the path of the golden for a namespace below `tf`."""
    module = ".".join([places.TOP, *namespace])
    return f"{places.GOLDENS}/v{api_version}/{module}.pbtxt"


def path_of(export: Export) -> str:
    """Return the path of the golden that should list a public name."""
    return path(export.api_version, export.namespace)


@functools.lru_cache(maxsize=16)  # each op asks about the same few goldens, which are large
def members(data: bytes) -> Mapping[bytes, int]:
    """Return the names that a golden lists, each with the offset of the line break before it."""
    offsets: dict[bytes, int] = {}
    for member in re.finditer(_MEMBER % rb'([^"\n]*)', data):
        offsets.setdefault(member[1], member.start())
    return offsets


def entry(tree: Tree, export: Export) -> str | None:
    """Return the line that gives a public name's arguments or type, or None if it is not listed."""
    data = contents(tree, path_of(export))
    start = members(data).get(export.last.encode())
    if start is None:
        return None
    _, _, after_the_name = data[start + 1 : start + _LONGEST_ENTRY].partition(b"\n")
    line, _, _ = after_the_name.partition(b"\n")
    return line.decode(errors="replace").strip()


def keywords_taken(tree: Tree, export: Export) -> list[str] | None:
    """Return the names of a public function's arguments. None means that it may take any."""
    listed = re.match(r'argspec: "args=\[(.*?)\].* keywords=None', entry(tree, export) or "")
    if not listed:
        return None
    return re.findall(r"\w+", listed[1])


def siblings(tree: Tree, export: Export) -> list[str]:
    """Return the full names of all that the goldens list in the namespace of a public name."""
    names = re.findall(_MEMBER % rb"(\w+)", contents(tree, path_of(export)))
    return [".".join([*export.namespace, name.decode()]) for name in names]


def argspec(signature: Signature) -> str:
    """Return a signature as the compatibility test writes it, escaped for a text proto."""
    defaults = "None"
    if signature.defaults:
        defaults = f"{list(signature.defaults)}, "  # upstream leaves this comma
    plain = (
        f"args={list(signature.arguments)}, varargs={signature.varargs}, "
        f"keywords={signature.keywords}, defaults={defaults}"
    )
    return re.sub(r"""['"\\]""", r"\\\g<0>", plain)
