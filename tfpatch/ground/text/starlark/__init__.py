"""Reading and editing BUILD and .bzl files."""
