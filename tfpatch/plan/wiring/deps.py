"""Gives a Bazel rule its deps, worked out from the `#include` and `import` lines of its files."""

import re
import sys
from collections.abc import Iterable, Sequence

from tfpatch.ground.system.errors import Misfit
from tfpatch.ground.text import python_edits
from tfpatch.ground.text.starlark.labels import Label
from tfpatch.model.layout import cpp, naming, places, protos, visibility
from tfpatch.model.layout.packages import Rule, within
from tfpatch.model.ops import roles
from tfpatch.model.tree.view import contents
from tfpatch.plan.draft import Draft

# A rule of the tree, or only a label where the target is outside it or a macro declares it.
Dep = Rule | Label
# A dotted name that a module imports, or an include.
Use = str | cpp.Include
# The targets that offer something, best first. None means that it needs no dep.
Candidates = Sequence[Dep] | None

_GPU_HEADER = re.compile("gpu|cuda|rocm|stream_executor")
_GPU_HEADER_FROM_THE_MACRO = re.compile(
    r"^third_party/gpus/|stream_executor\.h|util/(gpu|cuda)_(kernel|launch|device|cuda)|^[^/]*$"
)
_SYSTEM_HEADER_FOLDERS = ("sys/", "linux/", "netinet/", "arpa/")


def complete(draft: Draft, path: str, *, stated: Sequence[str] = ()) -> None:
    """Do as `complete_rule` does, for the rule that builds this file."""
    complete_rule(draft, places.compiler_of(draft.packages, path), path, stated=stated)


def complete_rule(draft: Draft, rule: Rule, path: str, *, stated: Sequence[str]) -> None:
    """Give a rule the deps that one of its files needs, and those that the manifest states."""
    package = rule.label.package
    needs = _needs(draft, path, package)
    if places.TENSORFLOW_PY in needs and not rule.is_test:
        cause = f"{path} imports tensorflow, of which it becomes a part"
        raise Misfit(f"{cause}; import from tensorflow.python instead", path=path)
    depend(draft, rule, [*needs, *stated_labels(stated, package=package)])


def complete_outside_tensorflow(draft: Draft, path: str) -> None:
    """Do as `complete` does, for a module that is no part of TensorFlow and so may import it."""
    rule = places.compiler_of(draft.packages, path)
    depend(draft, rule, _needs(draft, path, rule.label.package))


def depend_on_module(draft: Draft, importer: str, module: str) -> None:
    """Give the library of the file `importer` the dep for one module that it imports."""
    rule = places.compiler_of(draft.packages, importer)
    owner = _best(draft, _module_owners(draft, module) or [], rule.label.package)
    if owner:
        depend(draft, rule, [owner])


def labels_for(draft: Draft, path: str, *, package: str) -> set[Label]:
    """Return the deps that a file would need in a rule of this package."""
    return set(map(_label_of, _needs(draft, path, package)))


def stated_labels(stated: Iterable[str], *, package: str) -> list[Label]:
    """Read the labels of a manifest's `deps`, which are written as in the rule's own package."""
    return [Label.parse(label, package) for label in stated]


def depend(draft: Draft, rule: Rule, needs: Iterable[Dep]) -> None:
    """Add deps to a rule, and make each of them visible to its package."""
    package = rule.label.package
    attribute = places.deps_attribute(draft.packages, rule)
    implied = implied_deps(rule)
    for need in needs:
        if _label_of(need) in implied:
            continue
        draft.add_items(rule, attribute, [_label_of(need)])
        if isinstance(need, Rule) and not draft.packages.is_visible(need, package):
            _make_visible(draft, need, package)


def implied_deps(rule: Rule) -> list[Label]:
    """Return what a rule has without listing it: itself, and what its macro adds."""
    if rule.call.name is None:  # one of the libraries of a tf_gen_op_libs call
        return [rule.label, places.FRAMEWORK]
    return [rule.label]


def _label_of(dep: Dep) -> Label:
    if isinstance(dep, Label):
        return dep
    return dep.label


def _make_visible(draft: Draft, rule: Rule, package: str) -> None:
    # The attribute replaces the package's default, so those who could see the rule are listed too.
    viewers = []
    for label in draft.packages.visibility(rule):
        if label.package != visibility.PRIVATE.package:
            viewers.append(label)
    viewers.append(Label(repository="", package=package, name="__pkg__"))

    if visibility.PRIVATE in rule.labels("visibility"):  # Bazel refuses it beside other labels
        draft.remove_item(rule, "visibility", str(visibility.PRIVATE))
    draft.add_items(rule, "visibility", viewers)


def _needs(draft: Draft, path: str, package: str) -> list[Dep]:
    """Return the deps for what a file includes or imports.

    A line that the file had before is upstream's business. But in a file that the set leaves as it
    is, such a line may mean a rule that the set adds, and then that dep is needed.
    """
    data = draft.read(path)
    old_data = b""
    if not draft.is_new(path):
        old_data = contents(draft.base, path)
    old_uses = set(_uses(path, old_data))

    needs: list[Dep] = []
    for use in _uses(path, data):
        is_old = use in old_uses
        if is_old and data != old_data:
            continue
        candidates = _owners(draft, path, use)
        if candidates is None:
            continue

        need = _best(draft, candidates, package)
        if is_old:
            if isinstance(need, Rule) and _is_added(draft, need):
                needs.append(need)
        elif need:
            needs.append(need)
        else:
            _note_unowned(draft, path, use)
    return needs


def _uses(path: str, data: bytes) -> Sequence[Use]:
    if roles.is_python(path):
        try:
            return python_edits.imported_names(data)
        except Misfit as error:
            raise error.in_file(path) from error
    return list(cpp.includes(data))


def _best(draft: Draft, candidates: Sequence[Dep], package: str) -> Dep | None:
    """Return the first candidate that the package can see, or else the first of all."""
    for candidate in candidates:
        if isinstance(candidate, Label) or draft.packages.is_visible(candidate, package):
            return candidate
    return next(iter(candidates), None)


def _is_added(draft: Draft, rule: Rule) -> bool:
    """Return whether the set adds this rule, or the rule builds a file that counts as new."""
    for path in draft.rewired:
        if rule.holds(within(rule.label.package, path), "srcs"):
            return True
    return not draft.base_packages.rule(rule.label)


def _note_unowned(draft: Draft, path: str, use: Use) -> None:
    is_adopted = bool(draft.patch_set.adopted)
    # Such a manifest has no `deps`, and all its ops share their files.
    origin = "adopted" if is_adopted else ""

    if isinstance(use, str) and (is_adopted or _is_from_pip(draft, use)):
        package = use.partition(".")[0]
        if package == places.TOP:  # such as tensorflow.keras, which has no file in the tree
            package = ".".join(use.split(".")[:2])
        draft.note(f"no rule was found for {package}; a full build's Python must have it", origin)
        return
    name = use if isinstance(use, str) else use.path
    advice = "list its label under `deps`"
    if is_adopted:
        advice = "a full build may need an [[edit]] for that dep, in another set"
    draft.note(f"{path} uses {name}, and no rule for that was found; {advice}", origin)


def _is_from_pip(draft: Draft, module: str) -> bool:
    """Return whether a module is pytest's, or has the name of one of the set's requirements."""
    package = module.partition(".")[0].lower()
    for requirement in ("pytest", *draft.patch_set.python_requirements):
        name = re.split(r"[^\w-]", requirement)[0]
        if name.lower().replace("-", "_") == package:
            return True
    return False


def _owners(draft: Draft, path: str, use: Use) -> Candidates:
    if isinstance(use, str):
        return _module_owners(draft, use)
    return _header_owners(draft, path, use)


def _listed(label: Label | None) -> list[Label]:
    if label is None:
        return []
    return [label]


def _module_owners(draft: Draft, name: str) -> Candidates:
    top_package = name.partition(".")[0]
    if top_package in sys.stdlib_module_names:
        return None
    return (
        draft.owners.of_module(name)
        or _owners_in_set(draft, name)
        or _listed(draft.owners.of_outside_module(name))
    )


def _owners_in_set(draft: Draft, name: str) -> Sequence[Dep]:
    """Find the rule for a name that has no module's file: a new proto's, or an adopted package."""
    for module in (name, name.rpartition(".")[0]):
        proto = protos.source_of_module(module)
        if proto and proto.startswith(f"{places.TOP}/") and draft.is_new(proto):
            return _listed(draft.owners.of_proto_for_python(proto))

    adopted = draft.patch_set.adopted
    if adopted and f"{name.replace('.', '/')}/".startswith(f"{adopted.folder}/"):
        return [Label(repository="", package=adopted.folder, name=naming.stem(adopted.folder))]
    return []


def _header_owners(draft: Draft, path: str, include: cpp.Include) -> Candidates:
    header = draft.owners.header_path(include.path, path)

    # The kernel macro brings CUDA's libraries in, and only when it builds for a GPU.
    if _is_gpu_library(path, include, header):
        if not _GPU_HEADER_FROM_THE_MACRO.search(include.path):
            advice = "give its rule that dep with an [[edit]]"
            draft.note(f"{path} includes {include.path} for a GPU; {advice}")
        return None

    if header is None:
        return _outside_header_owners(draft, path, include.path)
    if roles.is_proto(header):
        return _listed(draft.owners.of_proto(header))
    if _share_a_rule(draft, path, header):
        return None
    return draft.owners.of_header(header)


def _is_gpu_library(path: str, include: cpp.Include, header: str | None) -> bool:
    """Return whether an include is of GPU support code, and is read only in a build for a GPU."""
    if not include.for_gpu and not roles.is_gpu_code(path):
        return False
    if header and header.startswith(places.KERNELS):  # another kernel's header is a plain dep
        return False
    return bool(_GPU_HEADER.search(include.path))


def _outside_header_owners(draft: Draft, path: str, include: str) -> Candidates:
    """Return the candidates for a header that the tree does not hold."""
    if include.startswith(f"{places.TOP}/") and not include.endswith(
        (protos.HEADER_ENDING, ".inc")
    ):
        draft.note(f"{path} includes {include}, which is not in this tree")
        return None
    if "/" not in include or include.startswith(_SYSTEM_HEADER_FOLDERS):
        return None
    return _listed(draft.owners.of_outside_header(include))


def _share_a_rule(draft: Draft, path: str, header: str) -> bool:
    rule = draft.packages.compiler_of(path)
    label = draft.packages.label_of(header)
    return rule is not None and rule.label.package == label.package and rule.holds(label.name)
