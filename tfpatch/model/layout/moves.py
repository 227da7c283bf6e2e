"""Where a rule has gone when its package was split."""

import posixpath
from collections.abc import Callable, Iterator

from tfpatch.ground.text.starlark import build_file, buildifier
from tfpatch.ground.text.starlark.build_file import Call
from tfpatch.ground.text.starlark.labels import Label
from tfpatch.model.layout.packages import FILE_ATTRIBUTES, Packages, Rule, within


def new_home(packages: Packages, package: str, call: Call, old_build: bytes) -> Rule | None:
    """`call` is the rule as the package's older BUILD file had it."""
    return next(filter(None, _candidates(packages, package, call, old_build)), None)


def _candidates(
    packages: Packages, package: str, call: Call, old_build: bytes
) -> Iterator[Rule | None]:
    name = call.name or ""
    left = packages.rules(package).get(name)
    while left and left.kind == "alias" and left.deps and left.deps[0] != left.label:
        left = packages.rule(left.deps[0])
        if left and left.kind != "alias":
            yield left
    files = [
        file
        for file in build_file.parse(old_build).strings(call, "srcs", "hdrs")
        if ":" not in file
    ]
    for path in (posixpath.join(package, file) for file in files[:1]):
        if packages.tree.read(path):
            owners = [
                rule
                for rule in packages.owners(path)
                if rule.compiles and rule.label.package != package
            ]
            yield next(
                (rule for rule in owners if rule.label.name == name),
                owners[0] if len(owners) == 1 else None,
            )
    # Its files may have moved too. The name must then be found once below, on a rule with a file of the same name.
    names = {posixpath.basename(file) for file in files}
    folders = (
        posixpath.join(package, entry[:-1])
        for entry in packages.tree.entries(package)
        if entry.endswith("/")
    )
    below = [
        rule
        for folder in folders
        if (rule := packages.rules(folder).get(name)) and rule.kind != "alias"
    ]
    if len(below) == 1 and (not names or any(map(below[0].holds, names))):
        yield below[0]


def translator(
    packages: Packages, package: str, rule: Rule, old_build: bytes
) -> Callable[[str, str], str]:
    """Respells an item of a rule that was in `package`, for the place where that rule is now."""
    home = rule.label.package

    def translate(attribute: str, item: str) -> str:
        if attribute in FILE_ATTRIBUTES and ":" not in item:
            path = posixpath.join(package, item)
            return within(home, path) if path.startswith(f"{home}/") else item
        if not buildifier.is_unordered(attribute) or attribute == "tags":
            return item
        label = Label.parse(item, package)
        call = (
            build_file.parse(old_build).rules.get(label.name)
            if label[:2] == ("", package)
            else None
        )
        moved = new_home(packages, package, call, old_build) if call else None
        is_in_place = (stays := packages.rule(label)) and stays.kind != "alias"
        return (moved.label if moved and not is_in_place else label).written_in(home)

    return translate
