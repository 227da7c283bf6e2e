"""Findings about ops and their wiring in a tree view. Nothing here writes, or needs Bazel."""
