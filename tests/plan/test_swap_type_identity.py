"""On an old wheel, swapped code must know a resource's type by the wheel's address for it."""

import ctypes
import subprocess

from tfpatch.plan.swap import type_identity

# A header that tells types apart in the way of those releases.
HEADER = b"""\
#include <cstdint>
#include <typeinfo>
inline intptr_t First(intptr_t identity, const char*) { return identity; }
template <typename T>
intptr_t Identity() {
  static bool hash_bit[1];
  return First(intptr_t(reinterpret_cast<intptr_t>(hash_bit)), typeid(T).name());
}
"""
USE = b"""\
struct Shared;
namespace { struct Private; }
extern "C" intptr_t of_shared() { return Identity<Shared*>(); }
extern "C" intptr_t of_private() { return Identity<Private*>(); }
"""


def identities_in(library, *, header):
    """Build and load a library as a swap's is. Return its identities for the two types."""
    command = ["g++", "-shared", "-fPIC", "-fno-gnu-unique", "-Wl,-Bsymbolic"]
    command += [f"-Wl,-soname,{library.name}", "-o", library, "-x", "c++", "-"]
    subprocess.run(command, input=header + USE, check=True)
    loaded = ctypes.CDLL(str(library))
    loaded.of_shared.restype = loaded.of_private.restype = ctypes.c_void_p
    return loaded.of_shared(), loaded.of_private()


def test_a_swap_shares_the_identity_of_a_type_with_an_old_wheel(tmp_path):
    adapted = type_identity.adapted(HEADER, wheel_version="2.4.0")
    shared, private = identities_in(tmp_path / "_pywrap_tensorflow_internal.so", header=HEADER)
    unadapted_shared, _ = identities_in(tmp_path / "unadapted.so", header=HEADER)
    our_shared, our_private = identities_in(tmp_path / "swap.so", header=adapted)
    assert unadapted_shared != shared
    assert our_shared == shared
    assert our_private != private


def test_a_later_wheels_header_is_left_alone():
    assert type_identity.adapted(HEADER, wheel_version="2.6.0") is None
