"""Deciding how a change to existing code is tested against the wheel. Nothing here writes.

A *swap* puts the changed files in place of the wheel's own, in the test process only. This package
says what can be swapped, which tests speak for it, and what their coverage proves. effects/swap
carries that out.
"""
