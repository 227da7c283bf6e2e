"""Sets and a tree to a plan. Nothing here writes."""
