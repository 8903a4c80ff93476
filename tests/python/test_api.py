"""What the module does for a program that uses it as meant."""

import contextlib
import errno
import io
import os
import struct
import time
import zipfile
from pathlib import Path

import bufpool
import pytest
from conftest import PAGE, PAGES, first_bytes


def test_pages_are_put_and_stored(pool):
    with pool.open(Path("data"), "r+", create=True, durable=True) as file:
        file.extend(64 * pool.page_size)
        with file.write_page(0) as view:
            view[:5] = b"hello"
        with file.read_page(0) as view:
            assert bytes(view[:5]) == b"hello"
        with pool.commit(), file.write_page(1) as a, file.write_page(2) as b:
            a[0], b[-1] = 1, 2
        file.sync()
        assert pool.stats()["journal_syncs"] > 0
    stored = Path("data").read_bytes()
    assert (stored[:5], stored[PAGE], stored[3 * PAGE - 1]) == (b"hello", 1, 2)
    assert len(stored) == 64 * PAGE


def test_read_view_is_a_read_only_sequence_and_buffer(file):
    data = bytes(range(256)) * (PAGE // 256)
    file.pwrite(data, PAGE)
    with file.read_page(1) as view:
        assert (len(view), view[3], view[-1], list(view)) == (PAGE, 3, 255, list(data))
        for key in slice(5, 9), slice(None, None, -7), slice(9, 5), slice(-3, 10**9):
            assert view[key] == data[key]
        assert view == data
        assert (b"\1\2" in view, b"\2\1" in view, 7 in view) == (True, False, True)
        assert view.cast("H")[1] == memoryview(data).cast("H")[1]
        assert struct.unpack_from("<H", view, 1) == (0x0201,)
        assert memoryview(view).readonly
        for index in PAGE, -PAGE - 1, 10**30:
            with pytest.raises(IndexError):
                view[index]
        with pytest.raises(TypeError):
            view[0] = 1
        with pytest.raises(TypeError):
            struct.pack_into("B", view, 0, 1)


def test_unchanged_page_stays_clean(pool, file):
    file.sync()
    with file.write_page(3) as view:
        view[7] = 3
    assert pool.stats()["dirty"] == 0


def test_put_grows_a_partial_last_page(pool):
    file = pool.open("short", "w+")
    file.write(b"abc")
    with file.write_page(0) as view:
        view[9] = 1
    assert file.pread(100, 0) == b"abc\0\0\0\0\0\0\1"


def test_exception_undoes(pool, file):
    with pytest.raises(KeyError), file.write_page(1) as view:
        view[0] = 9
        raise KeyError
    with pytest.raises(KeyError), pool.commit():
        with file.write_page(2) as view:
            view[0] = 9
        raise KeyError
    assert first_bytes(file) == list(range(PAGES))


def test_commit_sees_its_own_pages_and_nests(pool, file):
    with pool.commit():
        for _ in range(40):
            with pool.commit(), file.write_page(1) as view:
                view[0] += 1
        with file.read_page(1) as view:
            assert view[0] == 41
        assert pool.stats()["held"] == 1
    assert first_bytes(file)[1] == 41


@pytest.mark.parametrize("number", [2, 999])
def test_commit_keeps_nothing_after_a_failure_inside(pool, file, number):
    with pytest.raises(RuntimeError, match="undone"), pool.commit():
        with file.write_page(1) as view:
            view[0] = 9
        with contextlib.suppress(KeyError, OSError), file.write_page(number):
            raise KeyError
    assert first_bytes(file) == list(range(PAGES))


def test_commit_refuses_what_it_could_not_undo(pool, file):
    for call in lambda: file.pwrite(b"x", 0), lambda: file.write(b"x"), file.truncate:
        with pytest.raises(RuntimeError, match="part of a commit"), pool.commit():
            call()


def test_commit_of_too_many_pages_keeps_none(pool, file):
    file.extend(40 * PAGE)
    with pytest.raises(OSError, match="limit"), pool.commit():
        for number in range(40):
            with file.write_page(number) as view:
                view[0] = 77
    assert first_bytes(file) == list(range(PAGES))


def test_exit_stack_works(file):
    with contextlib.ExitStack() as stack:
        for number in range(PAGES):
            stack.enter_context(file.write_page(number))[0] = 50
    assert first_bytes(file) == [50] * PAGES


def test_append_scan_and_prefetch(pool, file):
    with file.append() as (number, view):
        view[:] = bytes([number]) * PAGE
    assert list(file.scan()) == [(n, bytes([n]) * PAGE) for n in range(PAGES + 1)]
    assert [number for number, _ in file.scan(2, 3)] == [2, 3, 4]
    assert [number for number, _ in file.scan(count=2, first=5)] == [5, 6]
    Path("cold").write_bytes(bytes(20 * PAGE))
    reads = pool.stats()["reads"]
    pool.open("cold").prefetch(n for n in [17, 3, 3, 9, 5000] * 300)
    assert pool.stats()["reads"] == reads + 3


def test_modes(pool):
    Path("old").write_bytes(b"old")
    with pool.open("old") as file:
        assert (file.read(), file.name, file.mode, file.writable()) == (b"old", "old", "rb", False)
        with pytest.raises(io.UnsupportedOperation):
            file.write(b"x")
        with pytest.raises(OSError, match="old") as caught, file.write_page(0):
            pass
        assert caught.value.errno == errno.EBADF
    assert pool.open("old", "r+b").size == 3
    assert pool.open("old", "w+").size == 0
    for mode in "", "w", "a", "r++":
        with pytest.raises(ValueError, match="invalid mode"):
            pool.open("old", mode)


def test_file_is_raw_io(pool):
    file = pool.open("raw", "w+")
    assert isinstance(file, io.RawIOBase)
    assert file.write(b"one\ntwo\n") == 8
    assert (file.seek(-4, os.SEEK_END), file.tell(), file.readline()) == (4, 4, b"two\n")
    assert (file.read(10**15), file.seek(0), list(file)) == (b"", 0, [b"one\n", b"two\n"])
    assert (file.pwrite(b"!", 3 * PAGE), file.pread(9, 3 * PAGE - 2)) == (1, b"\0\0!")
    assert (file.truncate(5), file.seek(1), file.readall()) == (5, 1, b"ne\nt")
    with pytest.raises(OSError):
        file.seek(-9, os.SEEK_CUR)
    with pytest.raises(ValueError):
        file.pread(1, -1)
    file.seek(0)
    assert io.TextIOWrapper(io.BufferedReader(file)).read() == "one\nt"
    assert file.closed
    with pytest.raises(ValueError, match="closed file"):
        file.read()


def test_zipfile(pool):
    data = os.urandom(400 * PAGE)
    with pool.open("a.zip", "w+") as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr("name", data)
    with pool.open("a.zip") as file, zipfile.ZipFile(file) as archive:
        assert archive.read("name") == data
    with zipfile.ZipFile("a.zip") as archive:
        assert archive.testzip() is None


def test_errors_are_fitting_and_have_the_message(pool, file, name):
    with pytest.raises(FileNotFoundError, match=r"cannot open missing\udcff"):
        pool.open(b"missing\xff")
    with pytest.raises(FileExistsError):
        pool.open("data", "r+", exclusive=True)
    with pytest.raises(IsADirectoryError):
        pool.open(".")
    with pytest.raises(FileNotFoundError, match="no pool"):
        bufpool.attach(name + "x")
    with pytest.raises(FileExistsError):
        bufpool.create(name, 1 << 20)
    bufpool.create(name, 1 << 20, exist_ok=True)
    with pytest.raises(OSError, match="in use"):
        bufpool.remove()
    with pytest.raises(OSError, match="past the end"), file.read_page(PAGES):
        pass


def test_errors_name_their_paths(pool):
    for call, paths in (
        (lambda: pool.open(Path("missing")), ("missing", None)),
        (lambda: pool.unlink(b"missing"), (b"missing", None)),
        (lambda: pool.rename("missing", Path("new")), ("missing", "new")),
    ):
        with pytest.raises(FileNotFoundError) as caught:
            call()
        assert (caught.value.filename, caught.value.filename2) == paths
    with pytest.raises(TypeError):
        pool.rename("old", None)


def test_no_name_at_all(monkeypatch):
    monkeypatch.delenv("BUFPOOL_NAME")
    for call in bufpool.attach, bufpool.remove, lambda: bufpool.create(None, 1 << 20):
        with pytest.raises(OSError, match="BUFPOOL_NAME is not set"):
            call()


@pytest.mark.parametrize("seconds", [0.02, 0.6])
def test_time_limit(hold_elsewhere, seconds):
    hold_elsewhere(1)
    start = time.monotonic()
    with bufpool.attach(timeout=seconds) as pool, pytest.raises(TimeoutError, match="page 1 of"):
        pool.open("data").pread(1, PAGE)
    assert time.monotonic() - start >= seconds - 0.001


def test_names_and_statistics(pool, file, name):
    pool.rename("data", "moved")
    pool.checkpoint()
    assert Path("moved").read_bytes()[PAGE] == 1
    pool.unlink("moved")
    assert not os.listdir()
    stats = pool.stats()
    assert (stats["name"], stats["page_size"], stats["bgwriter"]) == (name, PAGE, False)
    assert file.pread(1, PAGE) == b"\1"


def test_file_closes_when_nothing_needs_it(pool):
    Path("lone").write_bytes(bytes(PAGE))
    scan = pool.open("lone").scan()
    with pool.open("lone", "r+").write_page(0) as view:
        view[0] = 1
    assert next(scan)[1][0] == 1
    assert Path("lone").read_bytes()[0] == 0
    del scan
    assert Path("lone").read_bytes()[0] == 1
