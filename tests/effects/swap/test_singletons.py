"""A swap runs its own code, and registers with the wheel's registries."""

import ctypes
import shutil
import subprocess

import pytest

from tfpatch.effects.swap import building

SOURCE = """\
namespace tensorflow {
struct Registry {
  static int* Global() { static int* registry = new int; return registry; }
  int Version();
};
int Registry::Version() { return VERSION; }
}
extern "C" void* registry() { return tensorflow::Registry::Global(); }
extern "C" int version() { return tensorflow::Registry().Version(); }
"""


def loaded(library, *flags):
    command = ["g++", "-shared", "-fPIC", *flags, "-o", library, "-x", "c++", "-"]
    subprocess.run(command, input=SOURCE, text=True, check=True)
    functions = ctypes.CDLL(str(library), mode=ctypes.RTLD_GLOBAL)
    functions.registry.restype = ctypes.c_void_p
    return functions


@pytest.mark.parametrize(
    "linker", [name for name in ("bfd", "gold", "lld") if shutil.which(f"ld.{name}")]
)
def test_a_swap_has_its_own_functions_and_the_wheels_registry(tmp_path, linker):
    wheel = loaded(tmp_path / "wheel.so", "-DVERSION=1")
    flags = ["-DVERSION=2", f"-fuse-ld={linker}", *building.OWN_SYMBOLS_FIRST]
    swap = loaded(tmp_path / "swap.so", *flags)
    assert swap.version() == 2
    assert swap.registry() == wheel.registry()
