"""Finds mistakes in ops and their wiring, by reading source. Nothing here writes, or needs Bazel.

A check is a function that takes a Subject and yields Findings. `run.py` and `sets.py` are the entry
points, `checker.py` runs checks, and `op_checks.py` lists those about ops, with the wiring rules.
`porting/` compares new code with what this release has.
"""
