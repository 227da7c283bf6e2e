"""Writing each of the sample's rules into the package that its layout has for it.

Old releases have a few large packages, which newer ones have split. So that one description serves
all layouts, it uses *short labels*: the folder below `tensorflow/` that is the package in the
newest layout, a colon, and the name. For example, `python/ops:manip_ops` becomes
`//tensorflow/python:manip_ops` where python/ops is not a package.
"""

import posixpath
from collections.abc import Sequence

from tfpatch.effects.sample.layouts import Layout
from tfpatch.ground.text.starlark import build_edits
from tfpatch.ground.text.starlark.buildifier import Value, call_text
from tfpatch.ground.text.starlark.labels import Label

_START_OF_A_PACKAGE = b'package(default_visibility = ["//tensorflow:internal"])\n'

# Each small package, and the large one that it was split from.
_SMALL_PACKAGES = {
    "core/ops": "core",
    "core/user_ops": "core",
    "python/user_ops": "python",
    "python/util": "python",
    "python/platform": "python",
    "python/framework": "python",
}


class RuleWriter:
    """Collects the BUILD files of one layout, in `files`."""

    def __init__(self, layout: Layout) -> None:
        self.files: dict[str, bytes] = {}
        self._owners: dict[str, str] = {}  # the package of each folder that is not one itself
        if not layout.has_python_ops_package:
            self._owners["python/ops"] = "python"
        if not layout.has_small_packages:
            self._owners.update(_SMALL_PACKAGES)

    def label(self, short_label: str) -> Label:
        """Return the label that a short one stands for. A full label is taken as it is."""
        if short_label.startswith("//"):
            return Label.parse(short_label)
        folder, name = short_label.split(":")
        package = self._owners.get(folder, folder)
        is_source_file = "." in name and not name.endswith(".so")
        if is_source_file:
            # A file stays in its folder, whichever package that belongs to.
            name = posixpath.relpath(f"{folder}/{name}", package)
        return Label(repository="", package=f"tensorflow/{package}".rstrip("/"), name=name)

    def add(
        self,
        kind: str,
        short_label: str,
        *,
        load_from: str = "",
        after_deps: str = "",
        **attributes: Value,
    ) -> None:
        """Append a rule to its package. A short label with no name gives a call with none.

        Deps are short labels, and `srcs` and `hdrs` are names in the rule's folder. The text
        `after_deps` follows the list of deps, as conditions do in TensorFlow.
        """
        label = self.label(short_label)
        folder = short_label.partition(":")[0]
        written: dict[str, Value] = {}
        if label.name:
            written["name"] = label.name
        for key, value in attributes.items():
            if isinstance(value, list) and key in ("srcs", "hdrs"):
                written[key] = self._file_names(value, folder=folder)
            elif isinstance(value, list) and key.endswith("deps"):
                written[key] = self.labels_written_in(label.package, value)
            else:
                written[key] = value

        text = call_text(kind, written)
        self.append(label.package, text.replace("],\n)\n", f"]{after_deps},\n)\n"))
        if load_from:
            self.load(label.package, file=load_from, symbol=kind)

    def append(self, package: str, text: str) -> None:
        """Append any text to a package's BUILD file, after a blank line."""
        path = f"{package}/BUILD"
        self.files[path] = self.files.get(path, _START_OF_A_PACKAGE) + f"\n{text}".encode()

    def load(self, package: str, *, file: str, symbol: str) -> None:
        """Have a package that has a rule already load a symbol."""
        path = f"{package}/BUILD"
        self.files[path] = build_edits.add_load(self.files[path], file, symbol, package)

    def labels_written_in(self, package: str, short_labels: Sequence[str]) -> list[str]:
        """Spell short labels as that package's BUILD file would."""
        return [self.label(short_label).written_in(package) for short_label in short_labels]

    def _file_names(self, names: Sequence[str], *, folder: str) -> list[str]:
        return [self.label(f"{folder}:{name}").name for name in names]
