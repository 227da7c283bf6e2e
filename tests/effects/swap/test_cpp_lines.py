"""A changed line of C++ is reported as run only if it ran, with either compiler."""

import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from tfpatch.effects.swap import gcov
from tfpatch.ground.system.errors import EnvironmentFault
from tfpatch.ground.system.say import say_nothing
from tfpatch.plan.swap.changed_lines import coverage_of
from tfpatch.plan.swap.proof import Observed

HEADER = "tensorflow/c++/limits.h"
SOURCE = "tensorflow/c++/kernel.cc"
FILES = {
    HEADER: """#ifndef LIMITS_H_
#define LIMITS_H_
constexpr int kUsed = 10;
constexpr int kUnused = 11;
template <typename T>
T NeverMade(T x) {
  int plain_in_template;
  return x * 13;
}
template <typename T>
T Doubled(T x) {
  if (sizeof(T) == 8) {
    return x * 12;
  }
  return x * 2;
}
#endif
""",
    SOURCE: """#include "tensorflow/c++/limits.h"
#include "library.h"
#define INNER(x) ((x) + 20)
#define OUTER(x) INNER(x)
#define BRANCHY(x)  \\
  if ((x) > 50) {   \\
    Use(21);        \\
  }
namespace {
class Used {
 public:
  int Get(int unused = 22) { return size_; }
 private:
  int size_;
};
class Unused {
  int Get() { return size_; }
  long size_;
};
int Refusing(int x) {
  OP_REQUIRES(0, x > 50,
              Use(51));
  return Use(52);
}
int Checked(int x) {
  OP_REQUIRES(0,
              x < 30,
              Use(31));
  int plain;
  if (x > 32) return 33;
  if (x < 5) {
    Text text;
    Use(34);
  } else if (x > 35) {
    int plain_in_branch;
    return 36;
  }
#if GOOGLE_CUDA
  int plain_for_gpu;
  Use(37);
#endif
  auto never = [&](int lambda_parameter) {
    return 38;
  };
  DCHECK(x != 39);
  BRANCHY(x);
  return Used().Get() + OUTER(kUsed) + Doubled(x);
}
int Either(int x) {
  Text text;
  if (Use(x) > 6 || Use(x) > 7) {
    Use(Use(40) || Use(x));
  }
  return Use(41);
}
REGISTER_OP("Shaped")
    .Attr("a: int")
    .SetShapeFn([](int x) {
      return 42;
    });
REGISTER_OP("Idle").Attr("b: int");
#define REGISTER(T) REGISTER_KERNEL_BUILDER(T, 43)
REGISTER(int);
#undef REGISTER
#define REGISTER(T) REGISTER_KERNEL_BUILDER(T, 44)
REGISTER(long);
}  // namespace
int at_load = Doubled(1.0) + Use(45);
extern "C" int run() {
  return Checked(1) + Refusing(1) + Either(1) + Factory<int>::make();
}
""",
}
LIBRARY = """#pragma once
#include "tensorflow/c++/limits.h"
inline int Use(int x) { if (x < 0) throw x; return x; }
struct Text { ~Text() {} };
struct Op {
  Op& Attr(const char*) { return *this; }
  Op& SetShapeFn(int (*)(int)) { return *this; }
};
template <class T> struct Factory { static inline int (*make)(); };
#define OP_REQUIRES(context, check, error) do { if (!(check)) return error; } while (0)
#define DCHECK(check) while (false) Use(check)
#define JOIN(a, b) a##b
#define UNIQUE(line) JOIN(unique, line)
#define REGISTER_OP(name) static Op UNIQUE(__COUNTER__) = Op()
#define REGISTER_KERNEL_BUILDER(T, n) \\
  static auto UNIQUE(__COUNTER__) = Factory<T>::make = [] { return n; }
"""
CASE = """import ctypes, os
library = ctypes.CDLL("./library.so")
library["__gcov_reset"]()
library.run()
library["__gcov_dump"]()
os._exit(0)
"""


@dataclass(frozen=True, kw_only=True)
class Run:
    reader: gcov.Reader
    object: Path
    counts: Path
    observed: Observed


@pytest.fixture(scope="module", params=[None, "g++"], ids=["default", "g++"])
def run(request, tmp_path_factory):
    """Builds the files as `try` does, after a precompiled header, and runs one case."""
    toolchain = gcov.toolchain_for_coverage(request.param, say_nothing)
    stage = tmp_path_factory.mktemp("stage")
    (stage / SOURCE).parent.mkdir(parents=True)
    for path, text in FILES.items():
        (stage / path).write_text(f'#line 1 "{path}"\n{text}')
    (stage / "library.h").write_text(LIBRARY)
    (stage / "first.h").write_text('#include "library.h"\n')
    object = tmp_path_factory.mktemp("cache") / "object.o"

    def compiler(*arguments):
        command = [*toolchain.command, "-std=c++17", "-fPIC", "-w", f"-I{stage}", *arguments]
        subprocess.run(command, cwd=stage, check=True)

    compiler("-x", "c++-header", "first.h", "-o", "first.h.gch")
    compiler("-include", "first.h", *gcov.compile_flags(FILES), "-c", SOURCE, "-o", object)
    compiler("-shared", object, *gcov.LINK_FLAGS, "-o", "library.so")
    counts = stage / "counts"
    subprocess.run([sys.executable, "-c", CASE], cwd=stage, env={"GCOV_PREFIX": counts}, check=True)

    reader = gcov.find_reader(toolchain, say_nothing)
    lines = reader.lines([object], counts, FILES)
    observed = Observed(executable=lines.executable, ran=lines.ran, used_ops={"Shaped"})
    return Run(reader=reader, object=object, counts=counts, observed=observed)


def verdicts(run, *, now, was):
    """Return the text of each changed line, and whether it ran, had `now` replaced `was`."""
    (path,) = [path for path, text in FILES.items() if now in text]
    assert FILES[path].count(now) == 1
    sources = {path: text.encode() for path, text in FILES.items()}
    coverage = coverage_of(
        path,
        before=FILES[path].replace(now, was).encode(),
        after=sources[path],
        observed=run.observed,
        sources=sources,
    )
    lines = FILES[path].splitlines()
    return {lines[line - 1].strip(): line in coverage.ran for line in coverage.changed}


@pytest.mark.parametrize(
    ("now", "was"),
    [
        pytest.param("= 10", "= 0", id="constant of a header"),
        pytest.param("x * 2", "x", id="template in the precompiled header"),
        pytest.param("+ 20", "+ 0", id="macro within a macro"),
        pytest.param("= 22", "= 0", id="default argument"),
        pytest.param("int size_", "char size_", id="member"),
        pytest.param("x < 30", "x < 0", id="continuation of a check"),
        pytest.param("Use(51)", "Use(0)", id="error of a check that always failed"),
        pytest.param("int plain;", "long plain;", id="plain declaration"),
        pytest.param("x > 32", "x > 0", id="condition of a one-line if"),
        pytest.param("Use(41)", "Use(0)", id="after a short circuit"),
        pytest.param('"a: int"', '"a"', id="definition of a used op"),
        pytest.param("T, 43", "T, 0", id="registration"),
    ],
)
def test_a_line_that_ran_is_credited(run, now, was):
    assert list(verdicts(run, now=now, was=was).values()) == [True]


@pytest.mark.parametrize(
    ("now", "was"),
    [
        pytest.param("= 11", "= 0", id="unused constant"),
        pytest.param("* 12", "* 0", id="instance that ran only at load"),
        pytest.param("* 13", "* 0", id="template with no instance"),
        pytest.param("int plain_in_template", "int x", id="declaration in that template"),
        pytest.param("Use(21)", "Use(0)", id="branch of a macro"),
        pytest.param("long size_", "char size_", id="namesake of a used member"),
        pytest.param("Use(31)", "Use(0)", id="error of a check"),
        pytest.param("return 33", "return 0", id="body of a one-line if"),
        pytest.param("x > 35", "x > 0", id="condition beside a destructor"),
        pytest.param("int plain_in_branch", "int x", id="declaration in a branch"),
        pytest.param("int plain_for_gpu", "int x", id="declaration under #if"),
        pytest.param("Use(37)", "Use(0)", id="statement under #if"),
        pytest.param("lambda_parameter", "x", id="head of a lambda"),
        pytest.param("return 38", "return 0", id="body of a lambda"),
        pytest.param("!= 39", "!= 0", id="debug check"),
        # clang leaves out the arc that skips this line, and llvm-cov then credits the line.
        pytest.param("Use(40)", "Use(0)", id="behind a short circuit"),
        pytest.param("return 42", "return 0", id="shape function of a used op"),
        pytest.param('"b: int"', '"b"', id="definition of another op"),
        pytest.param("T, 44", "T, 0", id="second macro of one name"),
        pytest.param("Use(45)", "Use(0)", id="at load"),
    ],
)
def test_a_line_that_did_not_run_is_not_credited(run, now, was):
    assert list(verdicts(run, now=now, was=was).values()) == [False]


@pytest.mark.parametrize(
    ("now", "was", "expected"),
    [
        ("  int plain;", "  Gone();\n  int plain;", {"int plain;": True}),
        ("Use(34);", "Use(34);\nGone();", {"Use(34);": True}),
        ("Use(x));", "Use(x));\nGone();", {"Use(Use(40) || Use(x));": False}),
        ("  return Use(41)", "else {\nGone();\n}\nreturn Use(41)", {"return Use(41);": False}),
        ("Use(37);", "Use(37);\nGone();", {"auto never = [&](int lambda_parameter) {": False}),
        ("int Either", "int Gone() { return 0; }\nint Either", {"int Either(int x) {": False}),
    ],
    ids=["before", "last", "in a branch", "a branch", "under #if", "a function"],
)
def test_a_removal_ran_only_if_control_got_there(run, now, was, expected):
    assert verdicts(run, now=now, was=was) == expected


def test_layout_comments_and_includes_are_no_change(run):
    was = "#include <old>\nusing old::Name;\n// old\nint\n    Either(\nint x) {"
    assert verdicts(run, now="int Either(int x) {", was=was) == {}


def test_a_new_function_does_not_borrow_the_head_of_its_neighbour(run):
    start = FILES[HEADER].index("template <typename T>\nT NeverMade")
    function = FILES[HEADER][start : FILES[HEADER].index("template <typename T>\nT Doubled")]
    assert list(verdicts(run, now=function, was="").values()) == [False] * 4


def test_a_moved_brace_does_not_look_like_no_change(run):
    now = "  }\n  return Use(41);\n"
    assert False in verdicts(run, now=now, was="  return Use(41);\n  }\n").values()


def test_functions_are_those_of_the_files_asked_for(run):
    functions = run.reader.functions(run.object, [HEADER])
    assert functions == ["_Z7DoubledIdET_S0_", "_Z7DoubledIiET_S0_"]


def test_an_object_with_no_counts_has_lines_and_none_ran(run, tmp_path):
    lines = run.reader.lines([run.object], tmp_path, FILES)
    assert lines.executable == run.observed.executable
    assert not any(lines.ran.values())


def test_a_missing_gcov_is_named(tmp_path):
    compiler = tmp_path / "g++"
    compiler.write_text("#!/bin/sh\necho 99\n")
    compiler.chmod(0o755)
    toolchain = gcov.toolchain_for_coverage(str(compiler), say_nothing)
    with pytest.raises(EnvironmentFault, match="gcov 99 was not found"):
        gcov.find_reader(toolchain, say_nothing)


def test_nothing_is_written_beside_the_object(run):
    assert sorted(os.listdir(run.object.parent)) == ["object.gcno", "object.o"]
