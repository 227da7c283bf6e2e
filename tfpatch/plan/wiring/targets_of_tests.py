"""Gives each test file a Bazel target that is named after it."""

from collections.abc import Mapping, Sequence

from tfpatch.ground.system.errors import Misfit
from tfpatch.ground.text.starlark.buildifier import Value
from tfpatch.model.layout import naming, places
from tfpatch.model.layout.packages import within
from tfpatch.model.ops import roles
from tfpatch.plan.draft import Draft
from tfpatch.plan.wiring import deps, kernel_targets


def add(
    draft: Draft,
    path: str,
    *,
    tested: Sequence[str],
    stated_deps: Sequence[str],
    options: Mapping[str, Value],
) -> None:
    """See that a test has a target, with all its deps.

    `tested` are the C++ files under test. `options` are further attributes for a new Python test.
    """
    draft.tests.append(path)
    if roles.is_cpp_source(path):
        _add_cpp_test(draft, path, tested)
    elif roles.is_python(path):
        _add_python_test(draft, path, options)
    else:
        raise Misfit("a test is a .py or a .cc file").in_file(path)

    rule = draft.packages.test_of(path)
    if rule:
        deps.complete_rule(draft, rule, path, stated=stated_deps)


def _common_attributes(package: str, path: str) -> dict[str, Value]:
    return {"name": naming.stem(path), "size": "small", "srcs": [within(package, path)]}


def _add_cpp_test(draft: Draft, path: str, tested: Sequence[str]) -> None:
    packages = draft.packages
    if not packages.test_of(path):
        library = packages.compiler_of(path)
        if library:  # a glob takes it, as that of the user ops does
            cause = f"{path} would be compiled into {library.label}"
            raise Misfit(f"{cause}; move the test to {places.KERNELS}", path=path)

        package = packages.label_of(path).package
        test = _common_attributes(package, path)
        test["name"] = kernel_targets.free_name(
            draft, package=package, name=naming.stem(path), path=path
        )
        test["deps"] = [places.TEST_MAIN.written_in(package)]
        draft.add_rule(package, places.cc_test_macro(packages), test)

    # A test finds its op and kernel by name when it runs, so no #include shows these deps.
    if draft.is_new(path):
        libraries = [places.compiler_of(packages, source) for source in tested]
        deps.depend(draft, places.compiler_of(packages, path), libraries)


def _add_python_test(draft: Draft, path: str, options: Mapping[str, Value]) -> None:
    packages = draft.packages
    if packages.test_of(path):
        return
    package = packages.label_of(path).package
    test = _common_attributes(package, path) | dict(options)

    needed = deps.labels_for(draft, path, package=package)
    test[places.py_test_deps_attribute(packages)] = [label.written_in(package) for label in needed]

    if naming.stem(path) in packages.rules(package):
        file = within(package, path)
        test["main"] = file
        if draft.patch_set.adopted and "/" in file:  # its namesake is in another of the folders
            test["name"] = file.removesuffix(roles.PYTHON_ENDING).replace("/", "_")
        else:  # its C++ twin, in a package that holds both
            test["name"] = f"{naming.stem(path)}_py"
    draft.add_rule(package, places.py_test_macro(packages), test)
