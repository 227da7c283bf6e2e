"""A `Record` of work that reads nothing but a checkout: its applied sets, and its `disk`.

The work need not list its inputs. They are all that the command has read through `disk`, also
before the work began, since the work may use what was made of that.
"""

import hashlib
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tfpatch.effects.checkout import state_file
from tfpatch.effects.checkout.state import Checkout
from tfpatch.effects.checkout.stored_json import Writer
from tfpatch.ground.system.records import Record


def result_of(
    work: Callable[[], Any],
    *,
    checkout: Checkout,
    path: Path,
    key: object = (),
    may_save: Callable[[], bool] = lambda: True,
) -> Any:
    """Return what `work` returns, which JSON must hold. It runs unless the record still holds.

    `path` is the record's file, and `key` has all else that the work depends on. `may_save` is
    asked after the work, whether the key was true throughout.
    """
    disk = checkout.disk
    state_digest = hashlib.sha256(state_file.encode(checkout, Writer())).hexdigest()
    # Python's own parser reads the tree's files, so its version decides what is a syntax error.
    record = Record(path, key=(key, state_digest, disk.converted_paths, sys.version))
    remembered = record.load()
    if remembered:
        return remembered.value

    inputs = record.begin()
    value = work()
    inputs.add(disk.paths_read)
    # `inputs` notices only what changed after `begin`, and `disk` may have read a file before.
    if disk.is_current() and may_save():
        record.save(value, inputs)
    return value
