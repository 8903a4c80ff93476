"""A commit is whole even if its block is suspended, changes threads, or forks."""

import asyncio
import contextlib
import contextvars
import gc
import multiprocessing
import os
import types
import weakref
from concurrent.futures import ThreadPoolExecutor

import bufpool
import pytest
from conftest import PAGE, PAGES, first_bytes

UNCHANGED = list(range(PAGES))


def change(file, number):
    with file.write_page(number) as view:
        view[0] = 9


def change_in_commit(pool, file, number):
    with pool.commit():
        change(file, number)


def append(file):
    with file.append():
        pass


CHANGES = {
    "page": lambda pool, file: change(file, 2),
    "commit": lambda pool, file: change_in_commit(pool, file, 2),
    "append": lambda pool, file: append(file),
    "pwrite": lambda pool, file: file.pwrite(b"\x09", 2 * PAGE),
    "truncate": lambda pool, file: file.truncate(2 * PAGE),
}


def in_halves(pool, file, second="page"):
    with pool.commit():
        change(file, 1)
        yield
        CHANGES[second](pool, file)


def expect_unchanged(file):
    assert file.size == PAGES * PAGE
    assert first_bytes(file) == UNCHANGED


@pytest.mark.parametrize("second", CHANGES)
@pytest.mark.parametrize("first_thread_ends", [False, True])
def test_generator_that_changes_threads_keeps_nothing(pool, file, second, first_thread_ends):
    generator = in_halves(pool, file, second)
    with ThreadPoolExecutor(1) as first:
        first.submit(next, generator).result()
        if first_thread_ends:
            first.shutdown()
        change(file, 5)
        with pytest.raises(RuntimeError, match="another thread"):
            next(generator)
    assert first_bytes(file) == [0, 1, 2, 3, 4, 9, 6, 7]
    assert file.size == PAGES * PAGE


def test_generator_that_hides_the_error_and_returns_keeps_nothing(pool, file):
    def steps():
        with pool.commit():
            change(file, 1)
            yield
            with contextlib.suppress(RuntimeError):
                change(file, 2)
            yield

    generator = steps()
    next(generator)
    with ThreadPoolExecutor(1) as other:
        other.submit(next, generator).result()
    with pytest.raises(RuntimeError, match="another thread"):
        next(generator)
    expect_unchanged(file)


@pytest.mark.parametrize("how", ["page", "commit"])
def test_caller_does_not_join_a_suspended_generator(pool, file, how):
    generator = in_halves(pool, file)
    next(generator)
    with pytest.raises(RuntimeError, match="suspended generator"):
        CHANGES[how](pool, file)
    assert list(generator) == []
    assert first_bytes(file)[:4] == [0, 9, 9, 3]


def test_commit_that_ends_before_a_nested_one_keeps_nothing(pool, file):
    generator = in_halves(pool, file)
    with pytest.raises(RuntimeError, match="ended before"), pool.commit():
        next(generator)
    with pytest.raises(RuntimeError, match="ended before"):
        next(generator)
    expect_unchanged(file)


def test_context_managers_pass_their_commit_on(pool, file):
    def opening():
        with pool.commit():
            yield

    @contextlib.contextmanager
    def transaction():
        yield from opening()

    @contextlib.asynccontextmanager
    async def asynchronous():
        with transaction():
            yield

    def in_generator():
        with contextlib.ExitStack() as stack:
            stack.enter_context(transaction())
            change(file, 1)
            assert pool.stats()["held"] == 1
        yield

    async def in_task():
        async with asynchronous():
            change(file, 2)
            assert pool.stats()["held"] == 1

    list(in_generator())
    asyncio.run(in_task())
    assert first_bytes(file)[:4] == [0, 9, 9, 3]


@pytest.mark.parametrize("second", CHANGES)
def test_call_that_is_handed_to_a_thread_keeps_nothing(pool, file, second):
    async def main():
        with pytest.raises(RuntimeError, match="handed to another thread"), pool.commit():
            change(file, 1)
            await asyncio.to_thread(CHANGES[second], pool, file)
        expect_unchanged(file)
        await asyncio.to_thread(change, file, 3)

    asyncio.run(main())
    assert first_bytes(file)[:4] == [0, 1, 2, 9]


@pytest.mark.parametrize("second", CHANGES)
def test_child_that_goes_on_inside_keeps_nothing(pool, file, second):
    child, refused = None, False
    try:
        with pool.commit():
            change(file, 1)
            child = os.fork()
            if child:
                assert os.waitpid(child, 0)[1] == 0
                raise KeyError
            refused = True
            CHANGES[second](pool, file)
            refused = False
    except KeyError:
        expect_unchanged(file)
    finally:
        if child == 0:
            os._exit(not refused)


def test_child_of_multiprocessing_is_outside(pool, file):
    with pytest.raises(KeyError), pool.commit():
        change(file, 1)
        child = multiprocessing.get_context("fork").Process(
            target=change_in_commit, args=(pool, file, 2)
        )
        child.start()
        child.join()
        raise KeyError
    assert first_bytes(file)[:4] == [0, 1, 9, 3]


@pytest.mark.parametrize("second", CHANGES)
@pytest.mark.parametrize("in_thread", [False, True])
def test_change_through_another_attachment_keeps_nothing(pool, file, second, in_thread):
    with bufpool.attach() as other, other.open("data", "r+") as same:
        with pytest.raises(RuntimeError, match=r"another (Pool|thread)"), pool.commit():
            change(file, 1)
            assert same.pread(1, 0) == b"\0"
            if in_thread:
                asyncio.run(asyncio.to_thread(CHANGES[second], other, same))
            CHANGES[second](other, same)
        expect_unchanged(file)


def test_suspended_commit_leaves_other_attachments_alone(pool, file):
    generator = in_halves(pool, file)
    next(generator)
    with bufpool.attach() as other:
        change_in_commit(other, other.open("data", "r+"), 3)
    assert list(generator) == []
    assert first_bytes(file)[:5] == [0, 9, 9, 9, 4]


@types.coroutine
def pause():
    yield


async def awaiting_in_halves(pool, file):
    with pool.commit():
        change(file, 1)
        await pause()
        change(file, 2)


def test_task_with_the_same_context_does_not_join(pool, file):
    async def other():
        with pytest.raises(RuntimeError, match="another task"):
            change(file, 3)

    async def main():
        context = contextvars.copy_context()
        async with asyncio.TaskGroup() as group:
            group.create_task(awaiting_in_halves(pool, file), context=context)
            group.create_task(other(), context=context)

    asyncio.run(main())
    assert first_bytes(file)[:4] == [0, 9, 9, 3]


def test_coroutine_that_changes_threads_keeps_nothing(pool, file):
    coroutine = awaiting_in_halves(pool, file)
    coroutine.send(None)
    with ThreadPoolExecutor(1) as other, pytest.raises(RuntimeError, match="another thread"):
        other.submit(coroutine.send, None).result()
    expect_unchanged(file)


def test_wrapper_passes_its_commit_on_and_keeps_no_variables(pool, file):
    class Transaction:
        async def begin(self):
            await pause()
            self.commit = pool.commit()
            self.commit.__enter__()

        async def __aenter__(self):
            await self.begin()

        async def __aexit__(self, *exception):
            self.commit.__exit__(*exception)

    async def main(transaction):
        local = set()
        async with transaction:
            change(file, 1)
            assert pool.stats()["held"] == 1
        return weakref.ref(local)

    kept = Transaction()
    assert asyncio.run(main(kept))() is None
    assert first_bytes(file)[:3] == [0, 9, 2]


def test_commit_that_a_coroutine_drops_needs_no_collector(pool, file):
    async def main():
        commit = pool.commit()
        commit.__enter__()
        change(file, 1)

    gc.disable()
    try:
        asyncio.run(main())
        assert pool.stats()["held"] == 0
    finally:
        gc.enable()
    expect_unchanged(file)
