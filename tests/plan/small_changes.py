"""Small trees in memory, for the tests of how a change's tests are found."""

from tfpatch.ground.system.files import File
from tfpatch.model.tree.view import EmptyTree, Overlay
from tfpatch.plan.run import on_tree
from tfpatch.plan.run.planned_changes import PlannedChanges
from tfpatch.plan.swap.choices import ChosenTest


def tree_of(texts: dict[str, str]) -> Overlay:
    return Overlay(EmptyTree(), {path: File(text.encode()) for path, text in texts.items()})


def edited(texts: dict[str, str], path: str, old: str, new: str) -> PlannedChanges:
    """Plan the change that replaces one passage of one file."""
    assert texts[path].count(old) == 1
    after = texts | {path: texts[path].replace(old, new)}
    return on_tree.plan(base=tree_of(texts), tree=tree_of(after), paths=[path])


def spelt(tests: list[ChosenTest]) -> dict[str, set[str] | None]:
    """Give each test's cases as `Group.name`, by its path."""
    cases_by_path: dict[str, set[str] | None] = {}
    for test in tests:
        cases_by_path[test.path] = None
        if test.cases is not None:
            cases_by_path[test.path] = {f"{case.group}.{case.name}" for case in test.cases}
    return cases_by_path
