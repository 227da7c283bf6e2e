"""Finding where a change belongs in another version of its file."""
