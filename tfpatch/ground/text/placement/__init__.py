"""Finding where a change belongs in another version of its file.

Kernels, tests and BUILD rules come in families of near-identical twins, so a hunk's context often
matches in the wrong place. Every change therefore has a scope (`scopes`, `outlines`): the function,
class, rule or block that it is made in. It lands in that scope, or is shown to be there already, or
is refused.

- With the old file at hand, `carry` merges three ways, by the pairing of scopes and lines that
  `counterparts` finds. `build_merge` does the same for a BUILD file, rule by rule.
- Without it, `matching` goes by the hunk's context, checked against the function that its header
  names (`headings`). `upstream` judges whether the file has the hunk's result already.

A patch that fits its own file needs none of this, so callers import it late.
"""
