"""What to do next, after a run that has failed in a well-known way."""

import re

from tfpatch.effects.results.report import Result, RunReport

# What g++, clang and Python say of code that was written for other versions.
_SIGNS_OF_OTHER_VERSIONS = re.compile(
    r"is not a member of|no member named"
    r"|SyntaxError|TabError|name '(xrange|unicode|basestring)' is not defined"
    r"|module '[\w.]*tensorflow[\w.]*' has no attribute|'int' object has no attribute 'value'"
    r"|eager execution"
)
_LACKS_CUDA = re.compile(r"cuda_runtime\w*\.h(: No such file|' file not found)")

_CHECK = (
    "if this was written for Python 2 or for another TensorFlow, "
    "`tfpatch check SET --release VERSION` names the edits that it needs"
)
_CUDA = "this code needs CUDA's headers, so put nvcc on PATH and leave out --no-cuda"


def after_failure(report: RunReport) -> list[str]:
    """Return the notes that suit a run's errors."""
    logs = [target.log_tail for target in report.targets if target.result is Result.FAILED]
    errors = "\n".join([*logs, *report.problems])
    notes = []
    if _SIGNS_OF_OTHER_VERSIONS.search(errors):
        notes.append(_CHECK)
    if _LACKS_CUDA.search(errors):
        notes.append(_CUDA)
    return notes
