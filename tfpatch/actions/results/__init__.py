"""The results of the public API. Once released, a name here is never changed or removed.

Each field is named as its JSON key is. The types hold plain values and one another, and nothing
of the lower tiers, which are thus free to change.
"""
