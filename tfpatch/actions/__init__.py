"""Tier 5, Use: one function for each use case. cli/ parses, calls these and prints."""
