"""Lifts the Python of some ops: their wrappers, their gradients and their test cases."""
