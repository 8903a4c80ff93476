"""A signal's exception ends a wait, and a signal without one changes nothing."""

import contextlib
import os
import pathlib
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
    waits,
)

WAITS = {
    "read_page": lambda file: file.read_page(1).__enter__(),
    "write_page": lambda file: file.write_page(1).__enter__(),
    "pread": lambda file: file.pread(2 * PAGE, 0),
    "pwrite": lambda file: file.pwrite(b"\1", PAGE),
    "scan": lambda file: list(file.scan()),
    "truncate": lambda file: file.truncate(PAGE),
    "sync": lambda file: file.sync(),
}


def expect_end_at_unseen_signal(call, number=signal.SIGUSR1):
    """The signal goes to another thread, and so does not wake the one that waits."""

    def send():
        wait_until(lambda: waits(os.getpid()))
        signal.pthread_kill(threading.get_ident(), number)

    with handling(number, interrupt):
        sender = in_thread(send)
        with pytest.raises(Interrupt):
            call()
        sender.join()


@pytest.mark.parametrize("wait", WAITS)
def test_wait_ends_at_a_signal_that_did_not_wake_it(file, hold_elsewhere, wait):
    hold_elsewhere(1)
    expect_end_at_unseen_signal(lambda: WAITS[wait](file))


def test_timed_wait_ends_at_such_a_signal(hold_elsewhere):
    hold_elsewhere(1)
    with bufpool.attach(timeout=10**6) as pool:
        expect_end_at_unseen_signal(lambda: pool.open("data").pread(1, PAGE))


def test_wait_for_a_lock_ends_at_such_a_signal(pool, hold_elsewhere, stop_in_wait):
    hold_elsewhere(1)
    stop_in_wait("pool.open('data', 'w+')")
    expect_end_at_unseen_signal(lambda: pool.open("data"))


NAMINGS = {
    "unlink": lambda pool: pool.unlink("data"),
    "rename": lambda pool: pool.rename("data", "moved"),
    "exclusive": lambda pool: pool.open("folder/data", "r+", exclusive=True),
}


@pytest.mark.parametrize("naming", NAMINGS)
def test_interrupted_change_of_name_is_left_undone(pool, hold_elsewhere, stop_in_wait, naming):
    os.mkdir("folder")
    hold_elsewhere(1)
    # These get stuck with the locks of the file, of its name, and of all paths that end in it.
    stopped = [
        stop_in_wait("pool.open('data', 'w+')"),
        stop_in_wait("pool.open('data', 'r+', durable=True)"),
        stop_in_wait("pool.rename('data', 'other')"),
    ]
    for _ in range(1 if naming == "exclusive" else 2):
        expect_end_at_unseen_signal(lambda: NAMINGS[naming](pool))
        assert (sorted(os.listdir()), os.listdir("folder")) == (["data", "folder"], [])
        stopped[-1].kill()
        stopped.pop().wait()
    NAMINGS[naming](pool)


@pytest.mark.parametrize("wait", WAITS)
def test_wait_releases_the_gil_and_ends_at_a_signal(file, hold_elsewhere, wait):
    holder = hold_elsewhere(1)
    main = threading.get_ident()
    handled = []

    def handle(*_):
        """The first signals raise nothing, and so the wait goes on."""
        handled.append(True)
        if len(handled) == 3:
            raise Interrupt

    def send():
        while len(handled) < 3:
            if somebody_waits():
                signal.pthread_kill(main, signal.SIGUSR1)

    with handling(signal.SIGUSR1, handle):
        sender = in_thread(send)
        with pytest.raises(Interrupt):
            WAITS[wait](file)
        sender.join()
    holder.kill()
    assert first_bytes(file) == UNCHANGED


@contextlib.contextmanager
def signalled(then):
    """Once this process waits, it gets three signals. The last one's handler calls `then`."""
    main = threading.get_ident()
    handled = []

    def handle(*_):
        handled.append(True)
        if len(handled) == 3:
            then()

    def send():
        for count in range(3):
            wait_until(lambda: waits(os.getpid()))
            signal.pthread_kill(main, signal.SIGUSR1)
            wait_until(lambda count=count: len(handled) > count)

    with handling(signal.SIGUSR1, handle):
        sender = in_thread(send)
        try:
            yield
        finally:
            sender.join()
    assert len(handled) == 3


@pytest.fixture
def cutter(file, hold_elsewhere, stop_in_wait):
    """Is stopped with the lock that a close needs. The file has a dirty page."""
    file.pwrite(b"\7", 0)
    holder = hold_elsewhere(7)
    cutter = stop_in_wait(f"pool.open('data', 'r+').truncate({7 * PAGE})")
    holder.kill()
    holder.wait()
    return cutter


def stored_byte():
    return pathlib.Path("data").read_bytes()[0]


@pytest.mark.parametrize("what", ["file", "pool"])
def test_close_ends_at_an_exception_and_loses_nothing(pool, file, cutter, what):
    twin = pool.open("other", "w+")
    twin.write(b"kept")
    with signalled(interrupt), pytest.raises(Interrupt):
        (file if what == "file" else pool).close()
    assert file.closed
    pool.close()
    assert pathlib.Path("other").read_bytes() == b"kept"
    cutter.kill()
    cutter.wait()
    bufpool.remove()
    bufpool.create(None, 1 << 20)
    assert stored_byte() == 7


def test_close_outlasts_other_signals(file, cutter):
    with signalled(lambda: (cutter.kill(), cutter.wait())):
        file.close()
    assert stored_byte() == 7


@pytest.fixture
def stuck_files(pool, file, hold_elsewhere, stop_in_wait):
    """Two more handles, whose closes wait."""
    files = [pool.open("data"), pool.open("data")]
    hold_elsewhere(1)
    stop_in_wait("pool.open('data', 'w+')")
    return files


def test_exception_of_any_class_ends_the_close_of_every_file(pool, stuck_files):
    def time_out():
        raise TimeoutError("the alarm")

    with signalled(time_out), pytest.raises(TimeoutError, match="alarm"):
        pool.close()


def test_exception_gets_out_of_the_close_of_a_dropped_file(stuck_files):
    with signalled(interrupt), pytest.raises(Interrupt):
        stuck_files.pop()
        wait_until(lambda: False)


def test_ctrl_c_ends_a_wait(file, hold_elsewhere):
    hold_elsewhere(1)
    script = """
import bufpool, signal
signal.signal(signal.SIGINT, signal.default_int_handler)
with bufpool.attach() as pool, pool.commit():
    file = pool.open("data", "r+")
    with file.write_page(0) as view, file.write_page(1):
        view[0] = 9
"""
    with subprocess.Popen([sys.executable, "-c", script], stderr=subprocess.PIPE) as process:
        wait_until(lambda: waits(process.pid))
        process.send_signal(signal.SIGINT)
        assert process.stderr.read().endswith(b"KeyboardInterrupt\n")
    assert file.pread(1, 0) == b"\0"


REPLAY_PAGES = 100


@pytest.fixture
def journal(name):
    """Has a byte for each page of "ledger", and no pool."""
    script = f"""
import bufpool, os
file = bufpool.attach().open("ledger", "r+", durable=True)
for number in range({REPLAY_PAGES}):
    file.pwrite(b"x", number * {PAGE})
file.sync()
os._exit(0)
"""
    pathlib.Path("ledger").write_bytes(bytes(REPLAY_PAGES * PAGE))
    subprocess.run([sys.executable, "-c", script], check=True)
    os.unlink(f"/dev/shm/bufpool.{name}")
    bufpool.create(None, 256 * PAGE, page_size=PAGE)


def replay_with_ctrl_c(handler, call):
    """The replay's third write brings the signal. Returns the traceback and the pages replayed."""
    script = f"""
import bufpool, signal
signal.signal(signal.SIGINT, {handler})
pool = bufpool.attach(timeout=0)
{call}
"""
    tracer = ["strace", "-o", "/dev/null", "-P", "ledger", "-e", "inject=/pwrite:signal=INT:when=3"]
    result = subprocess.run([*tracer, sys.executable, "-c", script], stderr=subprocess.PIPE)
    return result.stderr, pathlib.Path("ledger").read_bytes().count(b"x")


@pytest.mark.parametrize(
    "call", ["pool.open('ledger')", "pool.unlink('ledger')", "pool.rename('ledger', 'moved')"]
)
def test_ctrl_c_ends_a_replay(journal, call):
    errors, replayed = replay_with_ctrl_c("signal.default_int_handler", call)
    assert errors.endswith(b"KeyboardInterrupt\n")
    assert 0 < replayed <= 3
    with bufpool.attach() as pool:
        assert pool.open("ledger").read().count(b"x") == REPLAY_PAGES
    assert "failed" not in subprocess.check_output(["bufctl", "events"], text=True)


def test_replay_outlasts_a_ctrl_c_that_raises_nothing(journal):
    errors, replayed = replay_with_ctrl_c("lambda *_: None", "pool.open('ledger')")
    assert b"Traceback" not in errors
    assert replayed == REPLAY_PAGES


def test_ctrl_c_in_the_journal_of_another_pool_is_no_error(name, pool):
    with pool.open("ledger", "w+", durable=True) as file:
        file.write(b"x")
        file.sync()
        script = f"""
import bufpool, signal
signal.signal(signal.SIGINT, lambda *_: print("handled"))
bufpool.create("{name}-other", 1 << 20)
try:
    bufpool.attach("{name}-other").open("plain", "w+").close()
finally:
    bufpool.remove("{name}-other", force=True)
"""
        inject = ["-P", "bufpool.journal", "-e", "inject=/pread:signal=INT:when=1"]
        command = ["strace", "-o", "/dev/null", *inject, sys.executable, "-c", script]
        assert subprocess.check_output(command) == b"handled\n"


def test_ctrl_c_that_the_main_thread_blocks_still_ends_an_open(pool, hold_elsewhere, stop_in_wait):
    hold_elsewhere(1)
    stop_in_wait("pool.open('data', 'w+')")

    def open_with_it_blocked():
        before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            pool.open("data")
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, before)

    expect_end_at_unseen_signal(open_with_it_blocked, signal.SIGINT)


def test_ctrl_c_that_another_thread_gets_ends_an_open(pool, hold_elsewhere, stop_in_wait):
    hold_elsewhere(1)
    stop_in_wait("pool.open('data', 'w+')")
    expect_end_at_unseen_signal(lambda: pool.open("data"), signal.SIGINT)


def test_long_write_ends_at_a_signal_with_whole_pages(file):
    data = b"\xff" * (64 << 20)

    def end_once_begun(*_):
        if file.size > 8 * PAGE:
            signal.setitimer(signal.ITIMER_REAL, 0)
            raise Interrupt

    with handling(signal.SIGALRM, end_once_begun), pytest.raises(Interrupt):
        signal.setitimer(signal.ITIMER_REAL, 1e-3, 1e-3)
        file.pwrite(data, 100)
    assert file.size < len(data)
    assert file.size % PAGE == 0


def test_close_keeps_its_time_limit(hold_elsewhere, stop_in_wait):
    with bufpool.attach(timeout=0.3) as pool:
        file = pool.open("data")
        hold_elsewhere(1)
        stop_in_wait("pool.open('data', 'w+')")
        with pytest.raises(TimeoutError, match="data"):
            file.close()


def test_time_limit_is_not_for_the_writes_of_a_close():
    script = f"""
import bufpool
with bufpool.attach(timeout=0) as pool, pool.open("slow", "w+") as file:
    file.extend({400 * PAGE})
    for number in range(0, 400, 2):
        file.pwrite(b"x", number * {PAGE})
"""
    slowly = ["strace", "-o", "/dev/null", "-e", "inject=/pwrite:delay_exit=5000"]
    subprocess.run([*slowly, sys.executable, "-c", script], check=True)
    assert pathlib.Path("slow").read_bytes().count(b"x") == 200


@pytest.fixture
def ledger(pool):
    """A durable file, and a function that kills a process which is stopped in its journal."""
    file = pool.open("ledger", "w+", durable=True)
    file.write(bytes(2 * PAGE))
    script = """
import bufpool, os
file = bufpool.attach().open("ledger", "r+", durable=True)
print(os.getpid(), flush=True)
file.sync()
"""
    command = ["strace", "-e", "trace=/pwrite", "-e", "inject=/pwrite:signal=STOP", sys.executable]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*command, "-c", script], text=True, **pipes) as tracer:
        pid = int(tracer.stdout.readline())
        assert any("stopped by" in line for line in tracer.stderr)

        def kill():
            if tracer.poll() is None:
                os.kill(pid, signal.SIGKILL)
                tracer.wait()

        yield file, kill
        kill()


def fill_journal(pool, file, done):
    """Commits until one has to wait, and far beyond."""
    for turn in range(1, 200):
        with pool.commit():
            for number in 0, 1:
                with file.write_page(number) as view:
                    view[:] = bytes([turn]) * PAGE
        done.append(turn)


def test_put_ends_at_an_exception_and_is_undone(pool, ledger):
    file, _ = ledger
    done = []
    with signalled(interrupt), pytest.raises(Interrupt):
        fill_journal(pool, file, done)
    assert file.pread(2 * PAGE, 0) == bytes([done[-1]]) * 2 * PAGE


def test_put_outlasts_other_signals(pool, ledger):
    file, kill = ledger
    with signalled(kill):
        fill_journal(pool, file, [])
    assert file.pread(2 * PAGE, 0) == bytes([199]) * 2 * PAGE


def test_handler_may_close_the_pool_during_a_put(pool, ledger):
    file, kill = ledger
    done = []
    with signalled(lambda: (pool.close(), kill())), pytest.raises(ValueError, match="closed"):
        fill_journal(pool, file, done)
    assert pathlib.Path("ledger").read_bytes() == bytes([done[-1]]) * 2 * PAGE


@pytest.fixture
def locker(file):
    """Holds the lock that the first change of a clean page needs."""
    file.sync()
    program = os.path.join(os.environ["BUILDDIR"], "tests/programs/locker")
    with subprocess.Popen([program, "data"], stdout=subprocess.PIPE) as process:
        assert process.stdout.readline()
        yield process
        process.kill()


def change_page(file):
    with file.write_page(1) as view:
        view[0] = 9


@pytest.mark.parametrize("change", [change_page, lambda file: file.pwrite(b"\x09", PAGE)])
def test_first_change_of_a_page_waits_like_any_call(file, locker, change):
    with signalled(interrupt), pytest.raises(Interrupt):
        change(file)
    assert first_bytes(file) == UNCHANGED
    with signalled(locker.kill):
        change(file)
    assert first_bytes(file)[1] == 9


def test_handler_may_close_the_file_during_that_wait(pool, file, locker):
    with (
        signalled(lambda: (locker.kill(), file.close())),
        pytest.raises(RuntimeError, match="closed"),
    ):
        change_page(file)
    assert first_bytes(pool.open("data")) == UNCHANGED
