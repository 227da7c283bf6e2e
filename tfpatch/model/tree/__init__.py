"""Read-only views of a source tree. Paths are relative, with forward slashes."""
