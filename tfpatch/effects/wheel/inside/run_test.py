"""Runs a test file, unmodified, with new ops grafted onto TensorFlow.

    python run_test.py DESCRIPTION TEST [ARGUMENT]...

DESCRIPTION is a JSON file, whose keys graft.py explains. If XML_OUTPUT_FILE is set, as it is
under Bazel, that file gets the report of the cases. The exit status is the test's own.
TFPATCH_PATH_END may name folders to add to the end of Python's path.
"""

from __future__ import annotations

import importlib
import json
import os
import runpy
import sys

import case_report  # type: ignore[import-not-found,unused-ignore]
import graft


def run_file(arguments: list[str], *, with_pytest: bool = False) -> None:
    """Run a test file as `python FILE ARGUMENT...` would, or else as `pytest` would."""
    report_path = os.environ.get("XML_OUTPUT_FILE")
    if report_path:
        beside_report = os.path.dirname(os.path.abspath(report_path))
        scratch = os.environ.get("TEST_TMPDIR") or beside_report
        case_report.start(report_path, scratch)
    sys.argv = arguments
    if with_pytest:
        sys.exit(importlib.import_module("pytest").main(arguments))
    runpy.run_path(arguments[0], run_name="__main__")


def main() -> None:
    description_path, *test_arguments = sys.argv[1:]
    with open(description_path, encoding="utf-8") as stream:
        description = json.load(stream)
    sys.path += filter(None, os.environ.get("TFPATCH_PATH_END", "").split(os.pathsep))
    graft.graft(description)
    run_file(test_arguments)


if __name__ == "__main__":
    main()
