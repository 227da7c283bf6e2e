"""The machine: errors, files, git, the cache, locks and progress."""
