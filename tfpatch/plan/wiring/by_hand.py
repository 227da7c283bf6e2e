"""The files that a set wires itself, with an `[[edit]]`."""

import posixpath
import re

from tfpatch.plan.draft import Draft


def is_wired_by_hand(draft: Draft, path: str) -> bool:
    """Whether an edit of the set names a file. Edits follow wiring, so no rule shows that yet."""
    name = re.compile(rf"(?<![\w.-]){re.escape(posixpath.basename(path))}(?![\w.-])")
    for edit in draft.patch_set.edits:
        texts = [edit.new_rule or "", edit.append or "", str(edit.add), str(edit.set)]
        if edit.replace:
            texts.append(edit.replace.new)
        if any(map(name.search, texts)):
            return True
    return False
