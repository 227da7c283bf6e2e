"""What a build or a test run found, whichever way it was run."""
