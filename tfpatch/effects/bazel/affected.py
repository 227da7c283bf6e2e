"""TRANSITION: use applied_changes.AppliedChanges."""

from tfpatch.effects.bazel.applied_changes import AppliedChanges

Affected = AppliedChanges
