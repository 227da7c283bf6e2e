"""The rules that make an op part of TensorFlow. Each is stated once, for planning and checking.

`rule.py` says what a rule is, `rules.py` lists them, and `engine.py` satisfies them for a set.
The other modules hold the rules, grouped by what they are about.
"""
