"""Whether an edit of the applied sets only wires a new part in, which selects no other test.

For a file, plan/run/only_wiring.py decides that from `planned_changes`. For a rule, it is here.
"""

import ast

from tfpatch.effects.bazel.applied_changes import AppliedChanges
from tfpatch.effects.checkout import requirements
from tfpatch.model.layout import naming
from tfpatch.model.layout.packages import DEP_ATTRIBUTES, FILE_ATTRIBUTES, Rule
from tfpatch.plan.run import on_tree
from tfpatch.plan.run.planned_changes import PlannedChanges


def planned_changes(changes: AppliedChanges) -> PlannedChanges:
    """Put the applied sets' changes into the terms of plan/run."""
    return on_tree.plan(
        base=changes.base,
        tree=changes.tree,
        paths=changes.files,
        named_tests=changes.named_tests,
        requirements=requirements.of_applied_sets(changes.checkout),
    )


def only_lists_more(old: Rule, new: Rule) -> bool:
    """Whether an edit of a rule does nothing but add deps or files, as wiring does."""
    if old.kind != new.kind:
        return False
    for attribute in {*old.call.attributes, *new.call.attributes}:
        if attribute == naming.OP_LIB_NAMES:
            continue  # each name in it is a rule of its own
        if attribute in (*DEP_ATTRIBUTES, *FILE_ATTRIBUTES):
            is_kept = set(old.labels(attribute)) <= set(new.labels(attribute))
        else:
            is_kept = _value(old, attribute) == _value(new, attribute)
        if not is_kept:
            return False
    return True


def _value(rule: Rule, attribute: str) -> str | None:
    """Return an attribute's expression in a form that ignores its layout and its comments."""
    expression = rule.call.attributes.get(attribute)
    if not expression:
        return None
    return ast.dump(expression)
