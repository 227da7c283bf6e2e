"""A small tree shaped like TensorFlow's, in each of its layouts, for the tests and `tfpatch demo`.

The sample is original, and builds against a pip wheel. It is also a witness: it states TensorFlow's
paths and labels itself, and takes none from `model.layout`. A mistake there thus fails the tests,
where it would otherwise be copied into the tree that they run on.
"""
