"""compile_commands.json, with which editors understand a set's sources."""

import json
from collections.abc import Sequence
from pathlib import Path

from tfpatch.effects.addon import trial
from tfpatch.effects.addon.toolchain import Toolchain
from tfpatch.effects.wheel.probe import Wheel
from tfpatch.model.sets import locations
from tfpatch.model.sets.model import Adopted, PatchSet


def compile_commands(*, sets: Sequence[PatchSet], wheel: Wheel, toolchain: Toolchain) -> str:
    """Write the command for each source that `try` compiles, as it lies in the user's set."""
    set_folders = {}
    arguments = list(toolchain.command)
    for patch_set in sets:
        folder = locations.folder_of(patch_set.source)
        set_folders[patch_set.name] = folder
        # An editor must find the user's own headers, and not the staged copies.
        arguments.append(f"-I{folder / 'files'}")
        if patch_set.adopted:
            arguments += [f"-I{root}" for root in _include_roots(folder, patch_set.adopted)]
    arguments += toolchain.flags(wheel, optimised=False)

    description = trial.describe_run(sets, wheel)
    entries = []
    for path in description.sources:
        file = description.files[path]
        if not file.own_path:
            continue  # it lies within a patch, so there is no file to open
        entry = {
            "directory": str(set_folders[file.set_name]),
            "file": file.own_path,
            "arguments": [*arguments, *description.flags.for_source(path), "-c", file.own_path],
        }
        entries.append(entry)
    return json.dumps(entries, indent=2) + "\n"


def _include_roots(folder: Path, adopted: Adopted) -> list[Path]:
    """List the folders from which an adopted set's includes start."""
    if not adopted.import_as:
        return [folder]
    return [folder, *folder.parents[adopted.import_as.count(".") :][:1]]
