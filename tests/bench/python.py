"""Races the Python module against os.pread, on pages that both have cached."""

import os
import random
import statistics
import time
from collections.abc import Callable

import bufpool

PAGE = 8192
ROUNDS = 9 * int(os.environ.get("ROUNDS", "5"))
SHRINK = int(os.environ.get("SHRINK", "1"))
CALLS = 20000 // SHRINK


def race(pool: bufpool.Pool, pages: int) -> None:
    with open("pages", "wb") as stream:
        for _ in range(pages):
            stream.write(os.urandom(PAGE))
        os.fsync(stream.fileno())
    fd = os.open("pages", os.O_RDONLY)
    file = pool.open("pages")
    file.prefetch(range(pages))

    def kernel(numbers: list[int]) -> None:
        for number in numbers:
            os.pread(fd, PAGE, number * PAGE)

    def pread(numbers: list[int]) -> None:
        for number in numbers:
            file.pread(PAGE, number * PAGE)

    def in_place(numbers: list[int]) -> None:
        for number in numbers:
            with file.read_page(number) as view:
                view[16:24]

    times: dict[Callable[[list[int]], None], list[float]] = {kernel: [], pread: [], in_place: []}
    for _ in range(ROUNDS):
        for way, taken in times.items():
            numbers = random.choices(range(pages), k=CALLS)
            start = time.perf_counter_ns()
            way(numbers)
            taken.append((time.perf_counter_ns() - start) / CALLS)
    medians = "".join(f"{statistics.median(taken):9.0f}" for taken in times.values())
    ratios = (map(float.__truediv__, times[kernel], times[way]) for way in (pread, in_place))
    print(f"{pages:5}{medians}" + "".join(f"{statistics.median(each):6.2f}" for each in ratios))
    file.close()
    os.close(fd)
    pool.unlink("pages")


bufpool.create(None, 160 << 20)
print("Nanoseconds a call, and the rates of the last two to that of the first.")
print("PAGES OS.PREAD    PREAD IN_PLACE RATIO RATIO")
with bufpool.attach() as attached:
    race(attached, 64)
    race(attached, 16384 // SHRINK)
bufpool.remove()
