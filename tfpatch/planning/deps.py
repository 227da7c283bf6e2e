"""A rule's deps, worked out from the `#include` and `import` lines that its files gain."""

import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence

from tfpatch.edits import python_edits
from tfpatch.edits.labels import Label
from tfpatch.layout import cpp, places
from tfpatch.layout.packages import Rule
from tfpatch.planning.draft import Draft
from tfpatch.planning.parts import Parts
from tfpatch.tree.view import contents

_GPU_HEADER = re.compile("gpu|cuda|rocm|stream_executor")
_SYSTEM_HEADERS = ("sys/", "linux/", "netinet/", "arpa/")


def wire_deps(draft: Draft, parts: Parts) -> None:
    roles = {
        "definition": [parts.definition],
        "kernels": parts.kernels,
        "wrapper": [parts.wrapper],
        "gradient": [parts.gradient],
    }
    for role, paths in roles.items():
        complete(draft, list(filter(None, paths)), parts.op.deps, role)


def extras(listed: Mapping[str, Sequence[str]], role: str, package: str) -> list[Label]:
    return [Label.parse(label, package) for label in listed.get(role, ())]


def complete(draft: Draft, paths: Sequence[str], listed: Mapping[str, Sequence[str]], role: str) -> None:
    """Give the rules that build these files the deps that they lack."""
    for path in paths:
        rule = places.compiler_of(draft.packages, path)
        needs = _needs(draft, path, rule.label.package)
        depend(draft, rule, [*needs, *extras(listed, role, rule.label.package)])


def labels_for(draft: Draft, paths: Iterable[str], package: str) -> set[Label]:
    needs = (need for path in paths for need in _needs(draft, path, package))
    return {need if isinstance(need, Label) else need.label for need in needs}


def depend(draft: Draft, rule: Rule, needs: Iterable[Rule | Label]) -> None:
    """Add deps to a rule, and let its package see them."""
    package = rule.label.package
    attribute = "additional_deps" if "additional_deps" in rule.call.attributes else "deps"
    implied = {rule.label, places.FRAMEWORK} if rule.call.name is None else {rule.label}
    for need in needs:
        label = need if isinstance(need, Label) else need.label
        if label in implied:
            continue
        draft.add_items(rule, attribute, [label])
        if isinstance(need, Rule) and not draft.packages.is_visible(need, package):
            # An attribute replaces the package's default, so those who could see the rule are listed too.
            current = [seen for seen in draft.packages.visibility(need) if seen.package != "visibility"]
            if Label("", "visibility", "private") in need.labels("visibility"):
                draft.remove_item(need, "visibility", "//visibility:private")
            draft.add_items(need, "visibility", [*current, Label("", package, "__pkg__")])


def _needs(draft: Draft, path: str, package: str) -> Iterator[Rule | Label]:
    old, new = contents(draft.base, path), draft.read(path)
    if path.endswith(".py"):
        known = python_edits.imported_names(old)
        for name in python_edits.imported_names(new):
            if name not in known and name.split(".")[0] not in sys.stdlib_module_names:
                yield from _choose(
                    draft, path, name, package, draft.owners.of_module(name), draft.owners.of_outside_module(name)
                )
        return
    had = {include.path for include in cpp.includes(old)}
    for include in cpp.includes(new):
        if include.path not in had:
            yield from _header_need(draft, path, include, package)


def _header_need(draft: Draft, path: str, include: cpp.Include, package: str) -> Iterator[Rule | Label]:
    header = draft.owners.header_path(include.path, path)
    # The kernel macro brings CUDA's libraries in, and only when it builds for a GPU.
    is_gpu_library = (include.for_gpu or ".cu." in path) and _GPU_HEADER.search(include.path)
    if is_gpu_library and not (header and header.startswith(places.KERNELS)):
        return
    if header is None:
        if "/" in include.path and not include.path.startswith(_SYSTEM_HEADERS):
            yield from _choose(draft, path, include.path, package, [], draft.owners.of_outside_header(include.path))
    elif header.endswith(".proto"):
        yield from _choose(draft, path, include.path, package, [], draft.owners.of_proto(header))
    else:
        own = draft.packages.compiler_of(path)
        if not (own and own.label in [rule.label for rule in draft.packages.owners(header)]):
            yield from _choose(draft, path, include.path, package, draft.owners.of_header(header), None)


def _choose(
    draft: Draft, path: str, name: str, package: str, rules: Sequence[Rule], outside: Label | None
) -> Iterator[Rule | Label]:
    """The first owner that the package may see, or else the best one."""
    visible = (rule for rule in rules if draft.packages.is_visible(rule, package))
    if found := next(visible, rules[0] if rules else outside):
        yield found
    else:
        draft.note(f"{path} uses {name}, and no rule for that was found; list its label under `deps` if it needs one")
