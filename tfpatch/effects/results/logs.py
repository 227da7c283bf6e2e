"""Picking the lines of a long log that explain a failure."""

TAIL_LINES = 25
# An error needs more room than the end of a log, since compilers follow it with notes.
ERROR_LINES = 2 * TAIL_LINES

# How compilers word the lines that lead from the user's file to an error in a header.
_LEADING_PHRASES = ("included from", "required from", "In instantiation")
# unittest starts each failure with one of these words, below a line of equals signs.
_FAILURE_HEADINGS = ("FAIL: ", "ERROR: ")
_FAILURE_SEPARATOR = "=" * 20


def tail(log: str) -> str:
    """Return the last lines of a log."""
    return "\n".join(log.splitlines()[-TAIL_LINES:])


def telling_part(log: str) -> str:
    """Return the first failure that unittest printed, or else the end of the log."""
    failure: list[str] = []
    for line in log.splitlines():
        if failure and line.startswith(_FAILURE_SEPARATOR):
            break
        if failure or line.startswith(_FAILURE_HEADINGS):
            failure.append(line)

    if not failure:
        return tail(log)
    if len(failure) > 2 * TAIL_LINES:
        failure = [*failure[:TAIL_LINES], "...", *failure[-TAIL_LINES:]]
    return "\n".join(failure)


def first_lines(text: str) -> str:
    """Return the start of a text that may be very long."""
    return "\n".join(text.splitlines()[:TAIL_LINES])


def first_errors(log: str) -> str:
    """Return a compiler's output from its first error on, since later ones often follow from it."""
    lines = log.splitlines()
    start = 0
    for index, line in enumerate(lines):
        if "error" in line:
            start = index
            break

    # A template's error can lie in TensorFlow's headers. The lines before it lead there from the
    # user's file.
    while start > 0 and _leads_to_error(lines[start - 1]):
        start -= 1
    return "\n".join(lines[start : start + ERROR_LINES])


def _leads_to_error(line: str) -> bool:
    return any(phrase in line for phrase in _LEADING_PHRASES)
