"""A Bazel target for each test file."""

from collections.abc import Mapping, Sequence

from tfpatch.ground.system.errors import Misfit
from tfpatch.ground.text.starlark.buildifier import Value
from tfpatch.model.layout import places
from tfpatch.model.layout.packages import stem, within
from tfpatch.plan.draft import Draft
from tfpatch.plan.wiring import deps
from tfpatch.plan.wiring.parts import Parts


def wire_op_tests(draft: Draft, parts: Parts) -> None:
    for path in parts.tests:
        wire_test(draft, path, [parts.definition, *parts.kernels], parts.op.deps, {})


def wire_test(
    draft: Draft,
    path: str,
    sources: Sequence[str],
    listed: Mapping[str, Sequence[str]],
    options: Mapping[str, Value],
) -> None:
    """`sources` are the C++ files under test; `options` go to a new Python test."""
    draft.tests.append(path)
    packages = draft.packages
    package = packages.label_of(path).package
    library, owner = packages.compiler_of(path), packages.test_of(path)
    if library and not owner and path.endswith(".cc"):
        raise Misfit(
            f"{path} would be compiled into {library.label}; move the test to {places.KERNELS}"
        )
    attributes: dict[str, Value] = {
        "name": stem(path),
        "size": "small",
        "srcs": [within(package, path)],
    }
    if path.endswith(".cc"):
        if not owner:
            attributes["deps"] = [places.TEST_MAIN.written_in(package)]
            draft.add_rule(package, places.cc_test_macro(packages), attributes)
        if draft.is_new(path):
            tested = [places.compiler_of(packages, source) for source in sources]
            deps.depend(draft, places.compiler_of(packages, path), tested)
    elif not path.endswith(".py"):
        raise Misfit(f"{path}: a test is a .py or a .cc file")
    elif not owner:
        needed = [label.written_in(package) for label in deps.labels_for(draft, [path], package)]
        attributes |= {**options, places.py_test_deps_attribute(packages): needed}
        if stem(path) in packages.rules(package):  # its C++ twin, in a package that holds both
            attributes |= {"name": f"{stem(path)}_py", "main": within(package, path)}
        draft.add_rule(package, places.py_test_macro(packages), attributes)
    if rule := packages.test_of(path):
        deps.complete_rule(draft, rule, path, listed, "tests")
