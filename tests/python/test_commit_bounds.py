"""A commit is whole even if its block is suspended, changes threads, or forks."""

import asyncio
import contextlib
import multiprocessing
import os
from concurrent.futures import ThreadPoolExecutor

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
