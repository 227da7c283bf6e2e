"""The flags with which a run compiles and links the sets' new C++."""

import contextlib
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from tfpatch.ground.system.errors import Misfit
from tfpatch.model.layout.packages import Packages, Rule
from tfpatch.model.ops import roles
from tfpatch.model.sets.model import PatchSet
from tfpatch.model.tree.view import Tree


@dataclass(frozen=True, kw_only=True)
class Flags:
    """What the sets ask for, beyond the flags that any file gets."""

    copts: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # by the source's path
    linkopts: tuple[str, ...] = ()

    def for_source(self, path: str) -> list[str]:
        """Return the flags that compile one file."""
        return list(self.copts.get(path, ()))


def of_manifests(sets: Sequence[PatchSet], set_of_file: Mapping[str, str]) -> Flags:
    """Return the flags that the manifests state. A file gets those of its own set."""
    sets_by_name = {patch_set.name: patch_set for patch_set in sets}
    copts = {}
    for path, name in set_of_file.items():
        if roles.is_gpu_code(path) or roles.language(path) is roles.Language.CUDA:
            copts[path] = sets_by_name[name].gpu_copts
        else:
            copts[path] = sets_by_name[name].copts

    linkopts: list[str] = []
    for patch_set in sets:
        linkopts += patch_set.linkopts
    return Flags(copts=copts, linkopts=tuple(linkopts))


def of_rules(sources: Sequence[str], *, base: Tree, tree: Tree) -> Flags:
    """Return the flags that the rules of these new sources have in `tree`, and lack in `base`."""
    if not sources:
        return Flags()
    packages = Packages(tree)
    old_packages = Packages(base)
    copts = {}
    linkopts_of_rule = {}
    for path in sources:
        # A BUILD file or a flag that does not parse is for `check` and for Bazel to report.
        with contextlib.suppress(Misfit, ValueError):
            rule = packages.compiler_of(path)
            if rule:
                old_rule = old_packages.rule(rule.label)
                copts[path] = _gained(rule, old_rule, "copts")
                linkopts_of_rule[rule.label] = _gained(rule, old_rule, "linkopts")
    return Flags(copts=copts, linkopts=sum(linkopts_of_rule.values(), start=()))


def _gained(rule: Rule, old_rule: Rule | None, attribute: str) -> tuple[str, ...]:
    """Return a rule's new flags as the compiler gets them, but for those that only Bazel knows."""
    old_items = _written(old_rule, attribute) if old_rule else []
    flags: list[str] = []
    for item in _written(rule, attribute):
        has_make_variable = "$" in item.replace("$$", "")
        if item not in old_items and not has_make_variable:
            flags += shlex.split(item.replace("$$", "$"))
    return tuple(flags)


def _written(rule: Rule, attribute: str) -> list[str]:
    return list(rule.build.certain_strings(rule.call.attributes.get(attribute)))
