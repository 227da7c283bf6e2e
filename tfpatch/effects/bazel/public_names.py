"""Looking the sets' public names up in the API that a full build generated.

`root_init_gen` can build although a name is missing, as when no module imports its wrapper.
"""

import re
from dataclasses import dataclass
from pathlib import Path

from packaging.version import Version

from tfpatch.effects.bazel.applied_changes import AppliedChanges
from tfpatch.effects.bazel.events import Events
from tfpatch.effects.results.report import RunReport
from tfpatch.model.layout import api, places

_API_VERSIONS = (1, 2)
# From this version on, Bazel leaves a file in the remote cache unless it is asked for.
_FIRST_MAJOR_WITHOUT_DOWNLOADS = 7


@dataclass(frozen=True, kw_only=True)
class _GeneratedApi:
    """The generated Python package."""

    root_module: Path  # tensorflow/__init__.py
    version: int  # of the API at the top of `tf`; the other one is under `tf.compat`

    def module_of(self, namespace: list[str]) -> Path:
        """Return the file of a namespace below `tf`, such as `["compat", "v1"]`."""
        if not namespace:
            return self.root_module
        package = self.root_module.parent / f"_api/v{self.version}"
        return package.joinpath(*namespace, "__init__.py")


def download_flags(bazel_version: Version) -> list[str]:
    """Return the flags that bring the generated API to this machine, even from a cache."""
    if bazel_version.major < _FIRST_MAJOR_WITHOUT_DOWNLOADS:
        return []
    return [f"--remote_download_regex=.*/{places.GENERATED_API}/.*"]


def confirm(changes: AppliedChanges, events: Events, report: RunReport) -> None:
    """Add each new name to the report's public names, or to its problems if it is missing.

    `events` are those of the command that built `root_init_gen`.
    """
    exports = api.added_exports(changes.base, changes.tree, changes.sources)
    if not exports:
        return
    generated = _locate(events)
    if not generated:
        report.problems.append("the generated API was not found, so no public name was confirmed")
        return

    for export in exports:
        *namespace, name = export.name.split(".")
        if export.api_version != generated.version:
            namespace = ["compat", f"v{export.api_version}", *namespace]
        module = generated.module_of(namespace)
        public_name = ".".join(["tf", *namespace, name])
        if _imports(module, name):
            report.public_names.append(public_name)
        else:
            report.problems.append(f"{public_name} is not in the generated API ({module})")


def _imports(module: Path, name: str) -> bool:
    """Return whether a generated module has `import NAME` or `import other as NAME`."""
    if not module.is_file():
        return False
    binding = re.compile(rf"\b(import|as) {name}\b(?! as)")
    return bool(binding.search(module.read_text(encoding="utf-8")))


def _locate(events: Events) -> _GeneratedApi | None:
    """Find the generated `tensorflow/__init__.py`, and the version of the API that it holds.

    The output folder can still have the other version from an earlier build, but the root module
    is a copy of only one of them.
    """
    for root_module in events.outputs(places.ROOT_INIT_GEN):
        for version in _API_VERSIONS:
            original = root_module.parent / f"_api/v{version}/v{version}.py"
            if original.is_file() and _copied_lines(original) == _copied_lines(root_module):
                return _GeneratedApi(root_module=root_module, version=version)
    return None


def _copied_lines(module: Path) -> list[bytes]:
    """Read a module without its relative imports, which 2.0 to 2.14 rewrite as they copy it."""
    lines = module.read_bytes().splitlines()
    return [line for line in lines if b"from ." not in line]
