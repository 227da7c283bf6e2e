"""`capture`: saving the edits made in a checkout to sets. Start at `capture.prepare`."""
