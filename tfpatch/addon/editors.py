"""compile_commands.json, with which editors understand a set's sources."""

import json
from collections.abc import Sequence

from tfpatch.addon import model
from tfpatch.addon.toolchain import Toolchain
from tfpatch.sets import sources
from tfpatch.sets.model import PatchSet
from tfpatch.wheel.probe import Wheel


def compile_commands(sets: Sequence[PatchSet], wheel: Wheel, toolchain: Toolchain) -> str:
    addon = model.assemble(sets, wheel)
    folders = {found.name: sources.folder_of(found.source) for found in sets}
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
