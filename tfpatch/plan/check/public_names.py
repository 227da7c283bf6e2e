"""Names under `tf.`: that each is exported once, and that those which a test uses exist."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tfpatch.ground.system.errors import did_you_mean
from tfpatch.model.layout import goldens, places, versions
from tfpatch.model.layout.api import Export
from tfpatch.model.layout.python_code import Module
from tfpatch.model.ops import roles
from tfpatch.plan import exports
from tfpatch.plan.exports import Exported
from tfpatch.plan.findings import Finding, line_of
from tfpatch.plan.subject import Subject

# The goldens list these namespaces in part, or not at all.
_NOT_IN_GOLDENS = (
    r"compat|contrib|keras|estimator|summary|python|core|compiler|tools|lite|tsl|examples|_\w*"
    r"|adopted|cc|dtensor|security"
)
# The package's template adds this one by hand.
_ADDED_TO_COMPAT_V2 = "tensorflow.compat.v2.enable_v2_behavior"
# In `tensorflow.compat.v1.compat.v2.x`, the last version counts.
_PUBLIC_NAME = r"tensorflow(?:\.compat\.v(?P<version>[12]))*\.(?P<name>.+)"


class _Place(NamedTuple):
    path: str
    line: int


# Names that are exported.


def exported_once(subject: Subject, names: Sequence[Exported]) -> Iterator[Finding]:
    """Check that no two of these exports give one name, and that none takes a stock name."""
    places_by_key: dict[tuple[int, str], list[_Place]] = defaultdict(list)
    for path, export in names:
        places_by_key[export.key].append(_Place(path, export.line))
    exporting_files = {name.path for name in names}

    for path, export in names:
        here = _Place(path, export.line)
        others = [place for place in places_by_key[export.key] if place != here]
        if not others:
            others = _stock_exporters(subject, export, but_for=here)
        if not others:
            continue
        # Where an op and its wrapper give one name, only the wrapper gets the finding.
        if not roles.is_python(path) and any(other.path in exporting_files for other in others):
            continue
        yield _exported_twice(export, here=here, other=others[0])


def _stock_exporters(subject: Subject, export: Export, *, but_for: _Place) -> list[_Place]:
    """Return the other places that export a name which TensorFlow had before the changes."""
    if export.name.startswith("raw_ops.") or goldens.entry(subject.base, export) is None:
        return []
    for earlier in exports.in_changed_files(subject, in_base=True):
        if earlier.export.key == export.key:  # it stays in a changed file, or moves between two
            return []

    others = [place for place in _python_exporters(subject, export) if place != but_for]
    if others or not subject.is_changed(but_for.path):
        return others
    # Something else, such as another op, exports it. Its golden is the nearest sign of that.
    golden = goldens.path_of(export)
    return [_Place(golden, line_of(subject.read(golden), f'"{export.last}"'))]


def _python_exporters(subject: Subject, export: Export) -> list[_Place]:
    """Return each place in TensorFlow's Python that exports a name."""
    name = re.escape(export.name.encode())
    in_decorator = re.compile(rb"""tf_export\([^)]*["']%s["']""" % name)
    exporters = []
    for path in subject.index.modules_with(export.name, [places.PYTHON]):
        if not in_decorator.search(subject.read(path)):  # which spares parsing it
            continue
        for other in exports.in_file(subject.tree, path):
            if other.key == export.key:
                exporters.append(_Place(path, other.line))
    return exporters


def _exported_twice(export: Export, *, here: _Place, other: _Place) -> Finding:
    fix = "Choose another name."
    if roles.is_cpp_source(here.path) or roles.is_cpp_source(other.path):
        fix = "Mark the op `visibility: HIDDEN` in python_api."
    return Finding(
        code="exported-twice",
        file=here.path,
        line=here.line,
        cause=f"tf.{export.name} is also exported, as {other.path}:{other.line} shows",
        fix=fix,
    )


# Names that are used.


def used(subject: Subject, path: str) -> Iterator[Finding]:
    """Check that each name under `tf.` that a module uses is exported."""
    yield from used_in(subject, subject.module(path), path=path)


def used_in(subject: Subject, module: Module, *, path: str) -> Iterator[Finding]:
    """Do as `used` does, for a module that stands for the file at `path`."""
    for use in module.uses:
        match = re.fullmatch(_PUBLIC_NAME, use.name)
        if not match or use.name == _ADDED_TO_COMPAT_V2:
            continue
        public_api = _PublicApi.of(subject)
        name = match["name"]
        version = int(match["version"] or public_api.default_version)
        unknown = public_api.first_unknown(version, name)
        if not unknown:
            continue
        if version == 2 and not public_api.first_unknown(1, name):
            yield Finding(
                code="v1-only-name",
                file=path,
                line=use.line,
                cause=f"tf.{name} is exported for the v1 API only",
                fix=f"Write tf.compat.v1.{name}.",
            )
        elif public_api.is_certainly_missing(unknown):
            cause = f"tf.{unknown} is not exported{public_api.suggestion(version, unknown)}"
            fix = "Use the name that tf_export gives."
            if version == 1 and public_api.is_stock(2, name):
                cause = f"tf.{name} is exported for the v2 API only"
                fix = f"Write tf.compat.v2.{name}."
            yield Finding(code="not-exported", file=path, line=use.line, cause=cause, fix=fix)


def v1_only_arguments(subject: Subject, module: Module, *, path: str) -> Iterator[Finding]:
    """Find each call of a v2 function with a keyword that only its v1 namesake takes."""
    for use in module.uses:
        match = re.fullmatch(_PUBLIC_NAME, use.name)
        if not match or match["version"] == "1" or not use.call or not use.call.keywords:
            continue
        name = match["name"]
        old = goldens.keywords_taken(subject.base, Export(api_version=1, name=name))
        new = goldens.keywords_taken(subject.base, Export(api_version=2, name=name))
        if old is None or new is None:
            continue
        for keyword in use.call.keywords:
            if keyword.arg in old and keyword.arg not in new:
                yield Finding(
                    code="v1-only-name",
                    file=path,
                    line=use.line,
                    cause=f"tf.{name} takes {keyword.arg} in the v1 API only",
                    fix=f"Write tf.compat.v1.{name}.",
                )


class _PublicApi:
    """The public names of a tree under check: the stock ones, and those that its changes export.

    Stock names are read from the goldens as they were before the changes, so that an entry left
    over from a renamed function does not count.
    """

    @classmethod
    def of(cls, subject: Subject) -> "_PublicApi":
        """Return the one that all the files of a subject share."""
        if cls not in subject.memo:
            subject.memo[cls] = cls(subject)
        public_api: _PublicApi = subject.memo[cls]
        return public_api

    def __init__(self, subject: Subject) -> None:
        self._subject = subject
        self.default_version = min(versions.release(subject.tree).major, 2)

        own = [name.export for name in exports.in_changed_files(subject)]
        own += exports.in_file(subject.tree, places.USER_OPS_PY)
        self._own_keys = {export.key for export in own}
        self._own_names = {export.name for export in own}
        # The namespaces that hold an own name directly, and all those that lead to one.
        self._own_homes = set()
        self._own_namespaces = set()
        for export in own:
            self._own_homes.add((export.api_version, ".".join(export.namespace)))
            for depth in range(1, len(export.namespace) + 1):
                self._own_namespaces.add((export.api_version, ".".join(export.namespace[:depth])))

        # Tests use the same few names again and again.
        self._first_unknown: dict[tuple[int, str], str | None] = {}
        self._is_near_an_own_name: dict[str, bool] = {}

    def first_unknown(self, version: int, name: str) -> str | None:
        """Return the shortest start of a dotted name that nothing exports, if that is known."""
        if (version, name) not in self._first_unknown:
            self._first_unknown[version, name] = self._follow(version, name.split("."))
        return self._first_unknown[version, name]

    def _follow(self, version: int, parts: list[str]) -> str | None:
        if re.fullmatch(_NOT_IN_GOLDENS, parts[0]):
            return None
        for depth in range(1, len(parts) + 1):
            export = Export(api_version=version, name=".".join(parts[:depth]))
            if export.key in self._own_keys:
                return None
            entry = goldens.entry(self._subject.base, export)
            if entry is None and export.key not in self._own_namespaces:
                return export.name if self._is_unknown(export) else None
            # The members of a class or of any other value are not followed.
            if entry is not None and "module" not in entry:
                return None
        return None

    def _is_unknown(self, export: Export) -> bool:
        """Whether nothing exports a name that the goldens lack, as far as source can tell."""
        has_golden = self._subject.base.read(goldens.path_of(export)) is not None
        home = (export.api_version, ".".join(export.namespace))
        if not has_golden and home not in self._own_homes:
            return False
        # The goldens may be behind the source.
        if export.name.split(".")[0] == "raw_ops" and self._subject.index.definitions(export.last):
            return False
        return not _python_exporters(self._subject, export)

    def is_stock(self, version: int, name: str) -> bool:
        """Whether the goldens list a name."""
        return goldens.entry(self._subject.base, Export(api_version=version, name=name)) is not None

    def is_certainly_missing(self, name: str) -> bool:
        """Whether to report an unknown name.

        A small tree, such as the sample, has goldens for only a few names. There, only a name that
        looks like a slip for one of the changes' own is reported.
        """
        if self.is_stock(2, "constant"):
            return True
        if name not in self._is_near_an_own_name:
            self._is_near_an_own_name[name] = bool(did_you_mean(name, self._own_names))
        return self._is_near_an_own_name[name]

    def suggestion(self, version: int, name: str) -> str:
        """Return a clause that suggests the nearest exported name, or "" where none is near."""
        stock = goldens.siblings(self._subject.base, Export(api_version=version, name=name))
        return did_you_mean(name, [*self._own_names, *stock])
