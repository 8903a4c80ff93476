"""A WSGI application: POST /7 votes for 7, and any GET shows the count."""

from collections.abc import Iterable
from wsgiref.types import StartResponse, WSGIEnvironment

import bufpool

CHOICES = 10
pool = bufpool.attach()
file = pool.open("votes.db", "r+", create=True, durable=True)
file.extend(2 * pool.page_size)  # The total, and then the choices.


def vote(choice: int) -> None:
    with pool.commit():
        with file.write_page(0) as total:
            total.cast("Q")[0] += 1
        with file.write_page(1) as votes:
            votes.cast("Q")[choice] += 1
    file.sync()


def count() -> list[int]:
    with file.read_page(0) as total, file.read_page(1) as votes:
        return list(memoryview(total[:8] + votes[: 8 * CHOICES]).cast("Q"))


def app(environ: WSGIEnvironment, start: StartResponse) -> Iterable[bytes]:
    if environ["REQUEST_METHOD"] == "POST":
        choice = environ["PATH_INFO"].removeprefix("/")
        if choice not in map(str, range(CHOICES)):
            start("404 Not Found", [])
            return []
        vote(int(choice))
    start("200 OK", [("Content-Type", "application/json")])
    return [f"{count()}\n".encode()]
