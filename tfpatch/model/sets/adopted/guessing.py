"""Working out the manifest for a folder of out-of-tree source."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from tfpatch.ground.system.errors import BadInput
from tfpatch.ground.system.files import File
from tfpatch.model.layout import cpp, places
from tfpatch.model.ops import roles
from tfpatch.model.sets import bare
from tfpatch.model.sets.adopted import includes, reading, sorting
from tfpatch.model.sets.folder import MANIFEST, read_folder

_MAIN = re.compile(rb"^int\s+main\s*\(", re.MULTILINE)
_IMPORTED_MODULE = re.compile(rb"^\s*(?:from|import) +(\w[\w.]*)", re.MULTILINE)
_PACKAGE_MARK = "__init__.py"


@dataclass(frozen=True, kw_only=True)
class Choices:
    """The values of an adopted set's manifest. None leaves one to be worked out."""

    name: str | None = None
    import_as: str | None = None
    exclude: tuple[str, ...] = ()
    tests: tuple[str, ...] = ()
    requirements: tuple[str, ...] = ()
    test_requirements: tuple[str, ...] = ()


def read_source(folder: Path) -> dict[str, File]:
    """Read a folder that has no manifest yet. It must hold an op, and be no tree."""
    if not folder.is_dir():
        raise BadInput(f"{folder} is not a folder")
    if (folder / places.TENSORFLOW_BZL).exists():
        raise BadInput(f"{folder} is a TensorFlow tree, not the folder of an op")
    if (folder / "files" / places.TOP).is_dir():
        raise BadInput(f"{folder} is not a set: it has files/, but no {MANIFEST}")

    contents = read_folder(folder)
    for path, file in contents.items():
        if roles.is_compiled(path) and cpp.op_definitions(file.data):
            return contents
    raise BadInput(f"{folder} is not a set: it has no {MANIFEST}, and no C++ with a REGISTER_OP")


def completed(choices: Choices, contents: Mapping[str, File], *, folder: Path) -> Choices:
    """Fill in what the user left open, and exclude the programs that have their own `main`."""
    folder_name = folder.resolve().name
    used = sorting.used_files(contents, exclude=choices.exclude)
    import_as = choices.import_as
    if import_as is None:
        import_as = _import_name(used, folder_name=folder_name)
    name = choices.name
    if name is None:
        name = re.sub(r"[^A-Za-z0-9]+", "_", folder_name).strip("_") or "ops"

    patterns = [re.sub(r"[*?[]", r"[\g<0>]", path) for path in programs(used)]
    return replace(choices, name=name, import_as=import_as, exclude=(*choices.exclude, *patterns))


def programs(files: Mapping[str, File]) -> list[str]:
    """List the programs, which must not be linked into the ops' library or taken for tests."""
    paths = []
    for path, file in files.items():
        is_source = roles.is_compiled(path) and not roles.is_header(path)
        has_main = is_source and not roles.is_program(path) and _MAIN.search(file.data)
        is_own_program = has_main and not cpp.may_register(file.data)
        if is_own_program or sorting.only_starts_pytest(path, file.data):
            paths.append(path)
    return paths


def _import_name(files: Mapping[str, File], *, folder_name: str) -> str:
    """Find the name by which the folder's own code knows the folder, if it has one."""
    names: Counter[str] = Counter()
    for path, file in files.items():
        if roles.is_python(path):
            modules = _IMPORTED_MODULE.findall(file.data)
            mentions = [module.decode().split(".") for module in modules]
        elif roles.is_code(path):
            included = [include[3] for include in includes.INCLUDE.finditer(file.data)]
            mentions = [name.decode(errors="replace").split("/")[:-1] for name in included]
        else:
            continue
        for parts in mentions:
            if folder_name in parts and _means_the_folder(parts, folder_name, files):
                names[".".join(parts[: parts.index(folder_name) + 1])] += 1

    if _PACKAGE_MARK in files:
        names.setdefault(folder_name, 0)
    for name, _ in names.most_common():
        if reading.is_module_name(name):
            return name
    return ""


def _means_the_folder(parts: list[str], folder_name: str, files: Mapping[str, File]) -> bool:
    """Whether a path that has the folder's name means it, and not a namesake in it or elsewhere."""
    if parts[0] == places.TOP and parts[1:2] in (["core"], ["python"]):
        return False
    if parts[0] != folder_name:
        return True
    namesakes = (f"{folder_name}.py", f"{folder_name}/")
    return not any(path.startswith(namesakes) for path in files)


def manifest_file(choices: Choices) -> File:
    """Write the manifest, with only the keys that have a value."""
    assert choices.name is not None, "the choices have been completed"
    top = {"test_requirements": choices.test_requirements}
    adopted: bare.Options = {
        "import_as": choices.import_as,
        "exclude": choices.exclude,
        "tests": choices.tests,
        "requirements": choices.requirements,
    }
    text = bare.manifest_text(choices.name, bare.FIRST_VERSION, top=top, patches=[])
    text += f"\n[adopted]\n{bare.table_text(adopted)}"
    return File(text.encode(errors="replace"))


def read_as_set(folder: Path) -> dict[str, File]:
    """Read a folder with no manifest, and add the one that `adopt` would write."""
    contents = read_source(folder)
    choices = completed(Choices(), contents, folder=folder)
    return {**contents, MANIFEST: manifest_file(choices)}
