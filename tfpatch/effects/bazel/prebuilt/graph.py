"""The tree's real rules, as TensorFlow's own macros expand them."""

import posixpath
import re
import shutil
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from tfpatch.effects.bazel.tool import Answer, Bazel, label_set
from tfpatch.ground.system import cache
from tfpatch.ground.system.records import Record
from tfpatch.ground.text.starlark.labels import Label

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
        return self.attributes.get(attribute, [])

    def labels(self, *attributes: str) -> list[Label]:
        labels: list[Label] = []
        for attribute in attributes:
            labels += map(Label.parse, self.values(attribute))
        return labels

    @property
    def deps(self) -> list[Label]:
        """The rule's deps, or an alias's target."""
        return self.labels("deps", "actual")


class Queries:
    """Asks Bazel, and keeps the answers, so that editing a kernel costs no query."""

    def __init__(self, bazel: Bazel, folder: Path, *, key: object) -> None:
        """`key` must differ whenever the tree could load otherwise."""
        self._bazel = bazel
        self._folder = folder / cache.key(key)
        if not self._folder.exists():
            # The answers for other keys take megabytes, and seldom serve again.
            shutil.rmtree(folder, ignore_errors=True)
            self._folder.mkdir(parents=True)

    def ask(self, expression: str, *flags: str) -> Answer:
        record = Record(self._folder / f"{cache.key(expression, flags)}.json")
        remembered = record.load()
        if remembered:
            return Answer(**remembered.value)

        inputs = record.begin()
        answer = self._bazel.query(expression, *flags)
        record.save(vars(answer), inputs)
        return answer


class Graph:
    """The rules of some packages, and the means to ask about the rest of the tree."""

    def __init__(self, queries: Queries, labels: Iterable[Label]) -> None:
        """Load the package of each of these labels. One that does not load has no nodes."""
        self._queries = queries
        packages = label_set({label._replace(name="all") for label in labels})
        answer = queries.ask(packages, "--output=xml", "--xml:default_values=false")
        self.errors = answer.errors
        self.nodes: dict[Label, Node] = {}
        if answer.text.strip():
            for element in ElementTree.fromstring(answer.text).iter("rule"):
                node = _read_node(element)
                self.nodes[node.label] = node
        self._declarations = {node.declared_as for node in self.nodes.values()}

    def labels(self, expression: str) -> set[Label]:
        """Ask for the targets that a query expression selects."""
        answer = self._queries.ask(expression, "--order_output=no")
        return set(map(Label.parse, answer.text.split()))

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


def _read_node(rule: ElementTree.Element) -> Node:
    """Read one <rule> of a query's XML."""
    attributes = {}
    for child in rule:
        # <rule-input> and <rule-output> only repeat what the attributes say.
        if child.tag.startswith("rule-") or "name" not in child.attrib:
            continue
        values = []
        for element in child.iter():
            if "value" in element.attrib:
                values.append(element.attrib["value"])
        attributes[child.attrib["name"]] = values

    label = Label.parse(rule.attrib["name"])
    # Bazel records the `name` that was given to the outermost macro, if there was one.
    macros_name = "".join(attributes.get("generator_name", []))
    return Node(
        label=label,
        kind=rule.attrib["class"],
        declared_as=label._replace(name=macros_name or label.name),
        attributes=attributes,
    )
