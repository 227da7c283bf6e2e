"""The generated repository: the sets' own rules in one package, with the wheel for all other deps."""

import os
from pathlib import Path

from tfpatch.effects.bazel.prebuilt import own as own_parts
from tfpatch.effects.bazel.prebuilt.graph import Node
from tfpatch.effects.bazel.prebuilt.own import Library, Own, Reach
from tfpatch.effects.bazel.prebuilt.prepared import label_for
from tfpatch.effects.bazel.prebuilt.workspace import rc_line
from tfpatch.effects.wheel.probe import Wheel
from tfpatch.ground.system import cache
from tfpatch.ground.text.starlark.buildifier import quoted
from tfpatch.ground.text.starlark.labels import Label
from tfpatch.model.layout import places
from tfpatch.model.tree.view import contents

__all__ = ["Repository", "label_for"]
_CHANGED_HEADERS = "changed_headers"


def _starlark(value: object) -> str:
    if isinstance(value, dict):
        return (
            "{" + ", ".join(f"{quoted(key)}: {quoted(item)}" for key, item in value.items()) + "}"
        )
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(quoted, value))}]"
    return quoted(value) if isinstance(value, str) else repr(value)


class Repository:
    def __init__(self, own: Own, wheel: Wheel) -> None:
        self._own = own
        self._rules: dict[str, str] = {}
        self._files: dict[str, bytes | Path] = {
            "WORKSPACE": b"",
            "wheel.bazelrc": os.fsencode(_flags(wheel)),
        }
        affected = own.affected
        headers = [
            path for path in affected.sources if path.endswith(".h") and not affected.is_new(path)
        ]
        self._add("cc_library", _CHANGED_HEADERS, hdrs=self._linked(*headers))

    def files(self) -> dict[str, bytes | Path]:
        rules = ['load("@tfpatch//:wheel_test.bzl", "wheel_py_test")\n', *self._rules.values()]
        return {**self._files, "BUILD": os.fsencode("\n".join(rules))}

    def _add(self, kind: str, name: str, **attributes: object) -> None:
        lines = "".join(
            f"    {key} = {_starlark(value)},\n"
            for key, value in {"name": name, **attributes}.items()
        )
        self._rules[name] = f"{kind}(\n{lines})\n"

    def _linked(self, *paths: str) -> list[str]:
        self._files |= {path: self._own.affected.root / path for path in paths}
        return list(paths)

    def add_library(self, library: Library) -> None:
        node = library.node
        rule = self._own.affected.packages.rule(node.declared_as)
        # The expanded list holds every platform's flags at once, so only the written ones carry over.
        copts = rule.build.certain_strings(rule.call.attributes.get("copts")) if rule else ()
        deps = [label_for(dep).name for dep in self._own.deps_of(library)]
        self._add(
            "cc_library",
            label_for(node.label).name,
            srcs=self._linked(*(path for path in library.files if path.endswith((".cc", ".c")))),
            hdrs=self._linked(
                *(path for path in library.files if not path.endswith((".cc", ".c")))
            ),
            copts=list(copts),
            defines=node.attributes.get("defines", []),
            linkstatic=True,
            alwayslink=node.attributes.get("alwayslink") == ["true"],
            deps=[_CHANGED_HEADERS, *deps],
        )

    def add_test(self, real: Label, node: Node, main: str, reach: Reach) -> None:
        affected = self._own.affected
        library = f"ops-{cache.key(reach.libraries)}.so" if reach.libraries else None
        if library:
            self._add(
                "cc_binary",
                library,
                linkshared=True,
                deps=[label_for(label).name for label in reach.libraries],
            )
        self._linked(*reach.generated)
        for path in reach.modules:
            if affected.is_new(path):
                self._linked(path)
            else:
                self._files[path] = own_parts.added_code(
                    contents(affected.base, path), contents(affected.tree, path)
                )[0]
        self._add(
            "wheel_py_test",
            label_for(real).name,
            main=self._linked(main)[0],
            library=library,
            generated=reach.generated,
            api_defs=self._linked(
                *(
                    path
                    for path in affected.sources
                    if path.startswith(places.API_DEFS) and path.endswith(".pbtxt")
                )
            ),
            modules=reach.modules,
            public=reach.public,
            data=self._linked(*filter(None, map(self._own.path_of, node.labels("data")))),
            args=node.attributes.get("args", []),
        )


def _flags(wheel: Wheel) -> str:
    # Bazel counts folders named this way as the compiler's own: it neither tracks nor warns about them.
    includes = f"CPLUS_INCLUDE_PATH={os.pathsep.join(wheel.includes)}"
    return (
        rc_line("common", f"--repo_env={includes}")
        + rc_line(
            "build", f"--action_env={includes}", f"--action_env=TFPATCH_WHEEL={wheel.version}"
        )
        + rc_line("build", *(f"--cxxopt={flag}" for flag in wheel.compile_flags))
        + rc_line("build", *(f"--linkopt={flag}" for flag in wheel.link_flags))
        + rc_line(
            "build",
            f"--test_env=TFPATCH_PYTHON={wheel.python}",
            "--test_env=TF_CPP_MIN_LOG_LEVEL=1",
        )
    )
