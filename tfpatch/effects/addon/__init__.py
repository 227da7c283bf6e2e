"""`try` and `package`: a set's ops as an add-on to the pip wheel, with no checkout and no Bazel.

plan/run decides what a run holds. This package builds that with a plain compiler (library.py),
loads it into a process that has TensorFlow (worker.py), and runs its tests (testing.py). The entry
points are `trial.run`, `package.make` and `editors.compile_commands`.
"""
