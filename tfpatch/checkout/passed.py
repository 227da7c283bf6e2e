"""A record that the check passed, which holds until a file or folder that it read changes."""

import contextlib
import json
import os
from collections.abc import Iterable

from tfpatch import __version__
from tfpatch.checkout import state
from tfpatch.checkout.state import Checkout


def _stamps(checkout: Checkout, paths: Iterable[str]) -> dict[str, object]:
    stamps: dict[str, object] = {}
    for path in paths:
        try:
            found = os.lstat(os.path.join(checkout.root, path))
            stamps[path] = [found.st_mtime_ns, found.st_ctime_ns, found.st_size]
        except OSError:
            stamps[path] = None
    return stamps


def record(checkout: Checkout) -> None:
    paths = [str(checkout.state_folder / state.STATE), *filter(None, checkout.disk.consulted)]
    with contextlib.suppress(OSError):  # it only saves time
        (checkout.state_folder / state.PASSED).write_text(json.dumps([__version__, _stamps(checkout, paths)]))


def holds(checkout: Checkout) -> bool:
    try:
        version, stamps = json.loads((checkout.state_folder / state.PASSED).read_bytes())
        return bool(version == __version__ and stamps and stamps == _stamps(checkout, stamps))
    except (OSError, ValueError, TypeError):
        return False
