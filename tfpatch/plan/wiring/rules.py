"""The one list of wiring rules, which `apply`, `check` and `check --fix` all go through.

To add a rule, subclass WiringRule and list it here.
"""

from tfpatch.plan.wiring import (
    building,
    dep_lists,
    exclusions,
    further_parts,
    linking,
    public_api,
    python_package,
    xla_allowlist,
)
from tfpatch.plan.wiring.rule import WiringRule

# A rule may count on the edits of those above it. The order also decides where new BUILD rules of
# one kind go, so moving a line changes the diffs of existing sets.
RULES: tuple[WiringRule, ...] = (
    further_parts.ProtosAreBuilt(),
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
    further_parts.DataIsListed(),
    further_parts.BenchmarksAreBuilt(),
    further_parts.FlagsAreListed(),
)
