"""Reading a manifest's `[adopted]` table, and with it the folder's files."""

import keyword
from collections.abc import Mapping

from tfpatch.ground.system.files import File
from tfpatch.model.layout import places
from tfpatch.model.ops import roles
from tfpatch.model.sets.adopted import includes, sorting
from tfpatch.model.sets.model import Adopted, NewFile
from tfpatch.model.sets.table import Table, path_problem

_KEYS = ("import_as", "exclude", "tests", "requirements")


def read(top: Table, contents: Mapping[str, File], *, name: str, source: str) -> Adopted:
    """Return what the table says, with the files that the folder has now."""
    table = Table(top.required("adopted", dict), where=f"{top.where}: [adopted]", keys=_KEYS)
    import_as = table.optional("import_as", str) or ""
    if import_as and not is_module_name(import_as):
        raise table.error(f'`import_as` must be a name such as "acme.ops", not {import_as!r}')

    used = sorting.used_files(contents, exclude=table.strings("exclude") or ())
    for path in used:
        problem = path_problem(path)
        if problem:
            raise table.error(f"{path!r} {problem}; rename it, or name it in `exclude`")

    all_tests = [path for path, file in used.items() if sorting.is_test(path, file.data)]
    tests = _chosen_tests(table, all_tests)
    for path in set(all_tests) - set(tests):
        del used[path]

    folder = f"{places.ADOPTED}/{as_identifier(name)}"
    return Adopted(
        source=source,
        import_as=import_as,
        folder=folder,
        files=_entries(used, folder=folder, import_as=import_as),
        tests=tuple(tests),
        requirements=table.requirements("requirements"),
    )


def is_module_name(name: str) -> bool:
    """Whether `import` can take this dotted name."""
    return all(part.isidentifier() and not keyword.iskeyword(part) for part in name.split("."))


def as_identifier(set_name: str) -> str:
    """Spell a set's name so that a Python package and a Bazel rule can have it."""
    name = "".join(character if character.isalnum() else "_" for character in set_name)
    return name if is_module_name(name) else f"ops_{name}"


def _chosen_tests(table: Table, all_tests: list[str]) -> list[str]:
    patterns = table.strings("tests")
    if patterns is None:
        return all_tests
    for pattern in patterns:
        if not any(sorting.matches(path, [pattern]) for path in all_tests):
            raise table.error(f"`tests`: {pattern!r} matches no test")
    return [path for path in all_tests if sorting.matches(path, patterns)]


def _entries(used: Mapping[str, File], *, folder: str, import_as: str) -> tuple[NewFile, ...]:
    """Give each file the same place below `folder` that it has in the set."""
    moved = includes.with_generated_headers({path: f"{folder}/{path}" for path in used})
    entries: list[NewFile] = []
    for path, file in used.items():
        if roles.is_compiled(path):
            data = includes.rewritten(file.data, path=path, places=moved, import_as=import_as)
            file = File(data, file.mode)
        entry = NewFile(
            file=moved[path],
            contents=file,
            source=path,
            origin="adopted",
            is_listed=False,
            index=len(entries),
        )
        entries.append(entry)
    return tuple(entries)
