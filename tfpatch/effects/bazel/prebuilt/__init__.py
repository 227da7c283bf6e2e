"""The sets' own rules, built against the pip wheel. docs/bazel.md explains the method and its limits."""
