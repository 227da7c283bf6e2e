"""Pointing an adopted folder's `#include` lines at the places to which its headers are moved."""

import posixpath
import re
from collections.abc import Collection, Mapping

from tfpatch.model.layout import protos
from tfpatch.model.layout.places import TOP
from tfpatch.model.ops import roles

INCLUDE = re.compile(rb'^([ \t]*#[ \t]*include[ \t]*)(["<])([^">\n]+)[">]', re.MULTILINE)
# Google's own build has this name for a proto's header too, and code from there uses it.
_GOOGLES_PROTO_HEADER = re.compile(r"\.proto\.h$")


def with_generated_headers(places: Mapping[str, str]) -> dict[str, str]:
    """Add to the files' places those of the headers that protoc makes of them."""
    headers = dict(places)
    for path, place in places.items():
        if roles.is_proto(path):
            headers[protos.generated_header(path)] = protos.generated_header(place)
    return headers


def rewritten(data: bytes, *, path: str, places: Mapping[str, str], import_as: str) -> bytes:
    """Return a file with its own includes, or imports, named by their `places`. No line moves."""

    def rewrite(include: re.Match[bytes]) -> bytes:
        name = include[3].decode(errors="replace")
        # `<time.h>` is the system's, even if the folder has a file of that name.
        if include[2] == b"<" and "/" not in name:
            return include[0]
        own_file = resolve(name, path=path, own_files=places, import_as=import_as)
        usual_name = _GOOGLES_PROTO_HEADER.sub(protos.HEADER_ENDING, name)
        if not own_file:
            own_file = resolve(usual_name, path=path, own_files=places, import_as=import_as)
        if own_file:
            return b'%s"%s"' % (include[1], places[own_file].encode())
        if usual_name != name and name.startswith(f"{TOP}/"):
            return b'%s"%s"' % (include[1], usual_name.encode())
        return include[0]

    statement = protos.IMPORT if roles.is_proto(path) else INCLUDE
    return statement.sub(rewrite, data)


def resolve(name: str, *, path: str, own_files: Collection[str], import_as: str) -> str | None:
    """Find the file of the folder that an include in the file `path` means, if it means one."""
    beside = posixpath.normpath(posixpath.join(posixpath.dirname(path), name))
    from_top = name.removeprefix(import_as.replace(".", "/") + "/")
    for candidate in (beside, from_top):
        if candidate in own_files:
            return candidate

    # The author's build may name one of the subfolders with -I.
    below_a_subfolder = [own for own in own_files if own.endswith(f"/{name}")]
    if len(below_a_subfolder) == 1:
        return below_a_subfolder[0]
    return None
