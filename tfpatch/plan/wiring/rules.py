"""The one list of wiring rules, which `apply`, `check` and `check --fix` all go through.

To add a rule, subclass WiringRule and list it here.
"""

from tfpatch.plan.wiring import (
    benchmarks,
    building,
    data_of_tests,
    dep_lists,
    exclusions,
    flag_lists,
    linking,
    proto_libraries,
    public_api,
    python_package,
    xla_allowlist,
)
from tfpatch.plan.wiring.rule import WiringRule

# A rule may count on the edits of those above it. The order also decides where new BUILD rules of
# one kind go, so moving a line changes the diffs of existing sets.
RULES: tuple[WiringRule, ...] = (
    proto_libraries.ProtosAreBuilt(),
    building.DefinitionIsBuilt(),
    linking.OpLibraryIsLinked(),
    building.KernelsAreBuilt(),
    linking.KernelsAreLinked(),
    building.XlaKernelsAreBuilt(),
    linking.XlaKernelsAreLinked(),
    python_package.PythonIsGenerated(),
    building.WrapperIsBuilt(),
    python_package.WrapperIsImported(),
    python_package.WrapperIsLinked(),
    building.GradientIsBuilt(),
    python_package.GradientIsImported(),
    python_package.GradientIsLinked(),
    python_package.GeneratedModuleIsLinked(),
    dep_lists.DepsAreListed(),
    public_api.NamespacesAreListed(),
    public_api.NamesAreInGoldens(),
    exclusions.UnusedTensorsAreListed(),
    xla_allowlist.XlaKernelIsAllowed(),
    building.TestsAreBuilt(),
    data_of_tests.DataIsListed(),
    benchmarks.BenchmarksAreBuilt(),
    flag_lists.FlagsAreListed(),
)
