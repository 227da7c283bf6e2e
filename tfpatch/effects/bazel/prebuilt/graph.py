"""The tree's real rules, as TensorFlow's own macros expand them."""

import json
import re
import shutil
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from tfpatch import __version__
from tfpatch.effects.bazel.tool import Bazel, label_set
from tfpatch.ground.system import cache
from tfpatch.ground.text.starlark.labels import Label


@dataclass(frozen=True)
class Node:
    """One rule. The lists hold every branch of a `select`."""

    label: Label
    kind: str
    declared_as: Label  # the name in the BUILD file, which a macro may have changed
    attributes: dict[str, list[str]]

    def labels(self, *attributes: str) -> list[Label]:
        return [
            Label.parse(value)
            for attribute in attributes
            for value in self.attributes.get(attribute, ())
        ]

    @property
    def deps(self) -> list[Label]:
        return self.labels("deps", "actual")


class Queries:
    """Answers are kept while the tree's outline stays the same, so editing a kernel costs no query."""

    def __init__(self, bazel: Bazel, folder: Path, outline: str) -> None:
        self._bazel = bazel
        self._folder = folder / cache.key(outline, __version__)
        if not self._folder.exists():
            shutil.rmtree(folder, ignore_errors=True)
            self._folder.mkdir(parents=True)

    def ask(self, *arguments: str) -> tuple[str, str]:
        record = self._folder / cache.key(arguments)
        try:
            answer, errors = json.loads(record.read_bytes())
        except (OSError, ValueError):
            fresh = self._bazel.query(*arguments)
            answer, errors = fresh.text, fresh.errors
            record.write_text(json.dumps([answer, errors]))
        return answer, errors


class Graph:
    def __init__(self, queries: Queries, packages: Iterable[Label]) -> None:
        self._queries = queries
        everything = label_set({label._replace(name="all") for label in packages})
        answer, self.errors = queries.ask(everything, "--output=xml", "--xml:default_values=false")
        rules = ElementTree.fromstring(answer).iter("rule") if answer.strip() else ()
        self.nodes = {node.label: node for node in map(_node, rules)}
        self.expansions: defaultdict[Label, list[Node]] = defaultdict(list)
        for node in self.nodes.values():
            self.expansions[node.declared_as].append(node)

    def labels(self, expression: str) -> set[Label]:
        return {
            Label.parse(line)
            for line in self._queries.ask(expression, "--order_output=no")[0].split()
        }

    def reached(self, start: Label, candidates: Collection[Label]) -> set[Label]:
        return self.labels(f'deps("{start}") intersect {label_set(candidates)}')

    def main_node(self, declared: Label, kind: str = "") -> Node | None:
        """The rule that a declaration chiefly stands for: for a test, the one that runs on a CPU."""
        named = (
            self.nodes.get(declared._replace(name=declared.name + ending))
            for ending in ("_cpu", "")
        )
        return next(
            (
                node
                for node in named
                if node and node.kind.endswith(kind) and declared in (node.declared_as, node.label)
            ),
            None,
        )

    def errors_about(self, build_path: str) -> list[str]:
        """Bazel's errors, each with its traceback, that name this file or its package."""
        blocks = re.split(r"^(?=ERROR|WARNING|INFO|DEBUG|Loading)", self.errors, flags=re.MULTILINE)
        names = (f"/{build_path}:", f"'{build_path.rpartition('/')[0]}'")
        return [
            block.strip()
            for block in blocks
            if block.startswith("ERROR") and any(name in block for name in names)
        ]


def _node(rule: ElementTree.Element) -> Node:
    attributes = {
        child.attrib["name"]: [
            item.attrib["value"] for item in child.iter() if "value" in item.attrib
        ]
        for child in rule
        if not child.tag.startswith("rule-") and "name" in child.attrib
    }
    label = Label.parse(rule.attrib["name"])
    declared = label._replace(name="".join(attributes.get("generator_name", ())) or label.name)
    return Node(label, rule.attrib["class"], declared, attributes)
