"""Where a rule has gone when its package was split, as `python/BUILD` was into its subfolders."""

import posixpath
from collections.abc import Callable

from tfpatch.ground.text.starlark import build_file, buildifier
from tfpatch.ground.text.starlark.build_file import Call
from tfpatch.ground.text.starlark.labels import Label
from tfpatch.model.layout.packages import Packages, within
from tfpatch.model.layout.rules import FILE_ATTRIBUTES, Rule


def new_home(packages: Packages, package: str, call: Call, old_build: bytes) -> Rule | None:
    """Return the rule that an old one has become, or None where that is not certain.

    `call` is the rule as `old_build`, the package's older BUILD file, had it.
    """
    name = call.name or ""
    listed = build_file.parse(old_build).strings(call, "srcs", "hdrs")
    files = [item for item in listed if ":" not in item]
    return (
        _behind_alias(packages, package, name)
        or _holder_of_first_file(packages, package, name, files)
        or _namesake_below(packages, package, name, files)
    )


def _behind_alias(packages: Packages, package: str, name: str) -> Rule | None:
    """Follow the alias that a moved rule may have left behind."""
    rule = packages.rules(package).get(name)
    aliases = set()
    while rule and rule.kind == "alias":
        if not rule.deps or rule.label in aliases:
            return None
        aliases.add(rule.label)
        rule = packages.rule(rule.deps[0])
    if not aliases:
        return None
    return rule


def _holder_of_first_file(
    packages: Packages, package: str, name: str, files: list[str]
) -> Rule | None:
    """Return the rule of a newer package that now builds the old rule's first file."""
    if not files:
        return None
    path = posixpath.join(package, files[0])
    if not packages.tree.read(path):
        return None

    holders = []
    for rule in packages.owners(path):
        if rule.compiles and rule.label.package != package:
            if rule.label.name == name:
                return rule
            holders.append(rule)
    if len(holders) == 1:
        return holders[0]
    return None


def _namesake_below(packages: Packages, package: str, name: str, files: list[str]) -> Rule | None:
    """Return a rule that has moved into a subfolder with its files.

    Its name must be found there only once, on a rule that has a file of the same name.
    """
    namesakes = []
    for entry in packages.tree.entries(package):
        if entry.endswith("/"):
            subpackage = posixpath.join(package, entry.removesuffix("/"))
            rule = packages.rules(subpackage).get(name)
            if rule and rule.kind != "alias":
                namesakes.append(rule)
    if len(namesakes) != 1:
        return None

    rule = namesakes[0]
    if files and not any(rule.holds(posixpath.basename(file)) for file in files):
        return None
    return rule


def translator(
    packages: Packages, package: str, rule: Rule, old_build: bytes
) -> Callable[[str, str], str]:
    """Return a function that respells an attribute's item for a rule that has left `package`."""
    home = rule.label.package

    def translate(attribute: str, item: str) -> str:
        if attribute in FILE_ATTRIBUTES and ":" not in item:
            path = posixpath.join(package, item)
            if path.startswith(f"{home}/"):
                return within(home, path)
            return item
        holds_labels = buildifier.is_unordered(attribute) and attribute != "tags"
        if not holds_labels:
            return item
        label = _present_label(packages, package, Label.parse(item, package), old_build)
        return label.written_in(home)

    return translate


def _present_label(packages: Packages, package: str, label: Label, old_build: bytes) -> Label:
    """Return the label that a dep has now. One from the same package may have moved too."""
    if label.repository or label.package != package:
        return label
    in_place = packages.rule(label)
    if in_place and in_place.kind != "alias":
        return label
    old_call = build_file.parse(old_build).rules.get(label.name)
    if old_call is None:
        return label
    moved = new_home(packages, package, old_call, old_build)
    if moved is None:
        return label
    return moved.label
