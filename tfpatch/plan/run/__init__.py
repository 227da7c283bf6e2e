"""What a run against the pip wheel builds, loads, tests and leaves out."""
