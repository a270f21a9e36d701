"""An outside engine's process: lines in and out, against a deadline."""

import os
import queue
import subprocess
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import IO

import psutil

from wallzero._support.deadline import INTERRUPTION, Deadline
from wallzero.errors import WallzeroError
from wallzero.players.base import ForfeitCause

_LONGEST_LINE = 2**16
_UNREAD_LINES = 256  # An engine that says more than this unasked has to wait.
_POLL_SECONDS = 0.1
_EXIT_SECONDS = 0.5


class ForfeitError(Exception):
    """An engine forfeits its game. The message completes a sentence that begins with its name."""

    def __init__(self, cause: ForfeitCause, message: str) -> None:
        super().__init__(message)
        self.cause = cause


class EngineProcess:
    def __init__(
        self, words: Sequence[str], environment: Mapping[str, str], deadline: Deadline
    ) -> None:
        """No answer is waited for past `deadline`."""
        try:
            self._process = subprocess.Popen(
                words,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                env={**os.environ, **environment},
                encoding="utf-8",
                errors="replace",
            )
        except OSError as error:
            raise WallzeroError(f"cannot run {words[0]}: {error.strerror}") from error
        self._deadline, self._last_complaint, self._is_closed = deadline, "", False
        self._replies: queue.Queue[str | None] = queue.Queue(_UNREAD_LINES)
        self._complaints_reader = threading.Thread(target=self._read_complaints, daemon=True)
        self._complaints_reader.start()
        threading.Thread(target=self._read_replies, daemon=True).start()
        self.allow(0)

    def allow(self, seconds: float) -> None:
        """Give the engine `seconds` from now for all its answers until the next call."""
        self._allowed, self._due = seconds, time.monotonic() + seconds

    def send(self, line: str) -> None:
        with suppress(OSError):  # If it has died, reading says so.
            print(line, file=self._process.stdin, flush=True)

    def replies(self, awaited: str) -> Iterator[str]:
        """Yield the engine's lines. If it dies or hangs, raise ForfeitError naming `awaited`."""
        while time.monotonic() < self._due and not self._deadline.has_passed():
            with suppress(queue.Empty):
                if (line := self._replies.get(timeout=_POLL_SECONDS)) is None:
                    # If Ctrl-C killed it, the match must hear of that first, and drop the game.
                    INTERRUPTION.wait(2 * _POLL_SECONDS)
                    raise ForfeitError(
                        ForfeitCause.CRASH, f"died, with no {awaited}{self._last_words()}"
                    )
                yield line.strip()
        raise ForfeitError(ForfeitCause.OVERRUN, f"hung: no {awaited} within {self._allowed:g} s")

    def close(self) -> None:
        """End the engine and its children, since an engine is often a script around a program."""
        family = []
        if self._process.poll() is None:
            with suppress(psutil.Error):
                family = psutil.Process(self._process.pid).children(recursive=True)
        self._is_closed = True
        with suppress(queue.Empty):
            self._replies.get_nowait()  # The reader may be waiting for room.
        self.send("quit")
        if self._process.stdin:
            with suppress(OSError):
                self._process.stdin.close()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_EXIT_SECONDS)
        self._process.kill()
        self._process.wait()
        for child in family:
            with suppress(psutil.Error):
                child.kill()

    def _last_words(self) -> str:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_EXIT_SECONDS)
        self._complaints_reader.join(_EXIT_SECONDS)
        status, complaint = self._process.returncode, self._last_complaint
        cause = "" if status is None else f" (exit status {status})"
        return f"{cause}: {complaint[:200]!r}" if complaint else cause

    def _read_replies(self) -> None:
        for line in _lines_of(self._process.stdout):
            if not self._is_closed:
                self._replies.put(line)
        if not self._is_closed:
            self._replies.put(None)

    def _read_complaints(self) -> None:
        for line in _lines_of(self._process.stderr):
            self._last_complaint = line.strip() or self._last_complaint


def _lines_of(stream: IO[str] | None) -> Iterator[str]:
    if stream:
        with stream:
            yield from iter(partial(stream.readline, _LONGEST_LINE), "")
