"""What the search for a change's tests is made of: the parts of a file, and what each one serves.

All of it goes by names, with no types. A wrong answer costs time, or leaves a line uncovered. It
cannot make a change pass, since the proof is coverage.
"""
