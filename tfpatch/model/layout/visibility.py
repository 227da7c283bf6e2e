"""Which packages may depend on a rule.

Where a function or another file supplies the visibility, the rule counts as visible unless it is
plainly private. So a doubt never leads to a finding, or to an edit of upstream's rule.
"""

from collections.abc import Callable

from tfpatch.ground.text import syntax
from tfpatch.ground.text.starlark.build_file import Call
from tfpatch.ground.text.starlark.labels import Label
from tfpatch.model.layout.rules import Rule

PUBLIC = Label.parse("//visibility:public")
PRIVATE = Label.parse("//visibility:private")

FindRule = Callable[[Label], Rule | None]


def of_rule(rule: Rule) -> list[Label]:
    """Return a rule's visibility: its own, its macro's, or its package's default."""
    if "visibility" in rule.call.attributes:
        return rule.labels("visibility")
    if rule.call.name is None:  # tf_gen_op_libs makes its libraries public
        return [PUBLIC]
    labels = []
    for call in _defaults_for(rule):
        for written in rule.build.strings(call, "default_visibility"):
            labels.append(rule.label.sibling(written))
    return labels


def _defaults_for(rule: Rule) -> list[Call]:
    """Return the `package()` calls whose default visibility a rule takes when it states none."""
    if rule.is_generated_wrapper:  # its macro passes a visibility of its own
        return []
    return [call for call in rule.build.unnamed_calls if call.kind == "package"]


def is_visible(rule: Rule, package: str, find_rule: FindRule) -> bool:
    """Whether a package of the main repository may depend on a rule."""
    if not rule.label.repository and rule.label.package == package:
        return True

    written = rule.call.attributes.get("visibility")
    deciding = [written]
    if written is None:
        deciding = [call.attributes.get("default_visibility") for call in _defaults_for(rule)]
    if rule.label.repository or any(map(rule.build.is_computed, deciding)):
        return written is None or str(PRIVATE) not in syntax.strings_in(written)

    return any(_admits(label, package, find_rule, seen=()) for label in of_rule(rule))


def _admits(label: Label, package: str, find_rule: FindRule, seen: tuple[Label, ...]) -> bool:
    """Whether one entry of a visibility admits a package. `seen` guards against a cycle."""
    if label.package == PUBLIC.package:
        return label.name == PUBLIC.name
    if label.name == "__pkg__":
        return package == label.package
    if label.name == "__subpackages__":
        return _is_under(package, label.package)
    if label in seen:
        return False

    group = find_rule(label)
    if not group:
        return False
    for attribute in ("packages", "includes"):
        if group.build.is_computed(group.call.attributes.get(attribute)):
            return True
    for specification in group.build.strings(group.call, "packages"):
        if _covers(specification, package):
            return True
    included = group.labels("includes")
    return any(_admits(other, package, find_rule, seen=(*seen, label)) for other in included)


def _covers(specification: str, package: str) -> bool:
    """Whether an item of a package group, such as `//tensorflow/...`, covers a package."""
    if specification in ("public", f"//{package}"):
        return True
    if not specification.endswith("/..."):
        return False
    top = specification[len("//") : -len("/...")]
    return _is_under(package, top)


def _is_under(package: str, top: str) -> bool:
    return not top or f"{package}/".startswith(f"{top}/")
