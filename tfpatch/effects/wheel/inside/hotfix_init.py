"""A hotfix for one version of TensorFlow, packaged by tfpatch.

Import it before TensorFlow, in each process. Then the fix is in place, or the import has raised.
"""

# `tfpatch package` ships this file as a hotfix's __init__.py, beside the modules that it imports
# and hotfix.json. Paths in that are relative to this folder, and it has these keys:
#     tensorflow        the one version that the fix is for
#     owns              the files of TensorFlow's source that it replaces or adds
#     stock_modules     the SHA-256 of each module that it replaces, by its path below site-packages
#     modules           and `generated`: what _staged_modules.py takes
#     api_defs          those of the ops that it defines again
#     description       what to graft, as _graft.py describes it
#     replaces_kernels  whether any stock kernel gives way to one of higher priority
#     onednn            what oneDNN would run in its own way, past the fix
#     needs             the system's libraries that it links
#
# The package should show its users only its new ops. So the imports are inside the functions, and
# every other name here starts with an underscore.

from __future__ import annotations

import typing as _typing

_ONEDNN_SWITCH = "TF_ENABLE_ONEDNN_OPTS"
_Facts = _typing.Dict[str, _typing.Any]


def _apply_once() -> dict[str, object]:
    """Put the fix in place, unless it is already. Return its new functions and classes by name."""
    import json
    import os
    import sys

    with open(_locate("hotfix.json"), encoding="utf-8") as stream:
        facts = json.load(stream)

    # All hotfixes in a process share this list, so its name and its keys must stay as they are.
    earlier_fixes = vars(sys).setdefault("_tfpatch_hotfixes", [])
    folder = os.path.realpath(_locate("."))
    for earlier in earlier_fixes:
        if earlier["folder"] == folder and earlier["members"] is not None:
            return dict(earlier["members"])
        if earlier["folder"] == folder:
            raise _refusal("has failed to load once, and may be half in place. Start Python again.")
        shared = sorted(set(earlier["owns"]) & set(facts["owns"]))
        if shared:
            raise _refusal(
                f"and {earlier['name']} both replace {shared[0]}, so one fix would undo the other. "
                "Package the two changes together."
            )

    _prepare(facts)
    this_fix = {"name": __name__, "folder": folder, "owns": facts["owns"], "members": None}
    earlier_fixes.append(this_fix)
    members = _apply(facts)
    this_fix["members"] = members
    return members


def _prepare(facts: _Facts) -> None:
    """Do the checks and settings that must come before TensorFlow's import."""
    import os
    import sys

    if "tensorflow" in sys.modules:
        _require_version(facts, sys.modules["tensorflow"].__version__)
        if facts["stock_modules"]:
            raise _refusal(
                "replaces modules of TensorFlow, which is imported already. Import it first. "
                "If two hotfixes must each be first, package their changes together."
            )
        return

    # Another version must not be imported with our modules, even if the caller goes on without us.
    site = _site_of_tensorflow(facts)
    installed_version = _installed_version(site)
    if installed_version:
        _require_version(facts, installed_version)
    _require_stock_modules(facts, site)
    if facts["onednn"]:
        os.environ.setdefault(_ONEDNN_SWITCH, "0")


def _apply(facts: _Facts) -> dict[str, object]:
    import sys

    modules = [{**module, "file": _locate(module["file"])} for module in facts["modules"]]
    _part("staged_modules").install(modules, facts["generated"])
    try:
        import tensorflow as tf
    except ImportError as error:
        raise _other_version(facts, f"which cannot be imported: {error}") from error
    _require_version(facts, tf.__version__)

    description = _with_absolute_paths(facts["description"])
    if description["library"]:
        _require_that_no_op_has_run()
        if facts["onednn"]:
            _require_no_onednn(facts["onednn"])
        if facts["replaces_kernels"]:
            _require_only_cpus(tf)
        _load_library(tf, description["library"], facts)

    graft = _part("graft")
    members = list(graft.graft(description))
    for module in modules:
        if module["name"] in sys.modules:
            members += graft.publish_new_names(sys.modules[module["name"]])

    public_members = {}
    for member in members:
        for dotted_name in graft.public_names(member):
            public_members[dotted_name.rpartition(".")[2]] = member
    return public_members


def _load_library(tf: _typing.Any, path: str, facts: _Facts) -> None:
    """Register the library's ops and kernels, and update the functions of redefined ops."""
    import ctypes

    def ask(function_name: str) -> list[str]:
        function = ctypes.CDLL(path)[function_name]
        function.restype = ctypes.c_char_p
        lines: list[str] = function().decode(errors="replace").splitlines()
        return lines

    wrappers = _part("wrappers")
    stock_ops = wrappers.registered_ops()
    try:
        tf.load_op_library(path)
    except tf.errors.NotFoundError as error:
        needs = "".join(f" It needs the system's {name}." for name in facts["needs"])
        raise _refusal(f"cannot load its library: {error.message}.{needs}") from error
    errors = ask("tfpatch_definition_errors")
    if errors:
        raise _refusal(f"cannot define its ops: {errors[0]}")

    changed_ops = ask("tfpatch_changed_ops")
    current_ops = wrappers.registered_ops() if changed_ops else {}
    api_defs = [_locate(api_def) for api_def in facts["api_defs"]]
    for op in changed_ops:
        _part("redefined_ops").update(
            stock_ops[op], current_ops[op], api_def_files=api_defs, on_use=lambda: None
        )


# Is it the TensorFlow that the fix was proved on?


def _require_version(facts: _Facts, version: str) -> None:
    import re

    # pip writes 2.16.0rc0 where TensorFlow writes 2.16.0-rc0.
    parts = re.compile(r"\d+|[a-z]+")
    if parts.findall(version) != parts.findall(facts["tensorflow"]):
        raise _other_version(facts, f"and this is {version}. Install that version.")


def _site_of_tensorflow(facts: _Facts) -> str:
    """Find the folder that TensorFlow is installed in, without importing it."""
    import importlib.util
    import os

    spec = importlib.util.find_spec("tensorflow")
    if not spec or not spec.origin:
        raise _other_version(facts, "which is not installed.")
    return os.path.dirname(os.path.dirname(spec.origin))


def _installed_version(site: str) -> str | None:
    """Read the version in pip's records, if just one of those lists TensorFlow's package."""
    import glob
    import os

    versions = set()
    for record in glob.glob(os.path.join(glob.escape(site), "*t[ef]*.dist-info", "RECORD")):
        with open(record, "rb") as stream:
            if any(line.startswith(b"tensorflow/__init__.py,") for line in stream):
                name = os.path.basename(os.path.dirname(record))
                versions.add(name[: -len(".dist-info")].rpartition("-")[2].partition("+")[0])
    return versions.pop() if len(versions) == 1 else None


def _require_stock_modules(facts: _Facts, site: str) -> None:
    """Refuse to replace a module that someone else has changed, whose change would be lost."""
    import hashlib
    import os

    for path, expected_digest in facts["stock_modules"].items():
        file = os.path.join(site, path)
        digest = None
        if os.path.isfile(file):
            with open(file, "rb") as stream:
                digest = hashlib.sha256(stream.read()).hexdigest()
        if digest != expected_digest:
            raise _other_version(facts, f"and {file} is not the file that that version has.")


# Would the fix take effect?


def _require_that_no_op_has_run() -> None:
    """Refuse a TensorFlow that has started. It keeps the kernels that it has made, as XLA does."""
    from tensorflow.python.client import session
    from tensorflow.python.eager import context

    has_context = getattr(context.context_safe(), "_context_handle", None)
    if has_context or session._python_session_create_counter.get_cell().value():
        raise _refusal(
            "comes too late: TensorFlow has run an op or made a session, and would go on "
            "using its stock code. Import it first."
        )


def _require_no_onednn(bypassed: list[str]) -> None:
    import importlib

    # The function has moved twice.
    for name in ("util._pywrap_util_port", "_pywrap_util_port", "pywrap_tensorflow"):
        try:
            module = importlib.import_module(f"tensorflow.python.{name}")
        except ImportError:
            continue
        if not module.IsMklEnabled():
            return
        break
    raise _refusal(
        f"would be bypassed by oneDNN, which is on and has its own code for {bypassed[0]}. "
        f"Import it before TensorFlow, and leave {_ONEDNN_SWITCH} unset or 0."
    )


def _require_only_cpus(tf: _typing.Any) -> None:
    """Refuse a process that has an accelerator. Ops go to the kernel of the highest priority."""
    for device in tf.config.experimental.get_visible_devices():
        if not device.device_type.endswith("CPU"):
            raise _refusal(
                f"replaces kernels for the CPU only, and would move their ops off {device.name}. "
                'Hide that device, as with CUDA_VISIBLE_DEVICES="", or build TensorFlow instead.'
            )


# Helpers.


def _refusal(predicate: str) -> ImportError:
    return ImportError(f"{__name__} {predicate}")


def _other_version(facts: _Facts, ending: str) -> ImportError:
    return _refusal(f"is a hotfix for exactly TensorFlow {facts['tensorflow']}, {ending}")


def _locate(path: str) -> str:
    import os

    return os.path.join(os.path.dirname(os.path.abspath(__file__)), path)


def _part(name: str) -> _typing.Any:
    import importlib

    return importlib.import_module(f"{__name__}._{name}")


def _with_absolute_paths(description: _Facts) -> _Facts:
    return {
        **description,
        "library": description["library"] and _locate(description["library"]),
        "api_defs": [_locate(path) for path in description["api_defs"]],
        "appended": [(name, _locate(path)) for name, path in description["appended"]],
    }


_members = _apply_once()
globals().update(_members)
__all__ = sorted(_members)
