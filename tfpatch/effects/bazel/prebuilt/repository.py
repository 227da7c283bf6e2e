"""The generated repository: the sets' own rules in one package, with the wheel for all other deps.

Each file keeps its path in the tree, so that includes find it and messages name it.
"""

import os
import shlex
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from tfpatch.effects.bazel.applied_changes import AppliedChanges
from tfpatch.effects.bazel.prebuilt import libraries
from tfpatch.effects.bazel.prebuilt.graph import Node
from tfpatch.effects.bazel.prebuilt.libraries import Library
from tfpatch.effects.bazel.prebuilt.reachability import Reach
from tfpatch.effects.wheel.probe import Wheel
from tfpatch.ground.system import cache
from tfpatch.ground.text.starlark.buildifier import quoted
from tfpatch.ground.text.starlark.labels import Label
from tfpatch.model.layout import protos
from tfpatch.model.ops import roles
from tfpatch.plan.run import own_protos
from tfpatch.plan.run.description import RunDescription

NAME = "prebuilt"
# The file in it that the workspace's .bazelrc imports.
WHEEL_FLAGS = "wheel.bazelrc"

_LOAD = 'load("@tfpatch//:wheel_test.bzl", "wheel_py_test")\n'
# Every library depends on this rule, so that it sees the sets' version of a header of the wheel's.
_CHANGED_HEADERS = "changed_headers"

_Value = str | bool | Sequence[str] | Mapping[str, str] | None


def label_for(real: Label) -> Label:
    """Return the label that stands for a rule of the tree in the generated repository."""
    parts = ["own", real.repository, real.package, real.name]
    return Label(NAME, "", "/".join(filter(None, parts)))


class Repository:
    """The repository's files and rules, while they are being gathered."""

    def __init__(self, description: RunDescription, changes: AppliedChanges, wheel: Wheel) -> None:
        self._description = description
        self._changes = changes
        self._rules: dict[str, str] = {}  # the text of each, by name
        self._files: dict[str, bytes | Path] = {
            "WORKSPACE": b"",
            WHEEL_FLAGS: os.fsencode(_wheel_flags(wheel)),
        }

        changed_headers = []
        for change in description.changes:
            if roles.is_standard_header(change.path) and changes.tree.read(change.path):
                changed_headers.append(change.path)
        self._add_rule("cc_library", _CHANGED_HEADERS, hdrs=self._link(changed_headers))

    def files(self) -> dict[str, bytes | Path]:
        """Return each file's contents, or its link's target, as `cache.mirror` takes them."""
        build_file = "\n".join([_LOAD, *self._rules.values()])
        return {**self._files, "BUILD": os.fsencode(build_file)}

    def add_library(self, library: Library, *, deps: Iterable[Label]) -> None:
        """Add a C++ library. `deps` are those of its deps that are added too."""
        node = library.node
        sources = []
        headers = []
        for path in library.files:
            if roles.is_c_or_cpp_source(path):
                sources.append(path)
            else:
                headers.append(path)

        self._add_rule(
            "cc_library",
            label_for(node.label).name,
            srcs=self._link(sources),
            hdrs=self._link(headers),
            copts=self._written_flags(node, "copts"),
            linkopts=self._written_flags(node, "linkopts"),
            defines=node.values("defines"),
            linkstatic=True,
            # Without this, the linker drops a registration here as it would in a full build.
            alwayslink=node.values("alwayslink") == ["true"],
            deps=[_CHANGED_HEADERS, *_names_for(deps)],
        )

    def add_protos(self, label: Label, paths: Sequence[str]) -> None:
        """Add the C++ library of some protos. protoc has run already, outside of Bazel."""
        # Each proto has a rule of its own, since its source must be linked only once.
        needed = own_protos.with_imports(paths, self._description)
        for path in needed:
            imports = protos.imports(self._description.files[path].data)
            self._add_rule(
                "cc_library",
                f"protos/{path}",
                srcs=self._link([protos.generated_source(path)]),
                hdrs=self._link([protos.generated_header(path)]),
                copts=["-w"],
                linkstatic=True,
                deps=[f"protos/{imported}" for imported in imports if imported in needed],
            )
        own_rules = [f"protos/{path}" for path in paths]
        self._add_rule("cc_library", label_for(label).name, deps=own_rules)

    def add_test(self, label: Label, *, node: Node, main: str, reach: Reach) -> None:
        """Add a Python test that gets what it reaches. `main` is its file."""
        shared_library = None
        if reach.libraries:
            # Tests that reach the same libraries share this rule, and so one link.
            shared_library = f"ops-{cache.key(reach.libraries)}.so"
            deps = _names_for(reach.libraries)
            self._add_rule("cc_binary", shared_library, linkshared=True, deps=deps)

        self._link(reach.generated)
        changed_modules = self._description.changed_modules
        for path in reach.modules:
            if path in changed_modules:
                self._files[path] = changed_modules[path]
            else:
                self._link([path])
        self._link([main])

        self._add_rule(
            "wheel_py_test",
            label_for(label).name,
            main=main,
            library=shared_library,
            generated=reach.generated,
            api_defs=self._link(filter(roles.is_api_def, self._changes.sources)),
            modules=reach.modules,
            public=reach.public,
            data=self._link(dict.fromkeys([*self._data_files(node), *reach.data])),
            args=node.values("args"),
        )

    def _written_flags(self, node: Node, attribute: str) -> list[str]:
        """Return the flags in a rule's own text. The expanded list has every platform's at once."""
        rule = self._changes.packages.rule(node.declared_as)
        if not rule:
            return []
        return list(rule.build.certain_strings(rule.call.attributes.get(attribute)))

    def _data_files(self, test: Node) -> list[str]:
        """List the files of the tree among a test's data. Rules there are left out."""
        paths = []
        for label in test.labels("data"):
            path = libraries.path_of(label, self._changes)
            if path:
                paths.append(path)
        return paths

    def _link(self, paths: Iterable[str]) -> list[str]:
        """Link to these files of the tree, or write generated ones, and return their paths."""
        linked = list(paths)
        for path in linked:
            if path in self._description.generated:
                self._files[path] = self._description.files[path].data
            else:
                self._files[path] = self._changes.root / path
        return linked

    def _add_rule(self, kind: str, name: str, **attributes: _Value) -> None:
        lines = [f"{kind}(", f"    name = {quoted(name)},"]
        for attribute, value in attributes.items():
            lines.append(f"    {attribute} = {_as_starlark(value)},")
        lines.append(")")
        self._rules[name] = "\n".join(lines) + "\n"


def _names_for(real_labels: Iterable[Label]) -> list[str]:
    return [label_for(label).name for label in real_labels]


def _as_starlark(value: _Value) -> str:
    if value is None or isinstance(value, bool):
        return repr(value)
    if isinstance(value, str):
        return quoted(value)
    if isinstance(value, Mapping):
        entries = [f"{quoted(key)}: {quoted(item)}" for key, item in value.items()]
        return "{" + ", ".join(entries) + "}"
    return "[" + ", ".join(map(quoted, value)) + "]"


def _wheel_flags(wheel: Wheel) -> str:
    """Write the lines of a .bazelrc that compile, link and test against the wheel."""
    # Bazel counts folders that are named this way as the compiler's own, so it neither tracks their
    # headers nor warns about them.
    includes = f"CPLUS_INCLUDE_PATH={os.pathsep.join(wheel.includes)}"
    # Since those headers are not tracked, the version must make another wheel's actions differ.
    version = f"TFPATCH_WHEEL={wheel.version}"
    python = f"TFPATCH_PYTHON={wheel.python}"
    lines = [
        ["common", f"--repo_env={includes}"],
        ["build", f"--action_env={includes}", f"--action_env={version}"],
        ["build", *(f"--cxxopt={flag}" for flag in wheel.compile_flags)],
        ["build", *(f"--linkopt={flag}" for flag in wheel.link_flags)],
        ["build", f"--test_env={python}", "--test_env=TF_CPP_MIN_LOG_LEVEL=1"],
    ]
    return "".join(shlex.join(words) + "\n" for words in lines)
