"""`--prebuilt`: the sets' own rules, built by Bazel against the pip wheel.

run.py is the entry point, and takes these steps. docs/bazel.md explains the method and its limits.

1. workspace.py writes a workspace that links to the tree, and support.py lets it load offline.
2. graph.py asks Bazel how TensorFlow's macros expand the rules, and audit.py looks for mistakes.
3. plan/run describes what the run holds, and reachability.py finds what of that each test gets.
4. choosing.py chooses the targets, and repository.py writes the rules that Bazel then builds.

preparation.py goes through them, and remembers what steps 2 to 4 decide until something changes.
"""
