"""Choosing targets, running Bazel and reading its results. Nothing here changes the user's sources."""
