"""Small pieces of English that messages share."""


def count(number: int, noun: str, *, plural: str | None = None) -> str:
    """Write a number with its noun, as in `1 file` and `2 files`."""
    if number == 1:
        return f"1 {noun}"
    plural = plural or f"{noun}s"
    return f"{number} {plural}"


def in_words(value: str) -> str:
    """Write a result or a state as it is said: `not-run` becomes `not run`."""
    return value.replace("-", " ")
