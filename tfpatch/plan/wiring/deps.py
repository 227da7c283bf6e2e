"""A rule's deps, worked out from the `#include` and `import` lines that its files gain."""

import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence

from tfpatch.ground.system.errors import Misfit
from tfpatch.ground.text import python_edits
from tfpatch.ground.text.starlark.labels import Label
from tfpatch.model.layout import cpp, places
from tfpatch.model.layout.packages import Rule, within
from tfpatch.model.tree.view import contents
from tfpatch.plan.draft import Draft
from tfpatch.plan.wiring.parts import Parts

Candidates = Sequence[Rule | Label] | None  # best first; None where no dep is needed

_GPU_HEADER = re.compile("gpu|cuda|rocm|stream_executor")
_FROM_THE_MACRO = re.compile(
    r"^third_party/gpus/|stream_executor\.h|util/(gpu|cuda)_(kernel|launch|device|cuda)|^[^/]*$"
)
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


def complete(
    draft: Draft, paths: Sequence[str], listed: Mapping[str, Sequence[str]], role: str
) -> None:
    """Give the rules that build these files the deps that they lack."""
    for path in paths:
        complete_rule(draft, places.compiler_of(draft.packages, path), path, listed, role)


def complete_rule(
    draft: Draft, rule: Rule, path: str, listed: Mapping[str, Sequence[str]], role: str
) -> None:
    needs = list(_needs(draft, path, rule.label.package))
    if places.TENSORFLOW_PY in needs and not rule.is_test:
        raise Misfit(
            f"{path} imports tensorflow, of which it becomes a part; import from tensorflow.python instead"
        )
    depend(draft, rule, [*needs, *extras(listed, role, rule.label.package)])


def labels_for(draft: Draft, paths: Iterable[str], package: str) -> set[Label]:
    needs = (need for path in paths for need in _needs(draft, path, package))
    return {need if isinstance(need, Label) else need.label for need in needs}


def depend(draft: Draft, rule: Rule, needs: Iterable[Rule | Label]) -> None:
    """Add deps to a rule, and let its package see them."""
    package = rule.label.package
    attribute = places.deps_attribute(draft.packages, rule)
    implied = {rule.label, places.FRAMEWORK} if rule.call.name is None else {rule.label}
    for need in needs:
        label = need if isinstance(need, Label) else need.label
        if label in implied:
            continue
        draft.add_items(rule, attribute, [label])
        if isinstance(need, Rule) and not draft.packages.is_visible(need, package):
            # An attribute replaces the package's default, so those who could see the rule are listed too.
            current = [
                seen for seen in draft.packages.visibility(need) if seen.package != "visibility"
            ]
            if Label("", "visibility", "private") in need.labels("visibility"):
                draft.remove_item(need, "visibility", "//visibility:private")
            draft.add_items(need, "visibility", [*current, Label("", package, "__pkg__")])


def _needs(draft: Draft, path: str, package: str) -> Iterator[Rule | Label]:
    """For a line that was there before, only a rule that this set adds: the rest is upstream's business."""
    old = b"" if draft.is_new(path) else contents(draft.base, path)
    had = set(_uses(path, old))
    for use in _uses(path, draft.read(path)):
        if use in had and draft.read(path) != old:
            continue
        candidates = (
            _module_owners(draft, use) if isinstance(use, str) else _header_owners(draft, path, use)
        )
        if candidates is None:
            continue
        visible = (
            c for c in candidates if isinstance(c, Label) or draft.packages.is_visible(c, package)
        )
        need = next(visible, candidates[0] if candidates else None)
        if use in had:
            if isinstance(need, Rule) and _is_added(draft, need):
                yield need
        elif need:
            yield need
        else:
            name = use if isinstance(use, str) else use.path
            draft.note(
                f"{path} uses {name}, and no rule for that was found; list its label under `deps`"
            )


def _is_added(draft: Draft, rule: Rule) -> bool:
    holds_adopted = any(
        rule.holds(within(rule.label.package, path), "srcs") for path in draft.adopted
    )
    return holds_adopted or not draft.base_packages.rule(rule.label)


def _uses(path: str, data: bytes) -> Sequence[str | cpp.Include]:
    return python_edits.imported_names(data) if path.endswith(".py") else list(cpp.includes(data))


def _module_owners(draft: Draft, name: str) -> Candidates:
    if name.split(".")[0] in sys.stdlib_module_names:
        return None
    return draft.owners.of_module(name) or list(
        filter(None, [draft.owners.of_outside_module(name)])
    )


def _header_owners(draft: Draft, path: str, include: cpp.Include) -> Candidates:
    header = draft.owners.header_path(include.path, path)
    # The kernel macro brings CUDA's libraries in, and only when it builds for a GPU.
    is_gpu_library = (include.for_gpu or ".cu." in path) and _GPU_HEADER.search(include.path)
    if is_gpu_library and not (header and header.startswith(places.KERNELS)):
        if not _FROM_THE_MACRO.search(include.path):
            draft.note(
                f"{path} includes {include.path} for a GPU; give its rule that dep with an [[edit]]"
            )
        return None
    if (
        header is None
        and include.path.startswith("tensorflow/")
        and not include.path.endswith((".pb.h", ".inc"))
    ):
        draft.note(f"{path} includes {include.path}, which is not in this tree")
        return None
    if header is None:
        is_system = "/" not in include.path or include.path.startswith(_SYSTEM_HEADERS)
        return (
            None
            if is_system
            else list(filter(None, [draft.owners.of_outside_header(include.path)]))
        )
    if header.endswith(".proto"):
        return list(filter(None, [draft.owners.of_proto(header)]))
    own = draft.packages.compiler_of(path)
    if (
        own
        and own.label.package == draft.packages.label_of(header).package
        and own.holds(within(own.label.package, header))
    ):
        return None
    return draft.owners.of_header(header)
