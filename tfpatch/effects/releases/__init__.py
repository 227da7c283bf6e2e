"""Pinned releases: getting one, and running sets against many."""
