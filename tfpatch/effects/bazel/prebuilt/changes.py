"""The sets' changes to existing code, which the wheel lacks, and the tests that depend on them."""

from tfpatch.effects.addon import changed_code
from tfpatch.effects.addon.changed_code import ChangedFile, Judge
from tfpatch.effects.bazel import wiring_edits
from tfpatch.effects.bazel.prebuilt import own
from tfpatch.effects.bazel.prebuilt.own import Own, Reach
from tfpatch.effects.wheel.probe import Wheel
from tfpatch.model.tree.view import contents


class MissingChanges:
    def __init__(self, parts: Own, wheel: Wheel) -> None:
        self._parts = parts
        affected = parts.affected
        new_files = [path for path in affected.sources if affected.is_new(path)]
        self._judge = Judge(new_ops=affected.new_ops, new_files=new_files, stock_ops=wheel.ops)
        self.changes: list[ChangedFile] = []
        self._build_changes: list[ChangedFile] = []
        for path in affected.files:
            if affected.is_new(path):
                continue
            old, new = contents(affected.base, path), contents(affected.tree, path)
            change = ChangedFile.between(path, old, new)
            if (
                old != new
                and self._judge.changes_behaviour(change)
                and not self._is_carried(change)
            ):
                self.changes.append(change)
            elif self._judge.changes_the_build(change):
                self._build_changes.append(change)

    def _is_carried(self, change: ChangedFile) -> bool:
        """Whether the run has all that the change does, since it only adds a new part."""
        base, tree, path = self._parts.affected.base, self._parts.affected.tree, change.path
        if wiring_edits.only_wires(self._parts.affected, path):
            return True
        if path in self._parts.python_files:
            _, changes_old_code = own.added_code(contents(base, path), contents(tree, path))
            return not changes_old_code
        is_compiled = any(path in library.files for library in self._parts.libraries.values())
        return is_compiled and not change.removed

    def why_not_run(self, test_path: str, reach: Reach) -> str | None:
        """Say which change the test depends on, if it depends on one."""
        affected = self._parts.affected
        test = contents(affected.tree, test_path)
        modules = [contents(affected.tree, path) for path in reach.modules if affected.is_new(path)]
        if reach.libraries or reach.modules:
            change = self._judge.needed_by_test(test, modules, self.changes)
        else:
            change = self._judge.needed_by_test_of_old_code([*self.changes, *self._build_changes])
        return changed_code.reason(change) if change else None
