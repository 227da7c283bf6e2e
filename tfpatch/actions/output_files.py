"""Files that a user asks to have written, such as reports and packages."""

from pathlib import Path

from tfpatch.ground.system.errors import BadInput


def make_way(path: Path | None) -> None:
    """Clear the place of a file that will be written, if one is asked for.

    Done before a run, this fails at once and not after hours, and leaves no stale result to be
    taken for the new one. A link stays, and is written through. A pipe or a device is left alone.
    """
    if path is None:
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.is_dir():
        raise BadInput(f"{path} is a folder, and a report needs a file's name")
    if not path.is_file():
        return

    if path.is_symlink():
        path.write_bytes(b"")
    else:
        path.unlink()
