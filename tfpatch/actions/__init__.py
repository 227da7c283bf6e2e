"""Tier 5, Use: one function for each use case, with keyword options and a typed result.

`Workspace`, the public API, and the verbs in cli/ both call these functions. Nothing here prints:
news goes to the caller's `Reporter`.
"""
