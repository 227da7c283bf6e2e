"""Which of the sets' new protos a run has to turn into C++, and which into Python."""

import posixpath
from collections.abc import Iterable

from tfpatch.model.layout import cpp, naming, protos
from tfpatch.model.ops import roles
from tfpatch.plan.run.description import RunDescription


def for_cpp(description: RunDescription) -> list[str]:
    """List the protos that the run's C++ includes, and those that these import."""
    if not _all(description):
        return []
    wanted = []
    for path, file in description.files.items():
        if not roles.is_cpp(path) or path in description.tests_not_run:
            continue
        for include in cpp.includes(file.data):
            proto = naming.source_of_header(include.path)
            wanted += [proto, posixpath.normpath(posixpath.join(posixpath.dirname(path), proto))]
    return with_imports(wanted, description)


def for_python(description: RunDescription) -> list[str]:
    """List the protos whose modules the run's Python needs, unless a set has that module itself."""
    modules = [file.data for path, file in description.files.items() if roles.is_python(path)]
    wanted = [path for path in _all(description) if protos.is_named_in(path, modules)]

    lacking = []
    for path in with_imports(wanted, description):
        if protos.generated_module(path) not in description.files:
            lacking.append(path)
    return lacking


def with_imports(paths: Iterable[str], description: RunDescription) -> list[str]:
    """List the sets' own protos among these, and those that they import at any depth."""
    own = _all(description)
    wanted = list(paths)
    needed = []
    for path in wanted:  # which grows
        if path in own and path not in needed:
            needed.append(path)
            wanted += protos.imports(description.files[path].data)
    return sorted(needed)


def _all(description: RunDescription) -> list[str]:
    return list(filter(roles.is_proto, description.other_sources))
