"""Running a long command, under the watchdog or not, and stopping it cleanly."""

import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Annotated, NamedTuple, TypeVar

from typer import Exit, Option

from wallzero._support.deadline import INTERRUPTION
from wallzero._support.files import locked
from wallzero.training.run.watchdog import Heartbeat, RestartPolicy, supervise

Result = TypeVar("Result")

Watchdog = Annotated[bool, Option(help="Restart after a crash or a stall.")]
StallSeconds = Annotated[
    float, Option(min=1, max=10**9, help="Idle time without progress that is a stall.")
]

STALL_SECONDS = 60


class Supervision(NamedTuple):
    is_on: bool
    stall_seconds: float
    folder: Path | None = None  # of the run
    farewell: str = "Stopped."


def _note(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


@contextmanager
def stopping_gently() -> Iterator[None]:
    """Let Ctrl-C or SIGTERM stop the games and keep the finished ones. A second signal aborts."""
    received: list[int] = []

    def interrupt(number: int, _: object) -> None:
        received.append(number)
        if len(received) > 1:
            raise KeyboardInterrupt
        INTERRUPTION.set()
        with suppress(OSError):  # `print` may be what the signal has interrupted.
            os.write(2, b"\nStopping after this move, to keep the finished games.\n")

    before = {each: signal.signal(each, interrupt) for each in (signal.SIGINT, signal.SIGTERM)}
    try:
        with suppress(KeyboardInterrupt):
            yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
        INTERRUPTION.clear()
    if received:
        _note("Stopped early. Games that were still being played are left out.")
        raise Exit(128 + received[0])


def run_supervised(work: Callable[[Heartbeat], Result], supervision: Supervision) -> Result:
    received = signal.SIGINT

    def interrupt(number: int, _: object) -> None:
        nonlocal received
        received = signal.Signals(number)
        raise KeyboardInterrupt

    before = signal.signal(signal.SIGTERM, interrupt)
    try:
        with ExitStack() as locks:
            has_lock, folder = False, supervision.folder

            def guard_folder() -> None:
                """Lock the run folder here too, since no child holds it between restarts."""
                nonlocal has_lock
                if folder and not has_lock and folder.is_dir():
                    locks.enter_context(locked(folder / ".watchdog.lock", folder))
                    has_lock = True

            def note(text: str) -> None:
                guard_folder()  # A new run's folder exists by its first failure.
                _note(text)

            guard_folder()
            if not supervision.is_on:
                return work(lambda _: None)
            log = folder / "watchdog.log" if folder else None
            return supervise(work, RestartPolicy(supervision.stall_seconds, log), note)
    except KeyboardInterrupt:
        _note(supervision.farewell)
        raise Exit(128 + received) from None
    finally:
        signal.signal(signal.SIGTERM, before)
