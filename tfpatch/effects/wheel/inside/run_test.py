"""run_test.py DESCRIPTION TEST [ARGUMENT]...: runs a test file, unmodified, with ops grafted on.

Where XML_OUTPUT_FILE is set, as Bazel does, it gets the report of the cases.
"""

from __future__ import annotations

import json
import os
import runpy
import sys

import case_report  # type: ignore[import-not-found,unused-ignore]
import graft


def run_file(arguments: list[str]) -> None:
    """Run a test file as `python FILE ARGUMENT...` would."""
    report = os.environ.get("XML_OUTPUT_FILE")
    if report:
        scratch = os.environ.get("TEST_TMPDIR") or os.path.dirname(os.path.abspath(report))
        case_report.start(report, scratch)
    sys.argv = arguments
    runpy.run_path(arguments[0], run_name="__main__")


if __name__ == "__main__":
    with open(sys.argv[1], encoding="utf-8") as stream:
        graft.graft(json.load(stream))
    run_file(sys.argv[2:])
