"""The repositories that let a workspace load with Bazel's downloads off.

Each outside repository gets a stand-in that holds just the symbols which are loaded from it.
starlark/stand_ins.bzl gives those their values. The sample tree is made to load in the same way.
"""

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from tfpatch.effects.wheel.probe import INSIDE
from tfpatch.ground.text import plain_text
from tfpatch.ground.text.starlark.buildifier import quoted
from tfpatch.ground.text.starlark.labels import Label
from tfpatch.model.layout import places

# Each outside .bzl file, with the symbols that are loaded from it.
Loads = dict[Label, set[str]]

_STARLARK_FOLDER = Path(__file__).parent / "starlark"
# Loads are found by pattern, since parsing all of a tree's Starlark would take seconds.
_OUTSIDE_LOAD = re.compile(
    r"""^load\(\s*(?:#.*\s*)*["'](?P<file>@[^"']+)["'](?P<symbols>(?:#.*|[^)#])*)""",
    re.MULTILINE,
)
_SYMBOL = re.compile(r"""["']([A-Za-z]\w*)["']""")
# Repositories that exist without a download.
_BUILT_IN = (
    "",
    "bazel_tools",
    "local_config_cc",
    "local_config_platform",
    places.WORKSPACE_NAME,
    "platforms",
    "tfpatch",
)
# What Bazel's own tools load, in any workspace.
_BAZELS_OWN_LOADS = {
    "@rules_cc//cc:defs.bzl": (
        "cc_binary",
        "cc_library",
        "cc_proto_library",
        "cc_toolchain",
        "cc_toolchain_suite",
    ),
    "@rules_proto//proto:defs.bzl": ("proto_library",),
    "@rules_java//java:defs.bzl": (
        "java_binary",
        "java_import",
        "java_library",
        "java_runtime",
        "java_toolchain",
    ),
    "@rules_java//java:repositories.bzl": ("rules_java_dependencies", "rules_java_toolchains"),
    "@rules_python//python:defs.bzl": ("py_binary", "py_library", "py_test"),
    "@bazel_skylib//:bzl_library.bzl": ("bzl_library",),
}
_RUNNER_BUILD = (
    b'filegroup(name = "runner", srcs = glob(["*.py"]), visibility = ["//visibility:public"])\n'
)
# Every test rule names these two, whether or not it collects coverage.
_COVERAGE_BUILD = (
    b'filegroup(name = "coverage_report_generator", visibility = ["//visibility:public"])\n'
    b'filegroup(name = "lcov_merger", visibility = ["//visibility:public"])\n'
)


def outside_loads(starlark_files: Iterable[bytes], vendored: Collection[str]) -> Loads:
    """Find what these files load from repositories that would have to be downloaded.

    `vendored` names the repositories that lie inside the tree.
    """
    loads: Loads = defaultdict(set)
    for data in starlark_files:
        for load in _OUTSIDE_LOAD.finditer(plain_text.decode(data)):
            file = Label.parse(load["file"])
            if file.repository in _BUILT_IN or file.repository in vendored:
                continue
            without_comments = re.sub("#.*", "", load["symbols"])
            loads[file].update(_SYMBOL.findall(without_comments))
    return loads


def repositories(loads: Loads) -> dict[str, bytes]:
    """Return the files of the repositories that satisfy these loads, with a folder for each.

    One more repository, `tfpatch`, holds our own Starlark and the runner of tests.
    """
    files = {
        "tfpatch/WORKSPACE": b"",
        "tfpatch/BUILD": _RUNNER_BUILD,
        "remote_coverage_tools/WORKSPACE": b"",
        "remote_coverage_tools/BUILD": _COVERAGE_BUILD,
    }
    # The second pattern leaves out __init__.py.
    for own_file in (*_STARLARK_FOLDER.glob("*.bzl"), *INSIDE.glob("[a-z]*.py")):
        files[f"tfpatch/{own_file.name}"] = own_file.read_bytes()

    all_loads: Loads = defaultdict(set)
    for written_label, bazels_symbols in _BAZELS_OWN_LOADS.items():
        all_loads[Label.parse(written_label)].update(bazels_symbols)
    for label, symbols in loads.items():
        all_loads[label].update(symbols)

    for label, symbols in all_loads.items():
        package_folder = posixpath.join(label.repository, label.package)
        files[f"{label.repository}/WORKSPACE"] = b""
        files[posixpath.join(package_folder, "BUILD")] = b""
        files[posixpath.join(package_folder, label.name)] = _stand_in_file(symbols)
    return files


def _stand_in_file(symbols: Iterable[str]) -> bytes:
    """Write a .bzl file that defines these symbols."""
    text = 'load("@tfpatch//:stand_ins.bzl", _stand_in = "stand_in")\n\n'
    for symbol in sorted(symbols):
        text += f'{symbol} = _stand_in("{symbol}")\n'
    return text.encode()


def workspace_text(folders: Mapping[str, str]) -> str:
    """Write a WORKSPACE file that finds each of these repositories in its folder."""
    text = f"workspace(name = {quoted(places.WORKSPACE_NAME)})\n"
    for name, folder in sorted(folders.items()):
        text += "\nlocal_repository(\n"
        text += f"    name = {quoted(name)},\n"
        text += f"    path = {quoted(folder)},\n"
        text += ")\n"
    return text


def offline_flags(bazel_major: int) -> list[str]:
    """Return the lines of a .bazelrc that switch this Bazel's downloads off."""
    if bazel_major < 7:
        return ["common --experimental_repository_disable_download"]
    return [
        "common --noenable_bzlmod --repository_disable_download",
        # A private /tmp would hide a wheel, or Bazel itself, that lives there.
        "build --noincompatible_sandbox_hermetic_tmp",
    ]
