"""The repositories that let a workspace load with Bazel's downloads off."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from tfpatch.effects.wheel.probe import INSIDE
from tfpatch.ground.text import plain_text
from tfpatch.ground.text.starlark.buildifier import quoted
from tfpatch.ground.text.starlark.labels import Label

Loads = dict[Label, set[str]]  # each outside .bzl file, with the symbols that are loaded from it

_LOAD = re.compile(r"""^load\(\s*(?:#.*\s*)*["'](@[^"']+)["']((?:#.*|[^)#])*)""", re.MULTILINE)
_BUILT_IN = (
    "",
    "bazel_tools",
    "local_config_cc",
    "local_config_platform",
    "org_tensorflow",
    "platforms",
    "tfpatch",
)
# What Bazel's own tools load, in any workspace.
_BAZELS_LOADS = {
    "@rules_cc//cc:defs.bzl": "cc_binary cc_library cc_proto_library cc_toolchain cc_toolchain_suite",
    "@rules_proto//proto:defs.bzl": "proto_library",
    "@rules_java//java:defs.bzl": "java_binary java_import java_library java_runtime java_toolchain",
    "@rules_java//java:repositories.bzl": "rules_java_dependencies rules_java_toolchains",
    "@rules_python//python:defs.bzl": "py_binary py_library py_test",
    "@bazel_skylib//:bzl_library.bzl": "bzl_library",
}


def outside_loads(files: Iterable[bytes], inside: Collection[str]) -> Loads:
    loads: Loads = defaultdict(set)
    for data in files:
        for file, symbols in _LOAD.findall(plain_text.decode(data)):
            label = Label.parse(file)
            if label.repository not in (*_BUILT_IN, *inside):
                loads[label] |= set(
                    re.findall(r"""["']([A-Za-z]\w*)["']""", re.sub("#.*", "", symbols))
                )
    return loads


def repositories(loads: Loads) -> dict[str, bytes]:
    """Files by path, with one folder for each repository. `tfpatch` holds the rules and the test runner."""
    files = {
        f"tfpatch/{file.name}": file.read_bytes()
        for file in (Path(__file__).parent / "starlark").glob("*.bzl")
    }
    files |= {f"tfpatch/{file.name}": file.read_bytes() for file in INSIDE.glob("[a-z]*.py")}
    files["tfpatch/BUILD"] = (
        b'filegroup(name = "runner", srcs = glob(["*.py"]), visibility = ["//visibility:public"])\n'
    )
    files["tfpatch/WORKSPACE"] = files["remote_coverage_tools/WORKSPACE"] = b""
    files["remote_coverage_tools/BUILD"] = b"".join(  # every test rule names these
        b'filegroup(name = "%s", visibility = ["//visibility:public"])\n' % name
        for name in (b"coverage_report_generator", b"lcov_merger")
    )
    own = {Label.parse(file): set(symbols.split()) for file, symbols in _BAZELS_LOADS.items()}
    for label in {*loads, *own}:
        symbols = sorted(loads.get(label, set()) | own.get(label, set()))
        lines = ['load("@tfpatch//:stand_ins.bzl", _stand_in = "stand_in")', ""]
        lines += [f'{symbol} = _stand_in("{symbol}")' for symbol in symbols]
        folder = posixpath.join(label.repository, label.package)
        files[posixpath.join(folder, label.name)] = "\n".join([*lines, ""]).encode()
        files[posixpath.join(folder, "BUILD")] = files[f"{label.repository}/WORKSPACE"] = b""
    return files


def workspace_text(folders: Mapping[str, str]) -> str:
    rules = (
        f"\nlocal_repository(\n    name = {quoted(n)},\n    path = {quoted(p)},\n)\n"
        for n, p in sorted(folders.items())
    )
    return 'workspace(name = "org_tensorflow")\n' + "".join(rules)


def offline_flags(bazel_major: int) -> list[str]:
    """Lines for a .bazelrc."""
    if bazel_major < 7:
        return ["common --experimental_repository_disable_download"]
    # A private /tmp would hide a wheel, or Bazel itself, that lives there.
    return [
        "common --noenable_bzlmod --repository_disable_download",
        "build --noincompatible_sandbox_hermetic_tmp",
    ]
