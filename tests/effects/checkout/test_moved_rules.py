"""A set's rule is found by its name, wherever the user has moved it in its BUILD file."""

import pytest
from git_moves import (
    set_status,
)

from scenario import add_dep

RULES = "tensorflow/rules/BUILD"


def rule_text(name, *deps):
    listed = "".join(f'        "{dep}",\n' for dep in deps)
    return f'cc_library(\n    name = "{name}",\n    deps = [\n{listed}    ],\n)\n'


def joined(texts, order):
    """Return a BUILD file with the named rules, in this order."""
    return "\n".join(texts[name] for name in order.split())


@pytest.fixture
def rules(project):
    """Apply a set that adds two rules, and a dep to the second of six.

    Gives each rule's text by its name. "b+" is the rule b with the set's dep.
    """
    texts = {name: rule_text(name, f":{name}_dep", ":z") for name in "abcdef"}
    project.commit({RULES: "\n".join(texts.values())})
    body = add_dep(":ours", rule="b", file=RULES)
    for name in ("ours", "ours_too"):
        texts[name] = rule_text(name, ":z")
        body += f"[[edit]]\nfile = '{RULES}'\nnew_rule = '''{texts[name]}'''\n"
    project.run("apply", "--no-check", project.write_set("s", body))
    texts["b+"] = rule_text("b", ":b_dep", ":ours", ":z")
    assert project.read(RULES) == joined(texts, "a b+ c d e f ours ours_too")
    return texts


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("moved", "left"),
    [
        ("a ours b+ c d e f ours_too", "a b c d e f"),
        ("ours_too ours a b+ c d e f", "a b c d e f"),
        ("a b+ c d e ours ours_too f", "a b c d e f"),
        ("a c d e f ours b+ ours_too", "a c d e f b"),
    ],
)
def test_revert_finds_rules_that_were_moved(project, rules, moved, left, ending):
    project.write(RULES, joined(rules, moved).replace("\n", ending))
    assert set_status(project)["state"] == "modified"
    project.run("apply", "--no-check", project.root.parent / "sets/s")
    project.run("revert")
    assert project.read(RULES) == joined(rules, left).replace("\n", ending)


@pytest.mark.parametrize(
    "edited",
    [
        {"ours": rule_text("ours", ":mine", ":z")},
        {"b+": rule_text("b", ":b_dep", ":z"), "e": rule_text("e", ":e_dep", ":ours", ":z")},
    ],
)
def test_revert_refuses_a_moved_rule_that_was_edited_and_a_moved_dep(project, rules, edited):
    project.write(RULES, joined(rules | edited, "ours a b+ c d e f ours_too"))
    moved = project.snapshot()
    project.run("revert", status=1)
    assert project.snapshot() == moved
