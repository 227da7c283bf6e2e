"""Looking the sets' public names up in the API that the build generated."""

import re
from pathlib import Path

from packaging.version import Version

from tfpatch.effects.bazel.affected import Affected
from tfpatch.effects.bazel.events import Events
from tfpatch.effects.results.report import Report
from tfpatch.model.layout import api, places

_API_VERSIONS = (1, 2)


def download_flags(bazel_version: Version) -> list[str]:
    """Ask for the generated API's files, which Bazel 7 would leave in a cache that has them."""
    if bazel_version.major < 7:
        return []
    return ["--remote_download_regex=.*/tensorflow/_api/.*"]


def confirm(affected: Affected, events: Events, report: Report) -> None:
    """Add each new name to the report's public names, or to its problems."""
    exports = api.added_exports(affected.base, affected.tree, affected.sources)
    if not exports:
        return
    located = _locate(events)
    if not located:
        report.problems.append("the generated API was not found, so no public name was confirmed")
        return

    root_module, default_version = located
    package = root_module.parent / f"_api/v{default_version}"
    for export in exports:
        *namespace, name = export.name.split(".")
        if export.api_version != default_version:
            namespace = ["compat", f"v{export.api_version}", *namespace]
        module = package.joinpath(*namespace, "__init__.py") if namespace else root_module
        public_name = ".".join(["tf", *namespace, name])
        binding = re.compile(rf"\b(import|as) {name}\b(?! as)")
        if module.is_file() and binding.search(module.read_text("utf-8")):
            report.public_names.append(public_name)
        else:
            report.problems.append(f"{public_name} is not in the generated API ({module})")


def _locate(events: Events) -> tuple[Path, int] | None:
    """Find the generated `tensorflow/__init__.py`, and the version of the API that it holds.

    The output folder can still have the other version from an earlier build, but the root module
    is a copy of only one of them.
    """
    for root_module in events.outputs(places.ROOT_INIT_GEN):
        for version in _API_VERSIONS:
            original = root_module.parent / f"_api/v{version}/v{version}.py"
            if original.is_file() and _copied_lines(original) == _copied_lines(root_module):
                return root_module, version
    return None


def _copied_lines(module: Path) -> list[bytes]:
    """Leave out the relative imports, which 2.0 to 2.14 rewrite as they copy the module."""
    return [line for line in module.read_bytes().splitlines() if b"from ." not in line]
