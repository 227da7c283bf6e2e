"""Runs the `tf.test.Benchmark` classes of one file, and records what they report."""

from __future__ import annotations

import importlib.util
import json
import os
import sys
from typing import Any

from tensorflow.python.platform import benchmark

_MODULE = "tfpatch_benchmarks"  # not `__main__`, so that the file's tests do not run


def run_file(path: str, *, report_path: str) -> None:
    """Run a file's benchmarks, and write the name, iterations and seconds of each as JSON."""
    figures = []

    def record(name: str, iters: Any = None, wall_time: Any = None, **others: Any) -> None:
        iterations = None if iters is None else int(iters)
        seconds = None if wall_time is None else float(wall_time)
        figures.append({"name": name, "iterations": iterations, "seconds": seconds})

    # Every `report_benchmark` ends here.
    benchmark._global_report_benchmark = record

    for member in list(vars(_imported(path)).values()):
        is_benchmark = isinstance(member, type) and issubclass(member, benchmark.Benchmark)
        if is_benchmark and member.__module__ == _MODULE:
            _run_class(member)

    with open(report_path, "w") as stream:
        json.dump(figures, stream)


def _imported(path: str) -> Any:
    sys.argv = [path]
    sys.path.append(os.path.dirname(path))  # for the modules beside it
    spec: Any = importlib.util.spec_from_file_location(_MODULE, path)
    module = importlib.util.module_from_spec(spec)
    sys.modules[_MODULE] = module
    spec.loader.exec_module(module)
    return module


def _run_class(benchmark_class: type) -> None:
    instance = benchmark_class()
    for name in dir(instance):
        if name.startswith("benchmark") and callable(getattr(instance, name)):
            getattr(instance, name)()
