r"""What a run against the pip wheel builds, loads, tests and leaves out. Nothing here writes.

    without_tree.plan  \                                       /  effects/addon: a compiler
                        PlannedChanges -> describe -> RunDescription
    on_tree.plan       /                                       \  effects/bazel/prebuilt: Bazel

`PlannedChanges` says what the sets do, and `describe` decides what becomes of that with one wheel.
The two builders carry the description out. Bazel adds reachability: it knows which of the described
code each test would get in a full build, whereas the compiler gives every test all of it.

The wheel has TensorFlow's existing code as it was. impact.py judges each change to that code, and
dependence.py finds the tests that could notice one. Those are "not run", and never passed.
"""
