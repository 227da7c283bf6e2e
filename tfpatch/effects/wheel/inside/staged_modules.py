"""Makes `import` take modules from a stage, in place of the wheel's or where the wheel has none.

This must not import TensorFlow: to replace a module, it has to be in place before that happens.
"""

from __future__ import annotations

import importlib.abc
import importlib.machinery
import importlib.util
import sys
from types import CodeType, ModuleType
from typing import Any


def install(modules: list[dict[str, Any]], generated: list[str]) -> None:
    """Serve these modules from now on. One that is imported already stays as it is.

    Each has a `name`, a `path` in the tree, the `file` that holds it, and `is_measured`, which asks
    for its lines to be marked. `generated` names the modules of new ops. Where the wheel lacks one,
    it starts empty, so that a module can import it before graft.py has filled it.
    """
    for module in modules:
        name = module["name"]
        if name not in _FINDER.loaders:
            _FINDER.loaders[name] = _Loader(module)
    _FINDER.generated.update(generated)
    if _FINDER not in sys.meta_path:
        sys.meta_path.insert(0, _FINDER)


class _Loader(importlib.machinery.SourceFileLoader):
    """Compiles its file at once, so that a syntax error shows even if nothing imports it."""

    def __init__(self, module: dict[str, Any]) -> None:
        super().__init__(module["name"], module["file"])
        with open(self.path, "rb") as stream:
            source = stream.read()
        self._code: CodeType
        if module["is_measured"]:
            # Late, since a hotfix ships this file without that one.
            import line_marks  # type: ignore[import-not-found,unused-ignore]

            self._code = line_marks.compile_marked(source, self.path, module["path"])
        else:
            self._code = compile(source, self.path, "exec", dont_inherit=True)

    def exec_module(self, module: ModuleType) -> None:
        exec(self._code, vars(module))


class _Finder(importlib.abc.MetaPathFinder):
    def __init__(self) -> None:
        self.loaders: dict[str, _Loader] = {}
        self.generated: set[str] = set()

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        # 1.15 to 2.1 import some of their modules under a package of another name.
        usual_name = name.replace("tensorflow_core.", "tensorflow.")
        loader = self.loaders.get(usual_name)
        is_above_one = any(staged.startswith(usual_name + ".") for staged in self.loaders)
        if not loader and not is_above_one and usual_name not in self.generated:
            return None

        stock = importlib.machinery.PathFinder.find_spec(name, path)
        if not loader:
            if stock:
                return None
            return importlib.machinery.ModuleSpec(name, None, is_package=True)

        # A package's other modules stay the wheel's.
        folders = stock.submodule_search_locations if stock else None
        if folders is None and loader.path.endswith("/__init__.py"):
            folders = []
        return importlib.util.spec_from_file_location(
            name, loader.path, loader=loader, submodule_search_locations=folders
        )


_FINDER = _Finder()
