"""The example of bufpool-python(7), under gunicorn while its workers are killed."""

import contextlib
import http.client
import json
import os
import signal
import socket
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from conftest import wait_until

KILLS = 6


def ask(method, path):
    with contextlib.closing(http.client.HTTPConnection("votes")) as connection:
        connection.sock = socket.socket(socket.AF_UNIX)
        connection.sock.settimeout(60)
        connection.sock.connect("socket")
        connection.request(method, path)
        response = connection.getresponse()
        return json.load(response) if response.status == 200 else response.status


@pytest.mark.parametrize("options", [[], ["--preload"]])
def test_no_vote_is_lost_or_half_counted(options):
    pytest.importorskip("gunicorn")
    command = [sys.executable, "-m", "gunicorn", "--workers", "3", "--bind", "unix:socket"]
    command += ["--pythonpath", os.environ["EXAMPLES"], *options, "votes:app"]
    answers, failures = [], []
    stop = threading.Event()

    def vote(choice):
        while not stop.is_set():
            try:
                answers.append(ask("POST", f"/{choice}"))
            except (OSError, http.client.HTTPException, json.JSONDecodeError):
                failures.append(choice)

    def workers():
        return set(Path(f"/proc/{server.pid}/task/{server.pid}/children").read_text().split())

    with subprocess.Popen(command, process_group=0) as server:
        voters = [threading.Thread(target=vote, args=[choice]) for choice in range(4)]
        try:
            wait_until(lambda: len(workers()) == 3)
            for voter in voters:
                voter.start()
            for _ in range(KILLS):
                wanted = len(answers) + 30
                wait_until(lambda wanted=wanted: len(answers) >= wanted and len(workers()) == 3)
                victim = min(workers(), key=int)
                os.kill(int(victim), signal.SIGKILL)
                wait_until(lambda victim=victim: victim not in workers())
            stop.set()
            for voter in voters:
                voter.join()
            answers.append(ask("GET", "/"))
            assert ask("POST", "/10") == 404
        finally:
            stop.set()
            # This ends the workers too, even one that missed a signal while it started.
            os.killpg(server.pid, signal.SIGKILL)
    assert all(total == sum(votes) for total, *votes in answers)
    assert 0 <= answers[-1][0] - (len(answers) - 1) <= len(failures)
