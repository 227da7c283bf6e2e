"""The rule that builds an op's C++ benchmarks. building.py has the check of the result."""

from tfpatch.ground.text.starlark.buildifier import Value
from tfpatch.model.layout import naming, places
from tfpatch.model.layout.packages import within
from tfpatch.plan.draft import Draft
from tfpatch.plan.wiring import deps, kernel_targets
from tfpatch.plan.wiring.building import SourcesAreBuilt
from tfpatch.plan.wiring.by_hand import is_wired_by_hand
from tfpatch.plan.wiring.parts import Parts
from tfpatch.plan.wiring.rule import WiringRule


class BenchmarksAreBuilt(WiringRule):
    """A C++ benchmark is a program of its own. It is no test, since it reports no case."""

    code = SourcesAreBuilt.code

    def satisfy(self, draft: Draft, parts: Parts) -> None:
        packages = draft.packages
        for path in parts.benchmarks:
            macro = places.cc_binary_macro(packages)
            if not macro or is_wired_by_hand(draft, path):
                continue
            if not packages.compiler_of(path):
                draft.add_rule(packages.label_of(path).package, macro, _program(draft, path))
            elif not draft.patch_set.adopted:  # where one benchmark may measure several ops
                continue

            # It finds its op and kernel by name when it runs, so no #include shows these deps.
            measured = [parts.definition, *parts.kernels]
            libraries = [places.compiler_of(packages, source) for source in measured]
            deps.depend(draft, places.compiler_of(packages, path), libraries)
            deps.complete(draft, path)


def _program(draft: Draft, path: str) -> dict[str, Value]:
    package = draft.packages.label_of(path).package
    return {
        "name": kernel_targets.free_name(draft, package=package, name=naming.stem(path), path=path),
        "testonly": 1,
        "srcs": [within(package, path)],
        "deps": [places.TEST_MAIN.written_in(package)],
    }
