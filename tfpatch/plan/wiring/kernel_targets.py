"""Puts kernel files into Bazel targets. Their deps, and linking them, are left to other rules."""

import posixpath
from collections.abc import Sequence

from tfpatch.ground.system.errors import Misfit
from tfpatch.ground.text.starlark.buildifier import Value
from tfpatch.model.layout import naming, places
from tfpatch.model.layout.packages import Rule, within
from tfpatch.model.ops import roles
from tfpatch.plan.draft import Draft


def place_sources(draft: Draft, paths: Sequence[str], *, definition: str = "") -> None:
    """See that a rule builds each of one op's kernel files. Those of one package share a rule."""
    by_package: dict[str, list[str]] = {}
    for path in paths:
        if roles.language(path) is roles.Language.CUDA:
            advice = f"add it as {path}.cc, with a [[file]]"
            raise Misfit(f"Bazel builds no `.cu` file; {advice}").in_file(path)
        package = draft.packages.label_of(path).package
        by_package.setdefault(package, []).append(path)

    for package, siblings in by_package.items():
        loose = [path for path in siblings if not draft.packages.compiler_of(path)]
        if not loose:
            continue
        holder = _holder_of(draft, siblings, definition)
        if holder:
            for path in loose:
                _add_source(draft, holder, path, siblings)
        else:
            _add_kernel_library(draft, package, loose)

    for path in filter(draft.is_new, paths):
        _confirm_placement(draft, path, siblings=paths)


def require_free_name(draft: Draft, *, package: str, name: str, path: str) -> None:
    """Raise Misfit if the package has a rule with the name that this file's rule would get."""
    if name in draft.packages.rules(package):
        cause = f"{package}/BUILD already has a rule named {name}"
        raise Misfit(f"{cause}; give {path} another name", path=path)


def free_name(draft: Draft, *, package: str, name: str, path: str) -> str:
    """Return the name for a file's new rule, which is `name` unless that is taken."""
    # An adopted file keeps its author's name, which TensorFlow may well use too.
    if draft.patch_set.adopted and name in draft.packages.rules(package):
        name = f"{posixpath.basename(draft.patch_set.adopted.folder)}_{name}"
    require_free_name(draft, package=package, name=name, path=path)
    return name


def _holder_of(draft: Draft, siblings: list[str], definition: str) -> Rule | None:
    """Return the rule that already builds one of these sources, and so should have the rest."""
    candidates = siblings
    if siblings[0].startswith(places.USER_OPS):  # a user op's headers go with its definition
        candidates = [*siblings, definition]
    for path in filter(roles.is_cpp_source, candidates):
        rule = draft.packages.compiler_of(path)
        if rule:
            return rule
    return None


def _confirm_placement(draft: Draft, path: str, *, siblings: Sequence[str]) -> None:
    """Refuse GPU code in a rule that cannot build it. Note a file that a foreign prefix takes."""
    rule = places.compiler_of(draft.packages, path)
    is_gpu_source = roles.is_gpu_code(path) and roles.is_standard_source(path)
    if is_gpu_source and not _is_kernel_library(rule):
        cause = f"{rule.label} cannot build GPU code"
        raise Misfit(f"{cause}; put the kernel in {places.KERNELS}").in_file(path)

    prefix = rule.call.string("prefix")
    if prefix and posixpath.basename(prefix) not in map(naming.stem, siblings):
        draft.note(f"{path} is built by {rule.label}, whose prefix {prefix!r} takes it")


def _is_kernel_library(rule: Rule) -> bool:
    return rule.kind.endswith("kernel_library")


def _attribute_for(path: str) -> str:
    if roles.is_gpu_code(path):
        return "gpu_srcs"
    if roles.is_header(path):
        return "hdrs"
    return "srcs"


def _add_source(draft: Draft, rule: Rule, path: str, siblings: Sequence[str]) -> None:
    package = rule.label.package
    draft.add_items(rule, _attribute_for(path), [within(package, path)])

    # The GPU half is a library of its own, and sees only the headers that it lists.
    if _is_kernel_library(rule) and any(map(roles.is_gpu_code, siblings)):
        for header in filter(roles.is_header, siblings):
            draft.add_items(rule, "gpu_srcs", [within(package, header)])


def _add_kernel_library(draft: Draft, package: str, paths: Sequence[str]) -> None:
    main_file = _main_file(draft, paths)
    name = free_name(draft, package=package, name=naming.stem(main_file), path=main_file)

    files = [within(package, path) for path in paths]
    library: dict[str, Value] = {"name": name}
    # Upstream gives its kernels a prefix, and lists the files of its XLA kernels.
    may_have_prefix = package != places.XLA_KERNELS and all(map(roles.is_standard_cpp, paths))
    if may_have_prefix and sorted(files) == _taken_by_prefix(draft, package, name):
        library["prefix"] = name
    else:  # a prefix would take too many files, or too few
        library |= _file_lists(files)
    draft.add_rule(package, places.macro_of(places.model_kernel(draft.packages)), library)


def _main_file(draft: Draft, paths: Sequence[str]) -> str:
    """Return the file to name a library after: best a plain source that registers something."""

    def rank(path: str) -> tuple[bool, bool, int]:
        is_plain_source = _attribute_for(path) == "srcs"
        registers = b"REGISTER_" in draft.read(path)
        return not is_plain_source, not registers, len(path)

    return min(paths, key=rank)


def _taken_by_prefix(draft: Draft, package: str, prefix: str) -> list[str]:
    """Return, sorted, the names in a package's folder that a `prefix` could take."""
    key = (_taken_by_prefix, package)
    if key not in draft.memo:  # the folder has thousands of files, and wiring adds none to it
        draft.memo[key] = draft.tree.entries(package)

    names = []
    for name in draft.memo[key]:
        if name.startswith(prefix) and "test" not in name:
            names.append(name)
    return names


def _file_lists(files: Sequence[str]) -> dict[str, list[str]]:
    lists: dict[str, list[str]] = {"srcs": [], "hdrs": [], "gpu_srcs": []}
    for file in files:
        lists[_attribute_for(file)].append(file)
    if lists["gpu_srcs"]:  # the GPU half needs the headers too
        lists["gpu_srcs"] += lists["hdrs"]
    return lists
