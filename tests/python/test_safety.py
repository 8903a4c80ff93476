"""No program leaves a page locked, keeps half a change, crashes, or reaches another page."""

import _thread
import asyncio
import contextlib
import contextvars
import errno
import gc
import itertools
import os
import select
import signal
import subprocess
import sys
import threading

import bufpool
import pytest
from conftest import (
    PAGE,
    UNCHANGED,
    Interrupt,
    first_bytes,
    handling,
    in_thread,
    interrupt,
    somebody_waits,
    wait_until,
)


def transfer(pool, file, blocks):
    """The list keeps each block alive, so that only the statement can end it."""
    blocks += [pool.commit(), file.write_page(1), file.write_page(2), file.read_page(3)]
    with blocks[-4]:
        with blocks[-3] as a, blocks[-1] as view:
            a.cast("Q")[1] += len(view)
        with blocks[-2] as b:
            b.cast("Q")[1] += PAGE


def moved(file):
    def word(number):
        return int.from_bytes(file.pread(8, number * PAGE + 8), sys.byteorder)

    return word(1) - 0x0101010101010101, word(2) - 0x0202020202020202


def at_each_bytecode(call):
    """Yields the exception that has struck the call at one bytecode, for each in turn."""
    for target in itertools.count():
        steps = itertools.count()

        def trace(frame, event, _, target=target, steps=steps):
            frame.f_trace_opcodes = True
            if event == "opcode" and next(steps) == target:
                raise Interrupt
            return trace

        caught = []
        sys._getframe().f_trace_opcodes = True  # Python 3.12 wants this first.
        sys.settrace(trace)
        try:
            call()
        except Interrupt as error:
            caught.append(error)
        finally:
            sys.settrace(None)
        if not caught:
            assert target > 50
            return
        yield caught


def test_exception_at_each_bytecode(pool, file):
    blocks = []
    for _ in at_each_bytecode(lambda: transfer(pool, file, blocks)):
        assert pool.stats()["held"] == 0
        assert len(set(moved(file))) == 1


def add_through(stack, file):
    for number in 1, 2:
        stack.enter_context(file.write_page(number)).cast("Q")[1] += PAGE


def test_commit_ends_the_blocks_of_a_wrapper_that_was_struck(pool, file):
    stacks = []

    def call():
        stacks.append(contextlib.ExitStack())
        with pool.commit(), stacks[-1]:
            add_through(stacks[-1], file)

    for _ in at_each_bytecode(call):
        assert pool.stats()["held"] == 0
        assert len(set(moved(file))) == 1


def test_struck_wrapper_of_a_commit_keeps_its_pages_no_longer_than_it_lives(pool, file):
    def call():
        with contextlib.ExitStack() as stack:
            stack.enter_context(pool.commit())
            add_through(stack, file)

    for caught in at_each_bytecode(call):
        caught.clear()
        gc.collect()
        assert pool.stats()["held"] == 0
        assert len(set(moved(file))) == 1


def test_sync_does_not_vouch_for_an_unfinished_commit(pool, file):
    durable = pool.open("durable", "w+", durable=True)
    durable.extend(PAGE)
    with pool.commit():
        with durable.write_page(0) as view:
            view[0] = 9
        file.sync()
        with pytest.raises(OSError, match="not put") as caught:
            durable.sync()
    assert caught.value.errno == errno.EDEADLK
    durable.sync()


def test_real_signals(pool, file):
    blocks = []
    with handling(signal.SIGALRM, interrupt):
        for turn in range(3000):
            with contextlib.suppress(Interrupt):
                signal.setitimer(signal.ITIMER_REAL, (turn % 50 + 1) * 1e-6)
                while True:
                    transfer(pool, file, blocks)
            assert len(set(moved(file))) == 1
            blocks.clear()


def test_kept_views_reach_no_page(pool, file):
    numpy = pytest.importorskip("numpy")
    with file.read_page(1) as read:
        kept = [read[:8], memoryview(read)[:8], numpy.frombuffer(read, "u1")[:8]]
    with file.write_page(2) as written:
        array = numpy.frombuffer(written, "u1")
        piece = written[:8]
        array[1] = 7
    array[:], piece[0] = 0xEE, 0xEE
    assert file.pread(3, 2 * PAGE) == b"\2\7\2"
    pool.open("flood", "w+").write(b"\xff" * 600 * PAGE)
    pool.close()
    array[:] = 0
    assert [bytes(view) for view in kept] == [b"\1" * 8] * 3
    for use in lambda: read[0], lambda: read[:1], lambda: bytes(read):
        with pytest.raises(ValueError, match="not held"):
            use()


def test_write_view_ends_with_its_block_and_cannot_shrink(file):
    with file.write_page(1) as view:
        copy = view.obj
        view.release()
        with pytest.raises(BufferError):
            copy.clear()
    with file.write_page(1) as view:
        pass
    with pytest.raises(ValueError):
        view[0] = 1


def suspended(pool, file):
    with pool.commit(), file.read_page(3), file.write_page(1) as view:
        view[0] = 9
        yield


def test_collector_of_another_thread_frees_a_generator(pool, file):
    cycle = [suspended(pool, file)]
    next(cycle[0])
    cycle.append(cycle)
    gc.disable()
    try:
        del cycle
        assert pool.stats()["held"] == 2
        in_thread(gc.collect).join()
    finally:
        gc.enable()
    assert pool.stats()["held"] == 0
    assert first_bytes(file) == UNCHANGED


def test_block_that_ends_in_another_thread_is_undone(pool, file):
    generator = suspended(pool, file)
    next(generator)
    errors = []

    def finish():
        try:
            next(generator)
        except RuntimeError as error:
            errors.append(str(error))

    in_thread(finish).join()
    assert "another thread" in errors[0]
    assert first_bytes(file) == UNCHANGED


def test_page_of_a_waiting_thread_is_freed_when_it_returns(pool, file, hold_elsewhere):
    holder = hold_elsewhere(5)
    generators = [suspended(pool, file)]
    done = threading.Event()

    def work():
        next(generators[0])
        file.pread(1, 5 * PAGE)
        done.wait()

    thread = in_thread(work)
    wait_until(somebody_waits)
    generators.clear()
    holder.kill()
    assert first_bytes(file) == UNCHANGED
    done.set()
    thread.join()


def test_thread_that_ends_takes_its_views_along(pool, file):
    views = []
    generator = suspended(pool, file)
    in_thread(lambda: views.extend([next(generator), file.read_page(2).__enter__()])).join()
    assert pool.stats()["held"] == 0
    with pytest.raises(ValueError, match="thread has ended"):
        views[1][0]
    with pytest.raises(RuntimeError, match="thread has ended"):
        next(generator)


@pytest.mark.parametrize("what", ["file", "pool"])
def test_close_undoes_open_blocks(pool, file, what):
    scan = file.scan()
    next(scan)
    with (
        pytest.raises(RuntimeError, match="closed"),
        file.read_page(2) as read,
        file.write_page(1) as view,
    ):
        view[0] = 9
        (file if what == "file" else pool).close()
        with pytest.raises(ValueError, match="closed"):
            read[0]
    with pytest.raises(ValueError, match="closed"):
        next(scan)
    assert first_bytes(bufpool.attach().open("data")) == UNCHANGED


def test_close_waits_for_no_call_of_another_thread(pool, file, hold_elsewhere):
    holder = hold_elsewhere(5)
    errors = []

    def work():
        try:
            with file.write_page(5) as view:
                view[0] = 9
        except ValueError as error:
            errors.append(error)

    thread = in_thread(work)
    wait_until(somebody_waits)
    pool.close()
    holder.kill()
    thread.join()
    assert errors
    holder.wait()
    bufpool.remove()
    bufpool.create(None, 1 << 20)


def test_child_has_the_files_but_not_the_pages(pool, file):
    child = None
    try:
        with pool.commit(), file.read_page(2) as read, file.write_page(1) as view:
            view[0] = 11
            child = os.fork()
            if not child:
                view[0] = 22
                with pytest.raises(ValueError, match="fork"):
                    read[0]
                with pytest.raises(RuntimeError, match="fork"), file.write_page(4):
                    pass
            else:
                assert os.waitpid(child, 0)[1] == 0
    except RuntimeError as error:
        if child == 0 and "fork" in str(error):
            with file.write_page(4) as other:
                other[0] = 44
            os._exit(0)
        raise
    finally:
        if child == 0:
            os._exit(1)
    assert first_bytes(file)[:5] == [0, 11, 2, 3, 44]


@contextlib.contextmanager
def at_release_of_gil(function):
    """Another thread runs the function once this one has released the GIL, or after the block."""
    go = threading.Lock()
    go.acquire()
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    thread = in_thread(lambda: go.acquire() and function())
    go.release()
    try:
        yield
    finally:
        sys.setswitchinterval(interval)
        thread.join()


def test_attach_keeps_the_gil_since_it_reads_the_environment():
    pools, ran = [], []
    with at_release_of_gil(lambda: ran.append(True)):
        for _ in range(50):
            pools.append(bufpool.attach())
        assert not ran


def test_hit_keeps_the_gil_and_a_miss_releases_it(pool, file):
    file.extend(5000 * PAGE)
    ran = []
    with at_release_of_gil(lambda: ran.append(True)):
        for _ in range(20000):
            with file.read_page(1), file.write_page(2) as view:
                view[0] ^= 1
            file.pwrite(file.pread(PAGE, 3 * PAGE), 3 * PAGE)
        assert not ran
        for number in itertools.islice(itertools.cycle(range(5000)), 10**7):
            with file.read_page(number):
                if ran:
                    break
        assert ran


def test_tasks_get_errors_instead_of_deadlocks_and_foreign_commits(pool, file):
    async def change(number):
        with file.write_page(number) as view:
            view[0] = 9

    async def commit():
        with pool.commit():
            pass

    async def main():
        with file.write_page(1), pytest.raises(OSError, match="itself") as caught:
            await asyncio.create_task(change(1))
        assert caught.value.errno == errno.EDEADLK
        with pool.commit():
            await change(3)
            for other in change(2), change(3), commit():
                with pytest.raises(RuntimeError, match="another task"):
                    await asyncio.create_task(other)

    asyncio.run(main())
    assert first_bytes(file)[:4] == [0, 1, 2, 9]


def test_threads_lose_no_count(pool, file):
    def work():
        for _ in range(2000):
            transfer(pool, file, [])

    for thread in [in_thread(work) for _ in range(4)]:
        thread.join()
    assert moved(file) == (8000 * PAGE, 8000 * PAGE)


def test_odd_uses_raise(file):
    block = file.write_page(1)
    with block:
        assert hasattr(block, "__exit__")
        with pytest.raises(RuntimeError, match="only once"):
            block.__enter__()
    assert block.__exit__(None, None, None) is None
    for call in (
        bufpool.Pool,
        bufpool.PageView,
        lambda: bufpool.File().read(),
        lambda: type(block).__exit__(file, None, None, None),
        block.__exit__,
    ):
        with pytest.raises(TypeError):
            call()


def test_exit_with_open_blocks_and_daemons(file):
    script = """
import bufpool, threading
file = bufpool.attach().open("data", "r+")
block = file.write_page(1)
block.__enter__()[0] = 9
def work(number):
    while True:
        with file.write_page(number):
            started.set()
            file.pread(1, 4096)
for number in 2, 3:
    started = threading.Event()
    threading.Thread(target=work, args=[number], daemon=True).start()
    started.wait()
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
    assert result.stderr == b""
    assert first_bytes(file) == UNCHANGED


def test_collector_frees_a_commit_that_its_own_context_keeps(pool, file):
    variable = contextvars.ContextVar("request")

    def start():
        variable.set(suspended(pool, file))
        next(variable.get())

    contextvars.Context().run(start)
    gc.collect()
    assert pool.stats()["held"] == 0
    assert first_bytes(file) == UNCHANGED


def test_collector_may_join_a_commit_at_any_allocation(pool, file):
    """Python 3.11 collects inside C functions, and later versions only between bytecodes."""
    thresholds, litter = gc.get_threshold(), []

    def change(number):
        with file.write_page(number) as view:
            view[0] = 9

    def collecting(*_):
        change(2)

    with pool.commit():
        gc.callbacks.append(collecting)
        try:
            for turn in range(200):
                gc.set_threshold(turn % 10 + 1)
                litter.append([])
                change(1)
        finally:
            gc.callbacks.remove(collecting)
            gc.set_threshold(*thresholds)
    assert first_bytes(file)[:3] == [0, 9, 9]


def test_view_from_the_last_finalizer_of_a_thread_reaches_no_page(pool, file):
    views, ids, local = [], [], threading.local()

    class Late:
        def __del__(self):
            views.append(file.read_page(1).__enter__())

    def work():
        local.late = Late()
        contextvars.ContextVar("late").set(Late())
        ids.append(threading.get_native_id())

    _thread.start_new_thread(work, ())  # From Python 3.14 on, a Thread would keep the context.
    wait_until(lambda: ids and not os.path.exists(f"/proc/self/task/{ids[0]}"))
    assert len(views) == 2
    for view in views:
        with pytest.raises(ValueError, match="thread has ended"):
            view[0]


def test_first_use_in_a_child_waits_without_the_gil(file, hold_elsewhere):
    holder = hold_elsewhere(1)
    script = """
import bufpool, os, sys, threading
file = bufpool.attach().open("data")
print(flush=True)
sys.stdin.readline()
if os.fork():
    sys.exit(os.wait()[1] != 0)
sys.setswitchinterval(1000)
go = threading.Lock()
go.acquire()
threading.Thread(target=lambda: go.acquire() and print("ran", flush=True)).start()
go.release()
print(file.size)
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], text=True, **pipes) as parent:
        parent.stdout.readline()
        cutter = in_thread(lambda: file.truncate(PAGE))
        wait_until(somebody_waits)
        print(file=parent.stdin, flush=True)
        ran = select.select([parent.stdout], [], [], 60)[0]
        holder.kill()
        cutter.join()
        assert ran
        assert parent.stdout.read().split() == ["ran", str(PAGE)]


def test_exit_while_daemons_end_inside_commits(file):
    """Python clears the daemons' states while they exit, so both let their pages go."""
    script = """
import bufpool, sys, threading
sys.setswitchinterval(2e-4)
pool = bufpool.attach()
file = pool.open("data", "r+")
file.extend(200 * 4096)
ready, go = threading.Semaphore(0), threading.Event()
def work(first):
    with pool.commit():
        for number in range(first, first + 20):
            with file.write_page(number) as view:
                view[0] = view[-1] = 9
        ready.release()
        go.wait()
        while True:
            pass
for first in range(0, 200, 20):
    threading.Thread(target=work, args=[first], daemon=True).start()
    ready.acquire()
go.set()
"""
    for _ in range(10):
        result = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
        assert result.stderr == b""
    assert first_bytes(file) == UNCHANGED
