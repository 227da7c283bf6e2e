"""Recognising conflict markers in a file, whether git or tfpatch wrote them."""

import re

START = re.compile(rb"^<{7} ", re.MULTILINE)
# A marker with a label, which is seldom anything else.
LABELLED = re.compile(rb"^(?:<{7}|\|{7}|>{7}) ", re.MULTILINE)
_SEPARATOR = re.compile(rb"^={7}\r?$", re.MULTILINE)
# One conflict, up to its last marker.
REGION = re.compile(START.pattern + rb".*?^>{7} ", re.MULTILINE | re.DOTALL)


def count(data: bytes) -> int:
    """Count the lines that look like markers.

    A heading's underline may look like `=======`, so compare the count with that of an original.
    """
    return len(LABELLED.findall(data)) + len(_SEPARATOR.findall(data))
