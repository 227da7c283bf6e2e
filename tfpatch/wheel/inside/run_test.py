"""run_test.py DESCRIPTION TEST [ARGUMENT]...: runs a test file, unmodified, on a grafted TensorFlow."""

import json
import runpy
import sys

import graft

if __name__ == "__main__":
    with open(sys.argv[1], encoding="utf-8") as stream:
        graft.graft(json.load(stream))
    sys.argv = sys.argv[2:]
    runpy.run_path(sys.argv[0], run_name="__main__")
