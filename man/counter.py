"""Adds 1 to the number in counter.dat, as counter.c does."""

import ctypes as c
from collections.abc import Iterator
from contextlib import contextmanager

BP_RDWR, BP_CREATE, BP_WRITE = 0x200, 0x400, 2


class Page(c.Structure):
    _fields_ = [("data", c.c_void_p), ("number", c.c_uint64),
                ("reserved", c.c_uint64 * 6)]


bp = c.CDLL("libbufpool.so.1")
Handle = c.c_void_p
bp.bp_errmsg.restype = c.c_char_p
bp.bp_attach.argtypes = [c.c_char_p, c.POINTER(Handle)]
bp.bp_open.argtypes = [Handle, c.c_char_p, c.c_uint, c.POINTER(Handle)]
bp.bp_extend.argtypes = [Handle, c.c_uint64]
bp.bp_get.argtypes = [Handle, c.c_uint64, c.c_uint, c.POINTER(Page)]
bp.bp_put.argtypes = bp.bp_undo.argtypes = [c.POINTER(Page)]
bp.bp_sync.argtypes = bp.bp_detach.argtypes = [Handle]


def check(result: int) -> None:
    if result < 0:
        raise OSError(-result, bp.bp_errmsg().decode(errors="replace"))


@contextmanager
def changing(file: Handle, number: int) -> Iterator[int]:
    """Gives a page's address. An exception undoes the changes."""
    page = Page()
    check(bp.bp_get(file, number, BP_WRITE, page))
    try:
        yield page.data
    except BaseException:
        bp.bp_undo(page)
        raise
    check(bp.bp_put(page))


def main() -> None:
    pool, file = Handle(), Handle()
    check(bp.bp_attach(None, pool))
    check(bp.bp_open(pool, b"counter.dat", BP_RDWR | BP_CREATE, file))
    check(bp.bp_extend(file, 8))
    with changing(file, 0) as address:
        c.c_uint64.from_address(address).value += 1
    check(bp.bp_sync(file))
    check(bp.bp_detach(pool))


if __name__ == "__main__":
    main()
