"""The rule that passes a manifest's flags on to Bazel. plan/run/flags.py reads them back."""

import shlex
from collections.abc import Sequence

from tfpatch.ground.system.errors import Misfit
from tfpatch.model.layout import naming, places
from tfpatch.model.ops import roles
from tfpatch.model.sets.model import XlaKernel
from tfpatch.plan.draft import Draft
from tfpatch.plan.wiring.building import SourcesAreBuilt
from tfpatch.plan.wiring.parts import Parts, XlaParts
from tfpatch.plan.wiring.rule import WiringRule


class FlagsAreListed(WiringRule):
    """The rules that compile an op's new C++ have the manifest's `copts` and `linkopts`."""

    code = SourcesAreBuilt.code

    def satisfy(self, draft: Draft, parts: Parts) -> None:
        _add_flags(draft, [parts.definition, *parts.kernels])

    def satisfy_xla(self, draft: Draft, kernel: XlaKernel, parts: XlaParts) -> None:
        _add_flags(draft, parts.kernels)


def _add_flags(draft: Draft, paths: Sequence[str]) -> None:
    patch_set = draft.patch_set
    if not patch_set.has_flags:
        return
    for path in filter(draft.is_new, filter(roles.is_c_or_cpp_source, paths)):
        rule = places.compiler_of(draft.packages, path)
        is_old = draft.base_packages.rule(rule.label) is not None
        is_shared = is_old and rule.label.name != naming.USER_OP_LIBRARY
        if is_shared or rule.call.name is None:
            raise Misfit(
                f"{rule.label} builds {path} with other sources, which `copts` and `linkopts` "
                "must not reach; give the file another name, or set the flags with an [[edit]]",
                path=path,
            )
        draft.add_items(rule, "copts", map(_for_bazel, patch_set.copts))
        if roles.is_gpu_code(path):
            draft.add_items(rule, "gpu_copts", map(_for_bazel, patch_set.gpu_copts))
        draft.add_items(rule, "linkopts", map(_for_bazel, patch_set.linkopts))


def _for_bazel(flag: str) -> str:
    """Keep a flag as it is: Bazel expands make variables in it, and splits it as a shell would."""
    return shlex.quote(flag).replace("$", "$$")
