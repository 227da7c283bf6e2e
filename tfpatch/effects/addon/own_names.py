"""An adopted set's Python and data in a wheel, under the names that their author gave them."""

import os
import posixpath
import re
import sys
from dataclasses import dataclass, field

from tfpatch.effects.addon.crashes import PACKAGED_SOURCES
from tfpatch.ground.system.errors import BadInput
from tfpatch.ground.system.files import File
from tfpatch.ground.text import python_spans
from tfpatch.model.layout import places
from tfpatch.model.layout.python_code import OP_LOADER
from tfpatch.model.ops import roles
from tfpatch.model.sets.adopted import sorting
from tfpatch.model.sets.model import Adopted
from tfpatch.plan.run.description import RunDescription

TAKEN_NAMES = (*sys.stdlib_module_names, "tensorflow", "keras", "numpy")


@dataclass(kw_only=True)
class Layout:
    """Where the adopted sets' files go. The paths of `File`s are relative to site-packages."""

    loader: str  # the package that holds the library
    shipped: dict[str, File] = field(default_factory=dict)
    # The tests are put among the installed files, so that they import those and not the originals.
    for_tests: dict[str, File] = field(default_factory=dict)
    places: dict[str, str] = field(default_factory=dict)  # of both, by path in the run
    data_files: list[str] = field(default_factory=list)  # by path in the run
    not_shipped: list[str] = field(default_factory=list)  # by path in the set
    # The folders that `import` finds only once the loader is imported, as inside/adopted.py has it.
    grafted: list[dict[str, str]] = field(default_factory=list)


def lay_out(description: RunDescription, *, name: str) -> Layout:
    """Place the adopted sets' files in a wheel. The loader gets `name`, unless they have that."""
    top_names: set[str] = set()
    for adopted in description.adopted.values():
        top_names.update(_top_names(adopted))
    clashes = sorted(top_names.intersection(TAKEN_NAMES))
    if clashes:
        raise BadInput(
            f"the wheel's {clashes[0]} would clash with the module of that name",
            hint="Rename it, or name it in the manifest's `exclude`.",
        )

    is_taken = name in top_names
    layout = Layout(loader=f"_{name}_ops" if is_taken else name)
    for adopted in description.adopted.values():
        _place_set(adopted, layout)
    return layout


def _is_inside_tensorflow(adopted: Adopted) -> bool:
    return adopted.import_as.startswith(f"{places.TOP}.")


def _top_names(adopted: Adopted) -> set[str]:
    """Name the modules and packages that a set puts into site-packages."""
    if _is_inside_tensorflow(adopted):
        return set()
    if adopted.import_as:
        return {adopted.import_as.partition(".")[0]}

    code = _python_of(adopted)
    names = set()
    for file in adopted.files:
        if not roles.is_python(file.source) or _is_for_tests(file.source, adopted):
            continue
        top, _, below = file.source.partition("/")
        name = top.removesuffix(roles.PYTHON_ENDING)
        # A folder of examples or of tools is no part of the API.
        is_imported = re.search(rb"(from|import) +%s\b" % re.escape(os.fsencode(name)), code)
        if name != "__init__" and (not below or below == "__init__.py" or is_imported):
            names.add(name)
    return names


def _python_of(adopted: Adopted) -> bytes:
    return b"\n".join(file.contents.data for file in adopted.files if roles.is_python(file.source))


def _is_for_tests(path: str, adopted: Adopted) -> bool:
    return path in adopted.tests or sorting.serves_only_tests(path)


def _place_set(adopted: Adopted, layout: Layout) -> None:
    folder = adopted.import_as.replace(".", "/")
    if _is_inside_tensorflow(adopted):
        # A wheel must not write into TensorFlow's own folder.
        in_loader = f"{PACKAGED_SOURCES}/{adopted.folder}"
        folder = f"{layout.loader}/{in_loader}"
        layout.grafted.append({"path": in_loader, "import_as": adopted.import_as})

    shipped = _shipped_paths(adopted)
    for entry in adopted.files:
        file = entry.contents
        place = posixpath.join(folder, entry.source)
        is_python = roles.is_python(entry.source)
        if is_python:
            file = File(_with_our_loader(file.data, loader=layout.loader), file.mode)
        elif roles.is_code(entry.source):
            continue

        if entry.source in shipped:
            layout.shipped[place] = file
            if not is_python:
                layout.data_files.append(entry.file)
        elif _is_for_tests(entry.source, adopted):
            layout.for_tests[place] = file
        else:
            layout.not_shipped.append(entry.source)
            continue
        layout.places[entry.file] = place


def _shipped_paths(adopted: Adopted) -> set[str]:
    """Choose a set's files to ship. Loose data goes into site-packages only if Python names it."""
    files = {}
    for entry in adopted.files:
        if not _is_for_tests(entry.source, adopted):
            files[entry.source] = entry.contents.data
    if adopted.import_as:
        return set(files)

    top_names = _top_names(adopted)
    shipped = set()
    for path in files:
        if path.partition("/")[0].removesuffix(roles.PYTHON_ENDING) in top_names:
            shipped.add(path)
    code = _python_of(adopted)
    for path in files:
        if not roles.is_code(path) and os.fsencode(posixpath.basename(path)) in code:
            shipped.add(path)
    return shipped


def _with_our_loader(source: bytes, *, loader: str) -> bytes:
    """Have a module load the package's library, whichever file it asks for. No line moves."""
    function = f'__import__("importlib").import_module("{loader}._adopted").load_shipped'
    spans = python_spans.uses_of(source, OP_LOADER)
    return python_spans.replaced(source, dict.fromkeys(spans, function))
