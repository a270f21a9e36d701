"""Running work in a child process, and starting it again if it crashes or stops making progress.

This module imports nothing heavy: the supervisor must outlive whatever goes wrong in the work.
"""

import multiprocessing
import os
import signal
import tempfile
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from enum import Enum, auto
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias, TypeVar

import psutil

from wallzero._support.files import append_line
from wallzero._support.processes import STACKS_SIGNAL, STACKS_VARIABLE, become_child
from wallzero.errors import GaveUpError, WallzeroError

Result = TypeVar("Result")

BUSY_FACTOR = 10  # Compiling reports nothing, but unlike a deadlock it keeps a core busy.
_BUSY_CORE_SHARE = 0.1
_TICK_SECONDS = 0.5
_GRACE_SECONDS = 3
_LOG_BYTES = 2**20


class HeartbeatKind(Enum):
    PROGRESS = auto()
    SAVED = auto()  # progress that a restart would keep


Heartbeat: TypeAlias = Callable[[HeartbeatKind], None]


class RestartPolicy(NamedTuple):
    stall_seconds: float
    log: Path | None = None  # where stacks are recorded; without one they are part of the note
    restarts: int = 5  # in a row with nothing saved


class _Finished(NamedTuple):
    result: Any


class _Failure(NamedTuple):
    cause: str
    details: str = ""


def supervise(
    work: Callable[[Heartbeat], Result], policy: RestartPolicy, note: Callable[[str], None]
) -> Result:
    """Run picklable `work` in a child process until it succeeds. A WallzeroError is not retried."""
    failures = 0
    while True:
        with tempfile.TemporaryDirectory(prefix="wallzero-", ignore_cleanup_errors=True) as folder:
            attempt = _Attempt(work, Path(folder) / "stacks.txt")
            try:
                ending = attempt.watch(policy.stall_seconds)
            finally:
                attempt.end()
        if isinstance(ending, _Finished):
            result: Result = ending.result
            return result
        failures = 1 if attempt.has_saved else failures + 1
        note(f"Watchdog: {ending.cause}; {_record(ending, policy.log)}")
        if failures > policy.restarts:
            raise GaveUpError(
                f"gave up after {policy.restarts} restarts in which nothing was saved"
            )
        pause = 2 ** (failures - 1)
        note(f"Watchdog: restarting in {pause} s")
        time.sleep(pause)


def _record(failure: _Failure, log: Path | None) -> str:
    if log and log.parent.is_dir():
        with suppress(OSError):  # There is none yet, or on Windows it is being read.
            if log.stat().st_size > _LOG_BYTES:
                log.replace(log.with_suffix(".old.log"))
        with suppress(WallzeroError):  # A full disk must not keep it from restarting.
            append_line(log, f"=== {datetime.now():%F %T} {failure.cause}\n{failure.details}")
            return f"the stacks are in {log}"
    return f"the stacks follow\n{failure.details}"


class _Attempt:
    def __init__(self, work: Callable[[Heartbeat], object], stacks: Path) -> None:
        self.has_saved = False
        self._stacks = stacks
        stacks.touch()
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe(duplex=False)
        self._child = context.Process(target=_run, args=(work, theirs, stacks))
        self._child.start()
        theirs.close()
        # Descendants are remembered, because they cannot be found once their parent has died.
        self._tree = {psutil.Process(self._child.pid): 0.0}

    def watch(self, stall_seconds: float) -> _Finished | _Failure:
        """Wait until the child finishes, crashes or stalls.

        Time is counted in ticks, not read from a clock, so a suspended machine is not a stall.
        """
        silent_ticks = idle_ticks = 0
        while True:
            if wait([self._pipe], _TICK_SECONDS):  # On Windows `poll` raises if the child has died.
                if ending := self._receive():
                    return ending
                silent_ticks = idle_ticks = 0
                self._survey()
                continue
            silent_ticks += 1
            idle_ticks += self._survey() < _BUSY_CORE_SHARE * _TICK_SECONDS
            if max(idle_ticks, silent_ticks / BUSY_FACTOR) * _TICK_SECONDS >= stall_seconds:
                cause = f"no progress for {silent_ticks * _TICK_SECONDS:g} s"
                return _Failure(cause, self._collect_stacks())

    def _receive(self) -> _Finished | _Failure | None:
        try:
            message = self._pipe.recv()
        except (EOFError, OSError):
            self._child.join(_GRACE_SECONDS)
            return _Failure(
                f"the process died with status {self._child.exitcode}", self._read_stacks()
            )
        if isinstance(message, WallzeroError):
            raise message
        self.has_saved |= message is HeartbeatKind.SAVED
        return message if isinstance(message, _Finished | _Failure) else None

    def _survey(self) -> float:
        """Note the processes of the tree, and return the CPU seconds used since the last call."""
        with suppress(psutil.Error):
            for descendant in next(iter(self._tree)).children(recursive=True):
                self._tree.setdefault(descendant, 0.0)
        used = 0.0
        for process, before in self._tree.items():
            with suppress(psutil.Error):
                self._tree[process] = sum(process.cpu_times()[:2])
                used += self._tree[process] - before
        return used

    def _collect_stacks(self) -> str:
        for process in self._tree:
            with suppress(psutil.Error, OSError), self._stacks.open("a") as stacks:
                print(f"--- process {process.pid}, {process.status()}", file=stacks, flush=True)
                if STACKS_SIGNAL:
                    process.send_signal(STACKS_SIGNAL)
                    process.resume()  # A stopped process cannot answer.
                    time.sleep(min(0.1, _GRACE_SECONDS / len(self._tree)))
                    process.suspend()
        return self._read_stacks()

    def _read_stacks(self) -> str:
        try:
            return self._stacks.read_text(errors="replace")
        except OSError as error:  # Something holds it, or has swept the temporary folder.
            return f"(they cannot be read: {error.strerror})"

    def end(self) -> None:
        """Ask the child to tidy up, then kill whatever is left of its tree."""
        self._survey()
        with suppress(psutil.Error):
            next(iter(self._tree)).resume()
        self._child.terminate()
        try:
            self._child.join(_GRACE_SECONDS)
        finally:  # even after a second Ctrl-C
            for process in self._tree:
                with suppress(psutil.Error):
                    process.kill()
            self._child.join()
            self._pipe.close()


def _run(work: Callable[[Heartbeat], object], pipe: Connection, stacks: Path) -> None:
    os.environ[STACKS_VARIABLE] = str(stacks)
    become_child()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    last_sent = 0.0

    def heartbeat(kind: HeartbeatKind) -> None:
        nonlocal last_sent
        if kind is HeartbeatKind.SAVED or time.monotonic() - last_sent > _TICK_SECONDS:
            last_sent = time.monotonic()
            pipe.send(kind)

    with suppress(KeyboardInterrupt):
        try:
            message: object = _Finished(work(heartbeat))
        except WallzeroError as error:
            message = error
        except OSError as error:
            message = WallzeroError(str(error)) if error.filename else _crash(error)
        except Exception as error:
            message = _crash(error)
        signal.signal(signal.SIGTERM, signal.SIG_IGN)  # Only the interpreter's exit is left.
        pipe.send(message)


def _crash(error: Exception) -> _Failure:
    first_line = next(iter(str(error).splitlines()), "")
    return _Failure(f"{type(error).__name__}: {first_line}", traceback.format_exc())
