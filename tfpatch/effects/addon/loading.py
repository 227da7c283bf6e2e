"""Loading a build into the wheel: what the worker is told, and what its findings mean."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from tfpatch.effects.addon import toolchain
from tfpatch.model.layout import naming, places
from tfpatch.model.ops import roles
from tfpatch.plan.run.description import RunDescription

# A module with one of these has an effect when it is imported, even if no test imports it.
_REGISTRATION = re.compile(rb"tf_export|RegisterGradient|NotDifferentiable")


def graft_document(
    description: RunDescription, *, library: str | None, locate: Callable[[str], str]
) -> dict[str, Any]:
    """Say what to load, in the form that wheel/inside/graft.py takes.

    `locate` gives the file that holds each path of the tree.
    """
    modules = {}
    public_modules = []
    for path in description.modules:
        name = naming.module_name(path)
        modules[name] = locate(path)
        if _REGISTRATION.search(description.files[path].data):
            public_modules.append(name)

    user_ops = naming.module_name(places.USER_OPS_PY)
    return {
        "library": library,
        "generated": {},  # for Bazel, which knows these modules by their C++ files
        "wrapped": description.generated_modules,
        "absent_ops": list(description.absent_ops),
        "api_defs": [locate(path) for path in description.api_defs],
        "modules": modules,
        "appended": [(user_ops, locate(path)) for path in description.user_wrappers],
        "public": public_modules,
    }


def shortest_names(names: Sequence[str]) -> list[str]:
    """Write public names as users do, leaving out `compat.v2.x` where `x` is there too."""
    shortest = []
    for name in names:
        if name.startswith("compat.v"):
            _, _, plain_name = name.split(".", maxsplit=2)
            if plain_name in names:
                continue
        shortest.append(f"tf.{name}")
    return shortest


def explain_error(error: str, description: RunDescription) -> str:
    """Say why the library did not load, and what to do about a symbol that it lacks."""
    undefined = re.search(r"undefined symbol: (\w+)", error)
    if not undefined:
        return f"the library did not load: {error}"

    symbol = toolchain.demangled(undefined[1])
    lines = [f"the library did not load: nothing defines {symbol}"]
    users = _files_that_name(symbol, description)
    if users:
        lines.append(f"It is named in {', '.join(users)}.")
    lines += [
        "If it is yours, define it in a .cc file of the set.",
        "A template needs an instantiation for these types.",
        "If it is TensorFlow's, the wheel does not export it, and only a full build can link it.",
        "If it is another library's, name that in the manifest's `linkopts`, or in LDFLAGS.",
    ]
    return "\n  ".join(lines)


def _files_that_name(symbol: str, description: RunDescription) -> list[str]:
    """List the sets' C++ files that use the last name in a demangled symbol."""
    without_parameters = symbol.rpartition("(")[0] or symbol
    # An operator has no name to search for, so its class's name is taken.
    qualified_name = re.sub(r"<.*>|\[abi:\w+\]|operator\W+$", "", without_parameters)
    names = re.findall(r"\w+", qualified_name)
    if not names:
        return []

    use = re.compile(rf"\b{names[-1]}\b\s*[(;{{:<]".encode())
    users = []
    for path, file in description.files.items():
        if roles.is_cpp(path) and use.search(file.data):
            users.append(description.shown(path))
    return users
