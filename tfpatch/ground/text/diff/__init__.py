"""Reading, making and applying line diffs."""
