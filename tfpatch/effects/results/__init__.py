"""What a build or a test run found, whether Bazel or `try` carried it out.

`report` holds the types, `junit` reads and writes them as XML, and `logs` picks the lines of a
log that are worth showing.
"""
