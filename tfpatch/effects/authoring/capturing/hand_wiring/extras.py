"""What the user's rules for an op say that the derived ones do not, as `[[edit]]` entries."""

import ast
import posixpath
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from tfpatch.effects.authoring.capturing.hand_wiring import counterparts
from tfpatch.effects.authoring.capturing.hand_wiring.counterparts import Counterparts, NotFaithful
from tfpatch.ground.text import plain_text, syntax
from tfpatch.ground.text.starlark.build_file import BuildFile
from tfpatch.ground.text.starlark.labels import Label
from tfpatch.model.layout import naming, places
from tfpatch.model.layout.packages import DEP_ATTRIBUTES, FILE_ATTRIBUTES, Rule

# These say which files a rule has, or follow a release's habit.
_DERIVED_ATTRIBUTES = ("name", "prefix", "main", "out", "srcs_version")
# All that the library of an op's definition may have, since no `[[edit]]` can name it.
_OP_LIBRARY_ATTRIBUTES = (
    *("name", "srcs", "deps", "alwayslink", "linkstatic", "visibility"),
    *(naming.OP_LIB_NAMES, "is_external", "sub_directory"),
)
_DEFAULT_TEST_SIZE = "medium"


@dataclass(frozen=True, kw_only=True)
class Extra:
    """An `[[edit]]` entry, and what a release must have for it to fit."""

    table: dict[str, Any]
    labels: tuple[Label, ...] = ()  # the targets that it lists or edits
    symbols: tuple[str, ...] = ()  # those that its BUILD file must load or define
    is_local: bool = False  # it rests on what is known to differ from release to release
    dep_of: Label | None = None  # the user's rule, if all that it does is to add one dep to that


def of_all_rules(rules: Counterparts) -> list[Extra]:
    """List the entries that give the derived rules all that the user's have."""
    extras: list[Extra] = []
    for label, derived in rules.pairs.items():
        users = rules.users_rule(label)
        if users.call.name and derived.call.name:
            extras += _Comparison(rules, users=users, derived=derived).extras()
    return extras


def deps_of_op_library(rules: Counterparts, definition: str) -> list[str]:
    """List the deps that the library of a definition has from the user, and not from wiring."""
    users = rules.by_hand.compiler_of(definition)
    if not users or users.label not in rules.pairs:
        return []
    derived = rules.pairs[users.label]
    if users.call.name and derived.call.name:
        return []
    for attribute, value in users.call.attributes.items():
        if attribute not in _OP_LIBRARY_ATTRIBUTES or users.build.is_computed(value):
            raise NotFaithful(f"no entry could give the library of {definition} its `{attribute}`")
    if len(list(users.file_items())) > 1:
        raise NotFaithful(f"{users.label} builds more than {definition}")

    missing = []
    for dep in map(rules.translated, users.deps):
        if dep not in (*derived.deps, places.FRAMEWORK):
            missing.append(str(dep))
    return missing


class _Comparison:
    """One rule of the user's, and the derived rule that takes its place."""

    def __init__(self, rules: Counterparts, *, users: Rule, derived: Rule) -> None:
        self._rules = rules
        self._users = users
        self._derived = derived
        self._keeps_its_macro = users.kind != derived.kind and not self._is_kernel_in_cc_library()
        # A Python library moves between packages, and a macro has attributes of its own.
        is_python_library = counterparts.is_python(derived) and not derived.is_test
        self._is_local = is_python_library or self._keeps_its_macro

    def _is_kernel_in_cc_library(self) -> bool:
        """A kernel library is a `cc_library` that is always linked, so nothing is lost."""
        return self._users.kind == "cc_library" and self._derived.kind.endswith("kernel_library")

    def extras(self) -> Iterator[Extra]:
        if self._keeps_its_macro:
            yield self._macro()
        attributes = dict(self._users.call.attributes)
        if self._users.is_test:  # wiring calls a test small, which gives it less time
            attributes.setdefault("size", ast.Constant(_DEFAULT_TEST_SIZE))

        for attribute, value in attributes.items():
            if attribute in _DERIVED_ATTRIBUTES:
                continue
            if attribute == "alwayslink" and self._is_kernel_in_cc_library():
                continue
            for extra in self._of_attribute(attribute, value):
                self._refuse_to_spread(attribute)
                yield extra

    def _refuse_to_spread(self, attribute: str) -> None:
        is_harmless = attribute in (*DEP_ATTRIBUTES, *FILE_ATTRIBUTES, "visibility")
        if not is_harmless and self._rules.is_merged(self._users.label):
            raise NotFaithful(
                f"wiring would build more files with the `{attribute}` of {self._users.label}"
            )

    def _macro(self) -> Extra:
        if not self._users.is_test and not counterparts.is_python(self._users):
            raise NotFaithful(
                f"{self._users.label} is a {self._users.kind}, "
                f"and wiring would make it a {self._derived.kind}"
            )
        replacement = {"replace": f"{self._derived.kind}(", "with": f"{self._users.kind}("}
        return self._extra(self._loads([self._users.kind]) | replacement)

    def _of_attribute(self, attribute: str, value: ast.expr) -> Iterator[Extra]:
        derived_value = self._derived.call.attributes.get(attribute)
        if derived_value and ast.dump(derived_value) == ast.dump(value):
            return
        if isinstance(value, ast.Constant) and isinstance(value.value, str | int):
            yield self._extra({"set": {attribute: value.value}})
            return

        build = self._users.build
        computed = list(_computed_operands(build, value))
        holds_labels = attribute in (*DEP_ATTRIBUTES, *FILE_ATTRIBUTES)
        if not holds_labels and not derived_value and computed:
            yield self._expression(attribute, value, is_first=True)  # flags keep their order
            return

        items = list(build.certain_strings(value))
        extras = list(self._of_items(attribute, items))
        yield from extras
        present = []
        if derived_value:
            present = list(map(ast.dump, _computed_operands(self._derived.build, derived_value)))
        is_first = not derived_value and not extras
        for operand in computed:
            if ast.dump(operand) not in present:
                self._require_no_overlap(attribute, operand)
                yield self._expression(attribute, operand, is_first=is_first)
                is_first = False

    def _of_items(self, attribute: str, items: list[str]) -> Iterator[Extra]:
        if attribute in DEP_ATTRIBUTES:
            yield from self._of_deps(attribute, items)
            return
        held = self._derived.build.strings(self._derived.call, attribute)
        missing = [item for item in items if item not in held]
        if attribute in FILE_ATTRIBUTES:
            missing = [item for item in missing if not self._has_file(attribute, item)]
        if missing:
            yield self._extra({"add": {attribute: missing}})

    def _has_file(self, attribute: str, item: str) -> bool:
        if not self._derived.holds(item.removeprefix(":")):
            return False
        # A prefix takes each file for its purpose. A header for the GPU half must be listed so.
        return attribute != "gpu_srcs" or "prefix" in self._derived.call.attributes

    def _of_deps(self, attribute: str, items: list[str]) -> Iterator[Extra]:
        derived = self._derived
        for item in items:
            dep = self._rules.translated(self._users.label.sibling(item))
            if dep in (derived.label, *derived.labels(attribute)):
                continue
            if derived.is_generated_wrapper and places.wraps(derived, dep):
                continue
            yield Extra(
                table=self._table({"add": {attribute: [dep.written_in(derived.label.package)]}}),
                labels=(dep,),
                is_local=self._is_local or counterparts.is_python(derived),
                dep_of=self._users.label if attribute == "deps" else None,
            )

    def _require_no_overlap(self, attribute: str, operand: ast.expr) -> None:
        """Refuse a computed value that may hold what the derived rule has in every build."""
        label = self._users.label
        for item in syntax.strings_in(operand):
            dep = label.sibling(item)
            is_listed = dep in self._derived.labels(attribute) or self._derived.holds(item)
            if is_listed or self._rules.translated(dep) != dep:
                raise NotFaithful(f"{label} has {item} only under a condition")
        if attribute in FILE_ATTRIBUTES and "glob" in _names_in(operand):
            raise NotFaithful(f"{label} finds its {attribute} with a glob")

    def _expression(self, attribute: str, value: ast.expr, *, is_first: bool) -> Extra:
        """Give the derived rule a value as it is written, alone or before the rest of a sum."""
        text = plain_text.decode(self._users.build.source.text_of(value))
        if is_first:
            old = f'name = "{self._derived.label.name}",'
            new = f"{old}\n    {attribute} = {text},"
        else:
            if isinstance(value, ast.IfExp):
                text = f"({text})"
            old = f" {attribute} = "
            new = f"{old}{text} + "

        loads = self._loads(_names_in(value))
        old_build = self._rules.unwired.build_file(self._users.build_path)
        symbols = []
        for name in _names_in(value):
            if name in old_build.loads or name in old_build.variables:
                symbols.append(name)
        labels = []
        if attribute in DEP_ATTRIBUTES:
            labels = [self._users.label.sibling(item) for item in _listed_strings(value)]
        return Extra(
            table=self._table(loads | {"replace": old, "with": new}),
            labels=tuple(labels),
            symbols=tuple(symbols),
            is_local=self._is_local,
        )

    def _loads(self, names: list[str]) -> dict[str, Any]:
        return loads_for(names, rule=self._users, rules=self._rules)

    def _table(self, keys: dict[str, Any]) -> dict[str, Any]:
        return {"file": self._derived.build_path, "rule": self._derived.label.name, **keys}

    def _extra(self, keys: dict[str, Any]) -> Extra:
        return Extra(table=self._table(keys), is_local=self._is_local)


def of_whole_test(rule: Rule, rules: Counterparts, *, text: str) -> Extra:
    """Write the entry for a test's rule that wiring does not derive."""
    loads = loads_for(_names_in(rule.call.node), rule=rule, rules=rules)
    build_file = Label("", rule.label.package, posixpath.basename(rule.build_path))
    return Extra(
        table={"file": rule.build_path, **loads, "new_rule": text},
        labels=(build_file, *map(rules.translated, rule.deps)),
        is_local=counterparts.is_python(rule),
    )


def loads_for(names: list[str], *, rule: Rule, rules: Counterparts) -> dict[str, Any]:
    """Return the `load` key for those of some names that the user has loaded into a rule's file."""
    old_loads = rules.unwired.build_file(rule.build_path).loads
    symbols_by_file: dict[str, list[str]] = {}
    for name in names:
        if name in rule.build.loads and name not in old_loads:
            symbols_by_file.setdefault(rule.build.loads[name], []).append(name)
    if not symbols_by_file:
        return {}
    return {"load": symbols_by_file}


def _computed_operands(build: BuildFile, value: ast.expr) -> Iterator[ast.expr]:
    """Yield the parts of a sum that are not plain lists of strings."""
    match value:
        case ast.BinOp(left, ast.Add(), right):
            yield from _computed_operands(build, left)
            yield from _computed_operands(build, right)
        case ast.Name(name) if name in build.variables:
            yield from _computed_operands(build, build.variables[name])
        case ast.List(elements) if all(map(syntax.string_of, elements)):
            pass
        case _:
            yield value


def _names_in(value: ast.expr) -> list[str]:
    return sorted({node.id for node in syntax.walk(value) if isinstance(node, ast.Name)})


def _listed_strings(value: ast.expr) -> list[str]:
    """Return the strings in a value's lists, which leaves out the conditions of a `select`."""
    strings = []
    for node in syntax.walk(value):
        if isinstance(node, ast.List):
            strings += syntax.strings_in(node)
    return strings
