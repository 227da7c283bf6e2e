"""Lifting an op out of a tree: its own pieces are cut from the files that it shares."""
