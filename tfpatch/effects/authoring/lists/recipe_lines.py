"""What the two kinds of recipe share: a line of the list, and the conditions that enclose it."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from tfpatch.ground.system.errors import BadInput
from tfpatch.model.sets import conditions

_ITEM = re.compile(
    r"""(?: "(?P<double>[^"\\]*)" | '(?P<single>[^']*)' | (?P<plain>[^\s"'#\[&*|>!].*?) )
        (?: \s+ (?P<comment>\#.*) )?""",
    re.VERBOSE,
)
_VARIABLE = re.compile(r"\$?\{\{\s*(\w+)\s*\}\}")


@dataclass(frozen=True, kw_only=True)
class Line:
    """One line of a recipe, without its ending."""

    text: str
    number: int  # counted from 1
    recipe: Path
    constants: Mapping[str, str]  # the recipe's variables that have one plain value

    @property
    def indent(self) -> int:
        return len(self.text) - len(self.text.lstrip())

    @property
    def is_comment(self) -> bool:
        return self.text.lstrip().startswith(("#", "{#"))

    @property
    def is_content(self) -> bool:
        """Whether it is YAML, and so neither blank, nor a comment, nor a statement of Jinja's."""
        is_statement = self.text.lstrip().startswith("{%")
        return bool(self.text.strip()) and not self.is_comment and not is_statement

    @property
    def is_item(self) -> bool:
        return self.text.lstrip().startswith("- ")

    def error(self, problem: str) -> BadInput:
        """Return an error about this line."""
        return BadInput(f"{self.recipe}:{self.number}: {problem}", problems=[self.text.strip()])

    def condition(self, text: str) -> str:
        """Return a part of the line as the text of a condition, or refuse it."""
        try:
            return conditions.parse(text).text
        except ValueError as error:
            raise self.error(f"this condition cannot be kept: {error}") from None

    def path_and_comment(self, text: str) -> tuple[str, str]:
        """Read a part of the line that names one patch."""
        item = _ITEM.fullmatch(text.strip())
        if not item:
            raise self.error("this is not the path of one patch")
        written = item["double"] or item["single"] or item["plain"] or ""
        path = _VARIABLE.sub(lambda name: self.constants.get(name[1], name[0]), written)
        if not path or re.search(r"[{}]|: ", path):
            raise self.error("this is not the path of one patch, and no template is run")
        return path.removeprefix("./"), item["comment"] or ""


def as_yaml(text: str) -> str:
    """Write a string as a YAML value, in quotes if it needs them."""
    if re.match(r"[\w(]", text) and not re.search(r": | #", text):
        return text
    return json.dumps(text, ensure_ascii=False)
