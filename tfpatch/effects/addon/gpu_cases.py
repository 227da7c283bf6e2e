"""Finding the cases that need a GPU, in a test that ran without one.

Some skip themselves. Older ones just run their op, and fail because it has nowhere to run.
"""

import re
from collections.abc import Collection
from dataclasses import replace

from tfpatch.effects.results.report import Case, CaseVerdict, TargetReport
from tfpatch.model.layout import cpp
from tfpatch.model.ops import roles
from tfpatch.plan.run.description import RunDescription

_NAMES_A_GPU = re.compile(r"gpu|cuda|rocm", re.IGNORECASE)
# TensorFlow's errors in a graph, in eager mode, and for a node that has been placed.
_NO_KERNEL = re.compile(
    r"No OpKernel was registered to support Op '([^']+)'"
    r"|Could not find device for node: .*? = ([\w>]+)\["
    r"|No registered '([^']+)' OpKernel for '?CPU"
)
_LISTS_A_CPU_KERNEL = "device='CPU'"
_NO_DEVICE = re.compile(
    r"(explicitly assigned to|Could not satisfy (explicit )?device specification) \S*GPU:\d"
)
# A case with subtests has one error for each that failed.
_START_OF_ERROR = re.compile(r"\n(?=[\w.]+(?:Error|Exception)\b)")


def set_aside(target: TargetReport, description: RunDescription) -> bool:
    """Mark each case that needs a GPU as not run. Say whether those were the only failures."""
    had_failures = target.has_case(CaseVerdict.FAILED)
    gpu_ops = _gpu_only_ops(description) if had_failures else set()
    for position, case in enumerate(target.cases):
        if _needs_a_gpu(case, gpu_ops):
            target.cases[position] = replace(case, result=CaseVerdict.SKIPPED, needs_gpu=True)
    return had_failures and not target.has_case(CaseVerdict.FAILED)


def are_all(target: TargetReport) -> bool:
    """Whether a test ran no case, and each time a GPU was the reason."""
    if not target.skipped_every_case:
        return False
    return all(case.needs_gpu or _NAMES_A_GPU.search(case.skip_reason) for case in target.cases)


def past_their_errors(log: str, target: TargetReport) -> str:
    """Return unittest's log from the first failure that counts, if it has others too."""
    if not any(case.needs_gpu for case in target.cases):
        return log
    methods = []
    for case in target.cases:
        if case.result is CaseVerdict.FAILED:
            methods.append(re.escape(case.name.rpartition(".")[2]))
    heading = re.search(rf"^(FAIL|ERROR): ({'|'.join(methods)}) ", log, re.MULTILINE)
    return log[heading.start() :] if heading else log


def _needs_a_gpu(case: Case, gpu_ops: Collection[str]) -> bool:
    if case.result is CaseVerdict.FAILED:
        errors = _START_OF_ERROR.split(case.message)
        return all(_comes_of_having_no_gpu(error, gpu_ops) for error in errors)
    return bool(_NAMES_A_GPU.search(case.skip_reason))


def _comes_of_having_no_gpu(error: str, gpu_ops: Collection[str]) -> bool:
    no_kernel = _NO_KERNEL.search(error)
    if not no_kernel:
        return bool(_NO_DEVICE.search(error))
    # An op that has no kernel at all, or none for this type, is the author's mistake.
    op = "".join(no_kernel.groups(default=""))
    return op in gpu_ops and _LISTS_A_CPU_KERNEL not in error


def _gpu_only_ops(description: RunDescription) -> set[str]:
    """Read these from source, since a wheel without CUDA may register no kernel for them."""
    sources = []
    for path in description.added:
        is_source = roles.is_cpp_source(path) or roles.language(path) is roles.Language.CUDA
        if is_source and not roles.is_test_code(path):
            sources.append(description.files[path].data)
    return cpp.gpu_only_ops(sources)
