"""Tier 3, Plan: what should change, and what is wrong. Nothing here writes.

`planning` works each set out in a `Draft`, and gives a `SetPlan`. `check` looks at a `Subject`, and
gives `Finding`s. Both use the rules in `wiring`, which say what makes an op part of TensorFlow.
"""
