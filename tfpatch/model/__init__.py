"""Tier 2, Model: what is there. A tree, a patch set, an op and its files."""
