"""TRANSITION: use baselines."""

from tfpatch.effects.checkout import baselines

Ground = baselines.FileBaseline
of = baselines.of_files
leftovers = baselines.of_leftovers
as_tree = baselines.as_tree
base = baselines.tree_without_sets
