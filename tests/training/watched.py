"""Work for the watchdog to supervise. It imports little, so a child starts quickly."""

import os
import time

from wallzero.errors import WallzeroError
from wallzero.training.run.watchdog import HeartbeatKind


def misbehave(way, times, tally, heartbeat):
    """Go wrong for the first `times` attempts, then return the attempt's number."""
    with tally.open("a") as file:
        file.write(".")
    attempt = len(tally.read_text())
    if attempt <= times:
        way(heartbeat)
    return attempt


def hang(heartbeat):
    time.sleep(600)


def spin(heartbeat):
    while True:
        sum(range(1000))


def crash(heartbeat):
    raise ZeroDivisionError("oops")


def die(heartbeat):
    os._exit(7)


def save_and_crash(heartbeat):
    heartbeat(HeartbeatKind.SAVED)
    crash(heartbeat)


def make_a_mistake(heartbeat):
    raise WallzeroError("a mistake")


def compile_slowly(heartbeat):
    end = time.monotonic() + 3
    while time.monotonic() < end:
        sum(range(1000))


def plod(heartbeat):
    for _ in range(15):
        time.sleep(0.2)
        heartbeat(HeartbeatKind.PROGRESS)
