"""A cached object depends on the headers that were looked for. These sources need no wheel."""

import os
import shutil

import pytest

from tfpatch.effects.addon import toolchain
from tfpatch.effects.addon.objects import Compiler
from tfpatch.ground.system import cache, machine

SOURCE = "tensorflow/kernels/a.cc"
COMPILERS = [name for name in ("g++", "clang++", "clang++-14") if shutil.which(name)][:2]


class Bench:
    def __init__(self, folder, compiler, precompile):
        self.folder = folder
        self.compiler = compiler
        self.precompile = precompile
        self.files = {}
        self.flags = [f"-I{folder}/first", "-isystem", f"{folder}/second"]
        self.write("second/outer.h", "#include <deep/inner.h>\n")
        self.write("second/deep/inner.h", '#include "last.h"\n')
        self.write("second/last.h", "// one\n")

    def write(self, path, text):
        (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / path).write_text(text)

    def compile(self, text="#include <outer.h>\n"):
        # The words make g++ precompile at once, as for a kernel.
        source = f'#line 1 "a.cc"\n{text}int x;  // REGISTER_KERNEL_BUILDER\n'
        files = {SOURCE: source.encode(), **self.files}
        stage = cache.folder("stage")
        cache.mirror(stage, files)
        chain = toolchain.find(self.compiler)
        compiler = Compiler(chain, self.flags, stage, files, print, machine.Children())
        return compiler.compile(SOURCE, self.precompile)

    def settle(self, *text):
        assert self.compile(*text).object
        assert self.compile(*text).is_cached


@pytest.fixture(params=[False, True], ids=["plain", "precompiled"])
def precompile(request):
    return request.param


@pytest.fixture(params=COMPILERS)
def bench(request, precompile, tmp_path, monkeypatch):
    monkeypatch.setenv("TFPATCH_CACHE", str(tmp_path / "cache"))
    return Bench(tmp_path / "my headers", request.param, precompile)


@pytest.mark.parametrize("path", ["first/outer.h", "first/deep/inner.h", "second/deep/last.h"])
def test_a_header_that_now_comes_first(bench, path):
    bench.settle()
    bench.write(path, "#error newcomer\n")
    assert "newcomer" in bench.compile().messages


def test_a_header_of_the_set_that_now_comes_first(bench):
    bench.settle()
    bench.files["deep/inner.h"] = b"#error newcomer\n"
    assert "newcomer" in bench.compile().messages


def test_a_folder_from_the_environment(bench, monkeypatch):
    monkeypatch.setenv("CPATH", f"{bench.folder}/third")
    bench.settle()
    bench.write("third/outer.h", "#error newcomer\n")
    assert "newcomer" in bench.compile().messages


def test_a_header_that_is_only_asked_about(bench):
    text = '#define NAME "maybe.h"\n#if __has_include(<optional.h>) || !__has_include(NAME)\n'
    text += "#error changed\n#endif\n#include <outer.h>\n"
    bench.write("second/maybe.h", "")
    bench.settle(text)
    bench.write("second/optional.h", "")
    assert not bench.compile(text).object
    (bench.folder / "second/optional.h").unlink()
    bench.settle(text)
    (bench.folder / "second/maybe.h").unlink()
    assert not bench.compile(text).object


def test_a_header_that_keeps_its_size_and_time(bench):
    bench.settle()
    before = (bench.folder / "second/last.h").stat()
    bench.write("second/last.h", "#error\n")
    os.utime(bench.folder / "second/last.h", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert not bench.compile().object


def test_files_that_nothing_looks_for_cost_no_compile(bench):
    bench.write("first/other.h", "")
    bench.settle()
    bench.write("first/another.h", "")
    bench.files["tensorflow/kernels/b.h"] = b""
    assert bench.compile().is_cached


def test_a_file_of_flags(bench):
    bench.write("flags.txt", "-DGOOD")
    bench.flags.append(f"@{bench.folder}/flags.txt")
    text = "#ifndef GOOD\n#error other flags\n#endif\n"
    bench.settle(text)
    bench.write("flags.txt", "-DBAD")
    assert "other flags" in bench.compile(text).messages
