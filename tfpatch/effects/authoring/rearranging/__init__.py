"""Changing which patches a set has, and their order: dropping, moving, folding and pruning.

Each function gives the changed set in memory, as a `Rearranged`. The caller writes it.
"""
