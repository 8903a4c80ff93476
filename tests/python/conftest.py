"""Gives each test a pool and a file of its own, and checks that it leaves no page held."""

import contextlib
import gc
import os
import signal
import subprocess
import sys
import threading
import time
import uuid

import bufpool
import pytest

PAGE = 4096
PAGES = 8
UNCHANGED = list(range(PAGES))


@pytest.fixture(autouse=True)
def name(tmp_path, monkeypatch):
    name = f"{os.environ.get('POOL', 'test')}-{uuid.uuid4().hex[:8]}"
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("BUFPOOL_NAME", name)
    bufpool.create(None, 256 * PAGE, page_size=PAGE)
    yield name
    bufpool.remove(name, force=True)


@pytest.fixture
def pool():
    with bufpool.attach() as pool:
        yield pool
        if not pool.closed:
            gc.collect()
            assert pool.stats()["held"] == 0


@pytest.fixture
def file(pool):
    """Page n is full of the byte n."""
    file = pool.open("data", "w+")
    for number in range(PAGES):
        file.write(bytes([number]) * PAGE)
    return file


@pytest.fixture
def hold_elsewhere(file):
    """Starts a process that holds a page to write, until its standard input ends."""
    holders = []

    def start(number):
        script = f"""
import bufpool, sys
with bufpool.attach() as pool, pool.open("data", "r+").write_page({number}) as view:
    view[0] = 99
    print(flush=True)
    sys.stdin.read()
"""
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        holders.append(subprocess.Popen([sys.executable, "-c", script], **pipes))
        assert holders[-1].stdout.readline()
        return holders[-1]

    yield start
    for holder in holders:
        with holder:
            holder.kill()


@pytest.fixture
def stop_in_wait(file):
    """Starts a process that makes a call, and stops it in its wait, with the locks that it has."""
    processes = []

    def start(call):
        script = f"import bufpool; pool = bufpool.attach(); {call}"
        processes.append(process := subprocess.Popen([sys.executable, "-c", script]))
        while True:
            wait_until(lambda: waits(process.pid))
            process.send_signal(signal.SIGSTOP)
            os.waitpid(process.pid, os.WUNTRACED)
            if waits(process.pid):
                return process
            process.send_signal(signal.SIGCONT)

    yield start
    for process in processes:
        with process:
            process.kill()


def first_bytes(file):
    return [file.pread(1, number * PAGE)[0] for number in range(PAGES)]


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


def waits(pid):
    lines = subprocess.check_output(["bufctl", "who"], text=True).lower().splitlines()
    return any(line.split()[0] == str(pid) and "waits" in line for line in lines)


def somebody_waits():
    return "waits" in subprocess.check_output(["bufctl", "who"], text=True).lower()


class Interrupt(BaseException):
    pass


def interrupt(*_):
    raise Interrupt


@contextlib.contextmanager
def handling(number, handler):
    before = signal.signal(number, handler)
    try:
        yield
    finally:
        signal.signal(number, before)


def in_thread(function):
    thread = threading.Thread(target=function)
    thread.start()
    return thread
