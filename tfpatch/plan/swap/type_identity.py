"""Makes swapped code agree with an old wheel on the identity of a resource's or a Variant's type.

Before 2.6 a type's identity is the address of a static variable in `TypeIndex::Make`. A swap's
library binds to its own symbols, so it would have a second variable for each type, and its kernels
would reject every resource that the wheel made. So it is compiled with a version of that header
which takes the address of the wheel's variable, wherever the wheel has one of the same name.
"""

import re

from packaging.version import Version

HEADER = "tensorflow/core/framework/type_index.h"

_FIRST_TO_HASH_NAMES = Version("2.6")
_ADDRESS_AS_IDENTITY = re.compile(rb"\((hash_bit)\)(?=\),\s*typeid)")
# The lambda gives each type a static of its own, so that the search is made once.
_WHEELS_ADDRESS = rb"([] { static void* found = tfpatch_wheels_copy_of(\1); return found; }())"
# `#line` keeps the header's own line numbers.
_SEARCH = b"""\
#ifndef TFPATCH_WHEELS_COPY_OF
#define TFPATCH_WHEELS_COPY_OF
#include <dlfcn.h>
inline void* tfpatch_wheels_copy_of(void* ours) {
  Dl_info symbol;
  if (!dladdr(ours, &symbol) || symbol.dli_saddr != ours) {
    return ours;  // the type is private to one file
  }
  // A search from this library also covers libtensorflow_framework, which it needs.
  void* wheel = dlopen("_pywrap_tensorflow_internal.so", RTLD_LAZY | RTLD_NOLOAD);
  void* theirs = wheel ? dlsym(wheel, symbol.dli_sname) : nullptr;
  return theirs ? theirs : ours;
}
#endif
#line 1
"""


def adapted(header: bytes, *, wheel_version: str) -> bytes | None:
    """Return the text to compile with in place of the wheel's HEADER, if it needs one."""
    if Version(wheel_version) >= _FIRST_TO_HASH_NAMES:
        return None
    text, replacements = _ADDRESS_AS_IDENTITY.subn(_WHEELS_ADDRESS, header)
    return _SEARCH + text if replacements else None
