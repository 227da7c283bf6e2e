"""compile_commands.json, with which editors understand a set's sources."""

import json
from collections.abc import Sequence

from tfpatch.effects.addon import model
from tfpatch.effects.addon.toolchain import Toolchain
from tfpatch.effects.wheel.probe import Wheel
from tfpatch.model.sets import locations
from tfpatch.model.sets.model import PatchSet


def compile_commands(sets: Sequence[PatchSet], wheel: Wheel, toolchain: Toolchain) -> str:
    addon = model.assemble(sets, wheel)
    folders = {found.name: locations.folder_of(found.source) for found in sets}
    includes = [f"-I{folder / 'files'}" for folder in folders.values()]
    arguments = [*toolchain.command, *includes, *toolchain.flags(wheel, optimised=False), "-c"]
    own = (addon.files[path] for path in addon.compiled)
    entries = [
        {
            "directory": str(folders[source.set_name]),
            "file": source.own_path,
            "arguments": [*arguments, source.own_path],
        }
        for source in own
        if source.own_path
    ]
    return json.dumps(entries, indent=2) + "\n"
