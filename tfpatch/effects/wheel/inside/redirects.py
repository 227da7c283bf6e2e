"""Makes the wheel's own calls of a function reach the changed version, in this process only.

A helper registers nothing, and its callers are compiled into the wheel. So the first instruction of
the wheel's function is overwritten, in memory, with a jump. Only x86-64 is supported.
"""

from __future__ import annotations

import ctypes
import mmap
import platform
import struct

_RTLD_DL_SYMENT = 1  # asks dladdr1 for the symbol's entry, which holds its size

_libc = ctypes.CDLL(None, use_errno=True)


class _ElfSymbol(ctypes.Structure):
    _fields_ = (("_start", ctypes.c_char * 16), ("size", ctypes.c_uint64))


def redirect(names: list[str], *, library: str, stock_libraries: list[str]) -> list[str]:
    """Redirect each of these functions that both sides export. Return those that were."""
    if platform.machine() != "x86_64":
        return []
    ours = ctypes.CDLL(library)
    stock = [ctypes.CDLL(path) for path in stock_libraries]

    redirected = []
    for name in names:
        target = _address(ours, name)
        # Each of the wheel's libraries may have a copy. If we lack it, `target` is one of those.
        copies = {_address(stock_library, name) for stock_library in stock} - {0}
        if not target or not copies or target in copies:
            continue
        outcomes = [_write_jump(copy, target) for copy in copies]
        if all(outcomes):
            redirected.append(name)
    return redirected


def _address(library: ctypes.CDLL, name: str) -> int:
    try:
        return ctypes.cast(library[name], ctypes.c_void_p).value or 0
    except AttributeError:
        return 0


def _write_jump(function: int, target: int) -> bool:
    """Start a function with a jump. Return False if it is too short to hold one."""
    jump = _jump(function, target)
    if _size_of(function) < len(jump):
        return False

    first_page = function - function % mmap.PAGESIZE
    pages = (ctypes.c_void_p(first_page), ctypes.c_size_t(function + len(jump) - first_page))
    runnable = mmap.PROT_READ | mmap.PROT_EXEC
    if _libc.mprotect(*pages, runnable | mmap.PROT_WRITE):
        raise OSError(ctypes.get_errno(), "this system forbids changing code in memory")
    ctypes.memmove(function, jump, len(jump))
    _libc.mprotect(*pages, runnable)
    return True


def _jump(start: int, target: int) -> bytes:
    """Encode the shortest jump that reaches."""
    distance = target - (start + 5)
    if -(2**31) <= distance < 2**31:
        return b"\xe9" + struct.pack("<i", distance)
    # movabs r11, target; jmp r11. No argument is passed in that register.
    return b"\x49\xbb" + struct.pack("<Q", target) + b"\x41\xff\xe3"


def _size_of(function: int) -> int:
    information = (ctypes.c_void_p * 4)()
    symbol = ctypes.POINTER(_ElfSymbol)()
    _libc.dladdr1(ctypes.c_void_p(function), information, ctypes.byref(symbol), _RTLD_DL_SYMENT)
    if not symbol:
        return 0
    return int(symbol.contents.size)
