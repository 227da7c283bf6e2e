"""Rules for an op's C++: its definition and its kernels. deps.py gives them their deps."""

import posixpath
from collections.abc import Sequence

from tfpatch.ground.system.errors import Misfit
from tfpatch.ground.text.starlark.buildifier import Value
from tfpatch.model.layout import places
from tfpatch.model.layout.packages import Rule, stem, within
from tfpatch.plan.draft import Draft
from tfpatch.plan.wiring import deps
from tfpatch.plan.wiring.parts import Parts


def wire_definition(draft: Draft, parts: Parts) -> None:
    path = parts.definition
    library = draft.packages.compiler_of(path)
    if parts.op.kind == "user":
        if not library or library.label.name != "user_ops_op_lib":
            raise Misfit(
                f"{path}: user_ops_op_lib does not take this file; put it directly in {places.USER_OPS}"
            )
        return
    if library and library.label.name == "user_ops_op_lib":
        raise Misfit(f'{path} is where user ops go; say kind = "user", or move it to {places.OPS}')
    library = library or _add_op_library(draft, parts)
    if draft.is_new(path):
        aggregate = places.all_ops(draft.packages)
        if library.label not in draft.packages.reached(aggregate.label, library.label.package):
            deps.depend(draft, aggregate, [library])


def _add_op_library(draft: Draft, parts: Parts) -> Rule:
    path, model = parts.definition, places.model_op_library(draft.packages)
    package, name = draft.packages.label_of(path).package, f"{stem(path)}_op_lib"
    if name in draft.packages.rules(package):
        raise Misfit(f"{package}/BUILD already has a rule named {name}; give {path} another name")
    if posixpath.dirname(path) != places.OPS:
        attributes: dict[str, Value] = {
            "name": name,
            "srcs": [within(package, path)],
            "linkstatic": 1,
            "visibility": ["//visibility:public"],
            "alwayslink": 1,
        }
        draft.add_rule(package, places.macro_of(model, "cc_library"), attributes)
        return draft.rule(package, name)
    needed = {
        *deps.labels_for(draft, [path], package),
        *deps.extras(parts.op.deps, "definition", package),
    }
    if needed <= {*model.deps, places.FRAMEWORK}:
        draft.add_items(model, "op_lib_names", [stem(path)])
    else:  # a call's deps go to all of its libraries, so this one gets a call of its own
        attributes = {"is_external": False, "op_lib_names": [stem(path)]}
        if (folder := model.call.string("sub_directory")) is not None:
            attributes["sub_directory"] = folder
        draft.add_rule(package, places.macro_of(model), attributes)
    return draft.rule(package, name)


def wire_kernels(draft: Draft, parts: Parts) -> None:
    library = places.compiler_of(draft.packages, parts.definition)
    for rule in place_sources(draft, parts.kernels, parts.definition):
        if rule.label.name not in ("user_ops_op_lib", library.label.name):
            _link(draft, rule)


def place_sources(draft: Draft, paths: Sequence[str], definition: str = "") -> list[Rule]:
    """Put each file in a rule, one for each package, and return the rules that build the new ones."""
    packages = draft.packages
    for package in dict.fromkeys(packages.label_of(path).package for path in paths):
        own = [path for path in paths if packages.label_of(path).package == package]
        loose = [path for path in own if not packages.compiler_of(path)]
        beside = [*own, definition] if own[0].startswith(places.USER_OPS) else own
        holders = [
            rule for path in beside if path.endswith(".cc") and (rule := packages.compiler_of(path))
        ]
        if loose and holders:
            for path in loose:
                _add_source(draft, holders[0], path, own)
        elif loose:
            _add_kernel_library(draft, package, loose)
    rules = {}
    for path in filter(draft.is_new, paths):
        rule = places.compiler_of(packages, path)
        if path.endswith(".cu.cc") and not rule.kind.endswith("kernel_library"):
            raise Misfit(
                f"{path}: {rule.label} cannot build GPU code; put the kernel in {places.KERNELS}"
            )
        prefix = rule.call.string("prefix")
        if prefix and not any(stem(other) == posixpath.basename(prefix) for other in paths):
            draft.note(f"{path} is built by {rule.label}, whose prefix {prefix!r} takes it")
        rules[rule.label] = rule
    return list(rules.values())


def _attribute_for(path: str) -> str:
    return "gpu_srcs" if ".cu." in path else "hdrs" if path.endswith(".h") else "srcs"


def _add_source(draft: Draft, rule: Rule, path: str, siblings: Sequence[str]) -> None:
    package = rule.label.package
    draft.add_items(rule, _attribute_for(path), [within(package, path)])
    if any(".cu." in other for other in siblings) and rule.kind.endswith("kernel_library"):
        # The GPU half is a library of its own, and sees only the headers that it lists.
        draft.add_items(
            rule, "gpu_srcs", [within(package, other) for other in siblings if other.endswith(".h")]
        )


def _add_kernel_library(draft: Draft, package: str, paths: Sequence[str]) -> None:
    main = min(
        paths,
        key=lambda path: (
            _attribute_for(path) != "srcs",
            b"REGISTER_" not in draft.read(path),
            len(path),
        ),
    )
    name = stem(main)
    if name in draft.packages.rules(package):
        raise Misfit(f"{package}/BUILD already has a rule named {name}; give {main} another name")
    names = [within(package, path) for path in paths]
    attributes: dict[str, Value] = {"name": name}
    matched = [
        entry
        for entry in draft.tree.entries(package)
        if entry.startswith(name) and "test" not in entry
    ]
    if sorted(names) == matched and package != places.XLA_KERNELS:
        attributes["prefix"] = name
    else:  # a prefix would take too many files, or too few
        lists = {
            key: [n for n in names if _attribute_for(n) == key]
            for key in ("srcs", "hdrs", "gpu_srcs")
        }
        attributes |= lists | {"gpu_srcs": lists["gpu_srcs"] and lists["gpu_srcs"] + lists["hdrs"]}
    draft.add_rule(package, places.macro_of(places.model_kernel(draft.packages)), attributes)


def _link(draft: Draft, kernel: Rule) -> None:
    """Make all_kernels reach the rule: through its sub-package's own aggregate, where there is one."""
    aggregate, package = places.all_kernels(draft.packages), kernel.label.package
    reached = draft.packages.reached(aggregate.label, places.KERNELS)
    if everything := draft.packages.rule(aggregate.label._replace(name="all_kernels")):
        reached |= draft.packages.reached(everything.label, places.KERNELS)  # it lists a few itself
    if kernel.label in reached:
        return
    if package != places.KERNELS:
        local = [rule for rule in draft.packages.rules(package).values() if rule.label in reached]
        groups = [
            rule for rule in local if rule.kind == "cc_library" and not list(rule.file_items())
        ]
        aggregate = max(groups, key=lambda rule: len(rule.deps), default=aggregate)
    deps.depend(draft, aggregate, [kernel])
