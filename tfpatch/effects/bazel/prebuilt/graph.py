"""The tree's real rules, as TensorFlow's own macros expand them."""

import functools
import posixpath
import re
import shutil
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from tfpatch.effects.bazel.prebuilt.outline import Outline
from tfpatch.effects.bazel.tool import Answer, Bazel, label_set
from tfpatch.ground.system import cache
from tfpatch.ground.system.records import Record
from tfpatch.ground.text.starlark.labels import Label

# The attributes of a rule that are kept.
_ATTRIBUTES = {
    *("generator_name", "deps", "actual"),
    *("srcs", "hdrs", "textual_hdrs", "defines", "alwayslink"),  # of a library
    *("main", "data", "args"),  # of a test
}
# Each message of Bazel's starts a line with one of these, and may have a traceback below it.
_START_OF_MESSAGE = re.compile(r"^(?=ERROR|WARNING|INFO|DEBUG|Loading)", re.MULTILINE)


@dataclass(frozen=True, kw_only=True)
class Node:
    """One rule of the graph."""

    label: Label
    kind: str
    declared_as: Label  # the name in the BUILD file, which a macro may have changed
    attributes: Mapping[str, list[str]]  # the lists hold every branch of a `select`

    def values(self, attribute: str) -> list[str]:
        assert attribute in _ATTRIBUTES, "only those attributes are kept"
        return self.attributes.get(attribute, [])

    def labels(self, *attributes: str) -> list[Label]:
        labels: list[Label] = []
        for attribute in attributes:
            labels += map(Label.parse, self.values(attribute))
        return labels

    @functools.cached_property
    def deps(self) -> list[Label]:
        """The rule's deps, or an alias's target."""
        return self.labels("deps", "actual")


class Queries:
    """Asks Bazel, and keeps the answers, so that editing a kernel costs no query."""

    def __init__(self, bazel: Bazel, folder: Path, *, tree: Outline, bazel_version: object) -> None:
        self._bazel = bazel
        self._tree = tree
        self._folder = folder / cache.key(tree.digest, bazel_version)
        if not self._folder.exists():
            # The answers for other trees take megabytes, and seldom serve again.
            shutil.rmtree(folder, ignore_errors=True)
            self._folder.mkdir(parents=True)

    def ask(self, expression: str, *flags: str, keep: Callable[[Answer], Any]) -> Any:
        """Run a query, and return what `keep` takes from its answer, which JSON must hold.

        Only that is recorded. A whole answer has megabytes, and would slow down each later run.
        """
        record = Record(self._folder / f"{cache.key(expression, flags)}.json")
        remembered = record.load()
        if remembered:
            return remembered.value

        inputs = record.begin()
        value = keep(self._bazel.query(expression, *flags))
        # If a BUILD file was edited meanwhile, the answer may be for another tree than the key.
        if self._tree.is_current():
            record.save(value, inputs)
        return value


class Graph:
    """The rules of some packages, and the means to ask about the rest of the tree."""

    def __init__(self, queries: Queries, labels: Iterable[Label]) -> None:
        """Load the package of each of these labels. One that does not load has no nodes."""
        self._queries = queries
        packages = label_set({label._replace(name="all") for label in labels})
        flags = ("--output=xml", "--xml:default_values=false")
        answer = queries.ask(packages, *flags, keep=_rules_and_errors)
        self.errors: str = answer["errors"]
        self.nodes = {node.label: node for node in map(_as_node, answer["rules"])}
        self._declarations = {node.declared_as for node in self.nodes.values()}

    def labels(self, expression: str) -> set[Label]:
        """Ask for the targets that a query expression selects."""
        labels = self._queries.ask(expression, "--order_output=no", keep=_listed_labels)
        return set(map(Label.parse, labels))

    def reached(self, start: Label, candidates: Collection[Label]) -> set[Label]:
        """Ask on which of the candidates a rule depends, at any depth."""
        return self.labels(f'deps("{start}") intersect {label_set(candidates)}')

    def has_declaration(self, declared: Label) -> bool:
        """Whether a call with this name in a BUILD file gave any rule."""
        return declared in self.nodes or declared in self._declarations

    def main_node(self, declared: Label, *, kind: str = "") -> Node | None:
        """Find the rule that a declaration chiefly stands for: of a test, that for the CPU.

        The rule's kind must end in `kind`.
        """
        for name in (f"{declared.name}_cpu", declared.name):
            node = self.nodes.get(declared._replace(name=name))
            if node and node.kind.endswith(kind) and declared in (node.declared_as, node.label):
                return node
        return None

    def errors_about(self, build_path: str) -> list[str]:
        """List Bazel's errors, each with its traceback, that name this file or its package."""
        file_mention = f"/{build_path}:"
        package_mention = f"'{posixpath.dirname(build_path)}'"
        errors = []
        for message in _START_OF_MESSAGE.split(self.errors):
            is_about_it = file_mention in message or package_mention in message
            if is_about_it and message.startswith("ERROR"):
                errors.append(message.strip())
        return errors


def _listed_labels(answer: Answer) -> list[str]:
    return answer.text.split()


def _rules_and_errors(answer: Answer) -> dict[str, Any]:
    """Read an answer in XML. It is empty if no package loaded."""
    rules = []
    if answer.text.strip():
        for element in ElementTree.fromstring(answer.text).iter("rule"):
            rules.append(_read_rule(element))
    return {"rules": rules, "errors": answer.errors}


def _read_rule(rule: ElementTree.Element) -> dict[str, Any]:
    """Take from one <rule> its label, its kind, and the attributes that a run uses."""
    attributes = {}
    for child in rule:
        name = child.get("name")
        if name not in _ATTRIBUTES:
            continue
        values = []
        for element in child.iter():
            if "value" in element.attrib:
                values.append(element.attrib["value"])
        attributes[name] = values
    return {"label": rule.attrib["name"], "kind": rule.attrib["class"], "attributes": attributes}


def _as_node(rule: Mapping[str, Any]) -> Node:
    label = Label.parse(rule["label"])
    attributes = rule["attributes"]
    # Bazel records the `name` that was given to the outermost macro, if there was one.
    macros_name = "".join(attributes.get("generator_name", []))
    return Node(
        label=label,
        kind=rule["kind"],
        declared_as=label._replace(name=macros_name or label.name),
        attributes=attributes,
    )
