"""What goes into a hotfix's wheel. wheel/inside/hotfix_init.py reads it."""

import hashlib
import json
import os
import re
from pathlib import Path
from typing import Any

from tfpatch.effects.addon import archive, loading
from tfpatch.effects.addon.bundling import Bundle
from tfpatch.effects.addon.package import LIBRARY, Package, packaged_path
from tfpatch.effects.addon.settings import BUNDLED_FOLDER
from tfpatch.effects.wheel.probe import INSIDE, Wheel
from tfpatch.ground.system.files import File
from tfpatch.model.layout import naming, places
from tfpatch.model.ops import roles
from tfpatch.model.sets.model import PatchSet
from tfpatch.plan.run.description import RunDescription
from tfpatch.plan.swap.hotfix_limits import Limits

# The scripts that a hotfix takes along. redirects.py is never among them.
_SCRIPTS = ("graft", "wrappers", "staged_modules", "redefined_ops")
_IMPORT_OF_SCRIPT = re.compile(rf"^import ({'|'.join(_SCRIPTS)})\b".encode(), re.MULTILINE)


def pack(
    name: str,
    *,
    main_set: PatchSet,
    description: RunDescription,
    limits: Limits,
    bundle: Bundle | None,
    wheel: Wheel,
) -> Package:
    """Put the library, if there is one, and the changed and the new Python into a wheel."""
    files = {"__init__.py": File((INSIDE / "hotfix_init.py").read_bytes())}
    for script in _SCRIPTS:
        # Elsewhere these run as a script's neighbours. Here they are modules of a package.
        code = (INSIDE / f"{script}.py").read_bytes()
        files[f"_{script}.py"] = File(_IMPORT_OF_SCRIPT.sub(rb"from . import _\1 as \1", code))

    swap = description.swap
    shipped_paths = [*_modules_of(description), *description.data_files]
    shipped_paths += [*swap.api_defs, *description.api_defs, *description.user_wrappers]
    for path in shipped_paths:
        file = description.files[path]
        files[packaged_path(path)] = File(file.data, file.mode)
    for path, code in description.changed_modules.items():
        files[_path_of_additions(path)] = File(code)

    if bundle:
        files[LIBRARY] = File(bundle.library)
        for library_name, data in bundle.bundled.items():
            files[f"{BUNDLED_FOLDER}/{library_name}"] = File(data)
    facts = _facts(description, limits=limits, bundle=bundle, wheel=wheel)
    files["hotfix.json"] = File(json.dumps(facts, indent=1).encode())

    wheel_file = archive.wheel_file(
        name=name,
        main_set=main_set,
        release=wheel.release,
        exact_version=wheel.version,
        files=files,
        needed_libraries=facts["needs"],
    )
    return Package(
        file_name=wheel_file.name,
        contents=wheel_file.contents,
        bundle=bundle or Bundle(library=b""),
        data_files=list(description.data_files),
    )


def _modules_of(description: RunDescription) -> list[str]:
    paths = {*description.swap.modules, *description.modules}
    return sorted(path for path in paths if not roles.is_test_code(path))


def _path_of_additions(module: str) -> str:
    return packaged_path(f"{module}.added")


def _facts(
    description: RunDescription, *, limits: Limits, bundle: Bundle | None, wheel: Wheel
) -> dict[str, Any]:
    """Write hotfix.json."""
    modules = []
    for path in _modules_of(description):
        name = naming.module_name(path)
        modules.append({"name": name, "file": packaged_path(path), "is_measured": False})

    library = LIBRARY if bundle else None
    graft = loading.graft_document(description, library=library, locate=packaged_path)
    graft["modules"] = {}  # they are among those above
    graft["public"] = [module["name"] for module in modules if module["name"] in graft["public"]]
    for path in description.changed_modules:
        graft["appended"].append((naming.module_name(path), _path_of_additions(path)))

    swap = description.swap
    return {
        "tensorflow": wheel.version,
        "owns": sorted({*swap.sources, *description.edited}),
        "stock_modules": _digests_of_stock(swap.modules, wheel),
        "modules": modules,
        "generated": list(description.generated_modules),
        "api_defs": [packaged_path(path) for path in swap.api_defs],
        "description": graft,
        "replaces_kernels": limits.replaces_kernels,
        "onednn": limits.bypassed_by_onednn,
        "needs": bundle.needs if bundle else [],
    }


def _digests_of_stock(paths: tuple[str, ...], wheel: Wheel) -> dict[str, str]:
    """Hash the wheel's own version of each module, by its path below site-packages."""
    package_folder = Path(wheel.includes[0]).parent
    digests = {}
    for path in filter(wheel.has_file, paths):
        file = package_folder / path.removeprefix(f"{places.TOP}/")
        below_site = os.path.relpath(file, package_folder.parent)
        digests[below_site] = hashlib.sha256(file.read_bytes()).hexdigest()
    return digests
