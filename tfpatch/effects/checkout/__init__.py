"""The only writer of a user's tree. A change is all or nothing, and keeps the user's own edits.

Between two commands, git and the user change the tree freely: they pull, stash, reset, commit and
edit. So the saved state is never taken at its word. Every command goes through these steps.

1. `access.opened` locks the tree, settles an interrupted command (`journal`), and loads the saved
   state (`state_file`). That has each set's changes as they were made, perhaps on an older HEAD.
2. `survey.refresh` makes the state follow git. For each file that a set has changed,
   - `base_finder` works out its base: what the file would be today without any set;
   - `judging` carries the sets' changes over to that base, and looks for each edit on disk
     (`presence`, `traces`).
   From here on, the sets look as if they had been applied to this very HEAD. Whatever else differs
   on disk is the user's edit, so upstream's lines never pass for the user's or for a set's.
3. `transition` plans the wanted sets on the bases (`baselines`), and merges the user's edits onto
   the result (`merging`). Where that cannot be trusted, it refuses (`refusals`).
4. `journal` writes the files and the new state in one transaction.

A *change* is one file before and after a set. An *edit* is one part of a change, such as one run of
changed lines. docs/state.md describes the behaviour and the stored formats.
"""
