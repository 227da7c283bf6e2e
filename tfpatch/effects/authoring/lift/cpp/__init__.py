"""Lifts the C++ of some ops: whole files that are theirs alone, and pieces of the others."""
