"""A cached object depends on all that the compiler read or looked for. No wheel is needed."""

import os
import shutil

import pytest

from tfpatch.effects.addon import toolchain
from tfpatch.effects.addon.objects import Compiler
from tfpatch.ground.system import cache, machine
from tfpatch.ground.system.say import say_nothing

SOURCE = "tensorflow/kernels/a.cc"
INCLUDE = "#include <outer.h>\n"
COMPILERS = [name for name in ("g++", "clang++", "clang++-14") if shutil.which(name)][:2]


class Bench:
    """One source, whose headers lie in the second of two folders on the search path."""

    def __init__(self, folder, compiler, precompile):
        self.folder = folder
        self.compiler = compiler
        self.precompile = precompile
        self.stage_name = "stage"
        self.own_headers = {}
        self.flags = [f"-I{folder}/first", "-isystem", f"{folder}/second"]
        self.write("second/outer.h", "#include <deep/inner.h>\n")
        self.write("second/deep/inner.h", '#include "last.h"\n')
        self.write("second/last.h", "// one\n")

    def write(self, path, text):
        (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / path).write_text(text)

    def compile(self, directives=INCLUDE):
        # The comment makes g++ precompile at once, as for a kernel.
        source = f'#line 1 "a.cc"\n{directives}int x;  // REGISTER_KERNEL_BUILDER\n'
        files = {SOURCE: source.encode(), **self.own_headers}
        stage = cache.folder(self.stage_name)
        cache.mirror(stage, files)
        compiler = Compiler(
            toolchain=toolchain.find(self.compiler),
            flags=self.flags,
            stage=stage,
            files=files,
            say=say_nothing,
            children=machine.Children(),
        )
        return compiler.compile(SOURCE, precompile=self.precompile)

    def fill_cache(self, directives=INCLUDE):
        """Compile the source, and see that its object is then found in the cache."""
        assert self.compile(directives).object
        assert self.compile(directives).is_cached


@pytest.fixture(params=[False, True], ids=["plain", "precompiled"])
def precompile(request):
    return request.param


@pytest.fixture(params=COMPILERS)
def bench(request, precompile, tmp_path, monkeypatch):
    monkeypatch.setenv("TFPATCH_CACHE", str(tmp_path / "cache"))
    return Bench(tmp_path / "my headers", request.param, precompile)


@pytest.mark.parametrize("path", ["first/outer.h", "first/deep/inner.h", "second/deep/last.h"])
def test_a_header_that_now_comes_first(bench, path):
    bench.fill_cache()
    bench.write(path, "#error newcomer\n")
    assert "newcomer" in bench.compile().messages


def test_a_header_of_the_set_that_now_comes_first(bench):
    bench.fill_cache()
    bench.own_headers["deep/inner.h"] = b"#error newcomer\n"
    assert "newcomer" in bench.compile().messages


def test_a_header_of_the_set_that_only_an_outside_header_includes(bench):
    bench.own_headers["deep/inner.h"] = b""
    bench.fill_cache()
    bench.own_headers["deep/inner.h"] = b"#error edited\n"
    assert "edited" in bench.compile().messages


def test_a_folder_from_the_environment(bench, monkeypatch):
    monkeypatch.setenv("CPATH", f"{bench.folder}/third")
    bench.fill_cache()
    bench.write("third/outer.h", "#error newcomer\n")
    assert "newcomer" in bench.compile().messages


def test_a_header_that_is_only_asked_about(bench):
    directives = (
        '#define NAME "maybe.h"\n'
        "#if __has_include(<optional.h>) || !__has_include(NAME)\n"
        "#error changed\n"
        "#endif\n"
        "#include <outer.h>\n"
    )
    bench.write("second/maybe.h", "")
    bench.fill_cache(directives)
    bench.write("second/optional.h", "")
    assert not bench.compile(directives).object

    (bench.folder / "second/optional.h").unlink()
    bench.fill_cache(directives)
    (bench.folder / "second/maybe.h").unlink()
    assert not bench.compile(directives).object


def test_a_header_that_keeps_its_size_and_time(bench):
    bench.fill_cache()
    header = bench.folder / "second/last.h"
    before = header.stat()
    header.write_text("#error\n")
    os.utime(header, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert not bench.compile().object


def test_files_that_nothing_looks_for_cost_no_compile(bench):
    bench.write("first/other.h", "")
    bench.fill_cache()
    bench.write("first/another.h", "")
    bench.own_headers["tensorflow/kernels/b.h"] = b""
    assert bench.compile().is_cached


def test_the_same_files_in_another_stage_cost_no_compile(bench):
    bench.own_headers["tensorflow/kernels/b.h"] = b""
    directives = '#include "b.h"\n'
    bench.fill_cache(directives)
    bench.stage_name = "other stage"
    assert bench.compile(directives).is_cached


def test_an_object_is_not_used_again_under_other_flags(bench):
    directives = "#ifdef BAD\n#error other flags\n#endif\n"
    bench.fill_cache(directives)
    bench.flags.append("-DBAD")
    assert "other flags" in bench.compile(directives).messages


def test_a_file_of_flags(bench):
    bench.write("flags.txt", "-DGOOD")
    bench.flags.append(f"@{bench.folder}/flags.txt")
    directives = "#ifndef GOOD\n#error other flags\n#endif\n"
    bench.fill_cache(directives)
    bench.write("flags.txt", "-DBAD")
    assert "other flags" in bench.compile(directives).messages


def test_a_compiler_that_changes_and_keeps_its_version(bench):
    script = f'#!/bin/sh\nexec {bench.compiler} {{flag}} "$@"\n'
    bench.write("compiler", script.format(flag="-DGOOD"))
    (bench.folder / "compiler").chmod(0o755)
    bench.compiler = str(bench.folder / "compiler")
    directives = f"#ifndef GOOD\n#error other compiler\n#endif\n{INCLUDE}"
    bench.fill_cache(directives)
    bench.write("compiler", script.format(flag="-DBAD"))
    assert "other compiler" in bench.compile(directives).messages
