"""Puts changed code in place of the wheel's in a fork of the worker, and records what of it runs.

A *swap* is a JSON object with these keys:

    library          the library with the changed and the new C++, or null
    stock_libraries  the wheel's own
    redirects        the functions of the library that the wheel's callers should reach
    api_defs         the api_def files of the ops that the changed files define
    modules          and `generated`: what staged_modules.py takes

A job's *evidence* is a file with one JSON object to a line. Each has some of these keys:

    ran             for each Python file, lines that ran in a case that passed
    used_ops        ops whose definitions such a case used
    missing_module  a module for want of which the test could not start
    needs_launcher  true if it could not start because Bazel did not launch it
"""

from __future__ import annotations

import ctypes
import functools
import json
import os
import sys
from typing import Any

import tensorflow as tf

import case_choice  # type: ignore[import-not-found,unused-ignore]
import case_report  # type: ignore[import-not-found,unused-ignore]
import graft
import inspect_ops
import line_marks  # type: ignore[import-not-found,unused-ignore]
import other_pythons  # type: ignore[import-not-found,unused-ignore]
import redefined_ops  # type: ignore[import-not-found,unused-ignore]
import redirects  # type: ignore[import-not-found,unused-ignore]
import run_cpp_test  # type: ignore[import-not-found,unused-ignore]
import run_test  # type: ignore[import-not-found,unused-ignore]
import staged_modules  # type: ignore[import-not-found,unused-ignore]
import wrappers


class _Swapped:
    """The swap, once it is loaded. It must precede the first op, or stock kernels stay in use."""

    def __init__(self, swap: dict[str, Any]) -> None:
        self.redirected: list[str] = []
        self._library: Any = None
        self._ops_called: set[str] = set()
        self._swap = swap
        staged_modules.install(swap["modules"], swap["generated"])
        if swap["library"]:
            self._load_library()

    @property
    def holds_a_change(self) -> bool:
        """Whether this process differs from the wheel by more than the helpers of tests."""
        has_module = any(module["is_measured"] for module in self._swap["modules"])
        return has_module or bool(self._library)

    def _load_library(self) -> None:
        path = self._swap["library"]
        stock_ops = wrappers.registered_ops()
        tf.load_op_library(path)
        self._library = ctypes.CDLL(path)
        errors = self._ask("tfpatch_definition_errors")
        if errors:
            raise RuntimeError("\n".join(errors))

        changed_ops = self._ask("tfpatch_changed_ops")
        current_ops = wrappers.registered_ops() if changed_ops else {}
        for op in changed_ops:
            redefined_ops.update(
                stock_ops[op],
                current_ops[op],
                api_def_files=self._swap["api_defs"],
                on_use=functools.partial(self._ops_called.add, op),
            )
        self.redirected = redirects.redirect(
            self._swap["redirects"], library=path, stock_libraries=self._swap["stock_libraries"]
        )

    def _ask(self, function_name: str) -> list[str]:
        """Call a function of registries.cc, and return the lines of its answer."""
        function = self._library[function_name]
        function.restype = ctypes.c_char_p
        lines: list[str] = function().decode(errors="replace").splitlines()
        return lines

    def add_new_ops(self, description: dict[str, Any]) -> list[Any]:
        """Graft the new ops, and publish the new names of the staged modules. Return them all."""
        members = list(graft.graft(description))
        for module in self._swap["modules"]:
            if module["is_measured"] and module["name"] in sys.modules:
                members += graft.publish_new_names(sys.modules[module["name"]])
        return members

    def forget_what_ran(self) -> None:
        line_marks.reset()
        self._ops_called.clear()
        if self._library:
            self._library.tfpatch_reset_counts()

    def save_what_ran(self, job: dict[str, Any]) -> None:
        used_ops = set(self._ops_called)
        if self._library:
            os.putenv("GCOV_PREFIX", job["counts"])
            used_ops.update(self._ask("tfpatch_save_counts"))
            os.putenv("GCOV_PREFIX", job["environment"]["GCOV_PREFIX"])
        _add_evidence(job["evidence"], {"ran": line_marks.ran(), "used_ops": sorted(used_ops)})


def _add_evidence(path: str, evidence: dict[str, Any]) -> None:
    # A case may have mocked `open`.
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o644)
    os.write(descriptor, json.dumps(evidence).encode() + b"\n")
    os.close(descriptor)


def inspect(request: dict[str, Any]) -> dict[str, Any]:
    """Load the swap. Answer as inspect_ops.py does, and add `redirected` and `executable`."""
    try:
        swapped = _Swapped(request["swap"])
    except (tf.errors.OpError, RuntimeError, OSError) as error:
        return {"load_error": getattr(error, "message", str(error))}

    description = request["description"]
    findings: dict[str, Any] = inspect_ops.inspect(
        description, lambda: swapped.add_new_ops(description)
    )
    findings["redirected"] = swapped.redirected
    findings["executable"] = line_marks.executable()
    return findings


def run(request: dict[str, Any], job: dict[str, Any]) -> None:
    """Run a job's cases with the swap in place. Only a case that passes leaves evidence.

    Beyond what serve.py lists, the job has `arguments`, `environment` and `package_folders` for the
    test, a `choice` for case_choice.py, the folder for gcov's `counts`, and the path for its
    `evidence`. A C++ test's job also has the `cpp_library` that it was built as, and
    `binds_deeply` for run_cpp_test.py.
    """
    os.environ.update(job["environment"])
    sys.path += job["package_folders"]
    swapped = _Swapped(request["swap"])
    swapped.add_new_ops(request["description"])

    case_report.BEFORE_EACH_CASE.append(swapped.forget_what_ran)
    case_report.AFTER_EACH_PASS.append(functools.partial(swapped.save_what_ran, job))
    case_choice.start(job["choice"])
    if "cpp_library" in job:
        run_cpp_test.run(job["cpp_library"], binds_deeply=job["binds_deeply"])
        return
    if swapped.holds_a_change:
        other_pythons.skip_cases_that_start_one()
    try:
        run_test.run_file([job["test"], *job["arguments"]], with_pytest=job.get("pytest", False))
    except ModuleNotFoundError as error:
        _add_evidence(job["evidence"], {"missing_module": error.name})
        raise
    except RuntimeError as error:
        # multi_process_runner starts its workers through the program that Bazel makes of a test.
        if "Cannot determine binary path" in str(error):
            _add_evidence(job["evidence"], {"needs_launcher": True})
        raise
