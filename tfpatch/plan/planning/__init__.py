"""Works out what sets would do to a tree. Nothing here writes."""
