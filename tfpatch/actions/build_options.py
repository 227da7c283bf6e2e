"""The rules on which options of a build go together. Nothing slow is imported here."""

from tfpatch.actions.boundary import WrongUsage
from tfpatch.effects.bazel.options import BuildOptions, Scope

_CLASHES = (
    ("--prebuilt", "--scope"),
    ("--prebuilt", "--configure"),
    ("--prebuilt", "--pip-package"),
    ("--python", "--wheel"),
)


def parse_test_scope(name: str) -> Scope:
    """Return the scope of this name, which must be one that has tests."""
    scopes = [scope for scope in Scope if scope is not Scope.COMPILE]
    if name not in scopes:
        raise WrongUsage(f"--scope: {name!r} is not one of {', '.join(scopes)}.")
    return Scope(name)


def flags_in_use(options: BuildOptions) -> set[str]:
    """Name the options that were given, as the command line spells them.

    The caches are left out, since they may come from the environment.
    """
    values = {
        "--prebuilt": options.prebuilt,
        "--wheel": options.wheel,
        "--python": options.python,
        "--scope": options.scope is not Scope.OWN,
        "--configure": options.configure,
        "--pip-package": options.pip_package,
        "--bazel": options.bazel,
    }
    return {flag for flag, value in values.items() if value}


def require_consistent(options: BuildOptions, *, for_tests: bool) -> None:
    """Refuse options that contradict each other, or that would have no effect."""
    flags = flags_in_use(options)
    for first, second in _CLASHES:
        if first in flags and second in flags:
            raise WrongUsage(f"{first} and {second} do not go together.")

    if for_tests and options.scope is Scope.COMPILE:
        raise WrongUsage("--scope compile has no tests. Use it with bazel-build.")
    if options.python and not _is_program(options.python):
        raise WrongUsage(f"--python: {options.python} is not a program.")
    if options.wheel and not options.prebuilt:
        raise WrongUsage("--wheel needs --prebuilt.")
    if options.python and not (options.prebuilt or options.configure):
        raise WrongUsage("--python needs --prebuilt or --configure.")


def _is_program(name: str) -> bool:
    # shutil loads three compression libraries, and every `apply` imports this module.
    import shutil

    return shutil.which(name) is not None
