"""Reading, making and applying line diffs. Nothing here knows the language of a file.

To read a patch file, start at `patchfile`. `hunk_placer` finds where its hunks match, and `hunks`
applies them. To make a diff, `linediff` compares two texts and `gitdiff` writes the result.
"""
