"""Running jobs in this process, or in a pool of worker processes."""

import multiprocessing
import os
import signal
import threading
import traceback
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any

from wallzero._support.deadline import INTERRUPTION
from wallzero._support.processes import become_child, environment, lower_priority
from wallzero.errors import WallzeroError, WorkerLostError
from wallzero.net.devices import CPU
from wallzero.search.gpu_searchers import release_searchers
from wallzero.workers.base import Answer, Job, Task, Worker, Workers
from wallzero.workers.progress import Advance, Report, report_nothing, throttled

_THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
_RELAY_SECONDS = 0.1  # the longest that an interruption waits to be passed on


@contextmanager
def local_workers(devices: Sequence[str], low_priority: bool = False) -> Iterator[Workers]:
    """Open a worker for each entry of `devices`. A single worker runs in this process.

    With `low_priority`, worker processes take only the time that this process leaves them.
    """
    if len(devices) == 1:
        try:
            yield InlineWorker(devices[0])
        finally:
            release_searchers()
        return
    pool = ProcessPool(devices, low_priority)
    try:
        yield pool
    finally:
        pool.close()


class InlineWorker:
    def __init__(self, device: str = CPU) -> None:
        self.devices = [device]

    def map(
        self, task: Task[Job, Answer], jobs: Sequence[Job], report: Report = report_nothing
    ) -> list[Answer]:
        return [task(job, Worker(self.devices[0], report)) for job in jobs]


class ProcessPool:
    """A process pool that relays progress, gives each worker a device, and can stop mid-task."""

    def __init__(self, devices: Sequence[str], low_priority: bool = False) -> None:
        self.devices = devices
        self._processes: dict[Any, BaseProcess] = {}  # by the pipe that leads to each
        context = multiprocessing.get_context("spawn")
        stop, self._stop = context.Pipe(duplex=False)  # Closing our end interrupts every worker.
        # Libraries read their thread counts at import, before any code of ours runs in a child.
        one_thread = {name: "1" for name in _THREAD_LIMITS if name not in os.environ}
        with stop, environment(one_thread), _children_deaf_to_ctrl_c():
            for device in devices:
                ours, theirs = context.Pipe()
                arguments = theirs, stop, device, low_priority
                process = context.Process(target=_serve, args=arguments, daemon=True)
                process.start()
                theirs.close()
                self._processes[ours] = process

    def map(
        self, task: Task[Job, Answer], jobs: Sequence[Job], report: Report = report_nothing
    ) -> list[Answer]:
        waiting, idle = deque(enumerate(jobs)), deque(self._processes)
        busy: dict[Any, int] = {}
        answers: dict[int, Answer] = {}
        while waiting or busy:
            while waiting and idle:
                pipe = idle.popleft()
                busy[pipe], job = waiting.popleft()
                with self._watching(pipe):
                    pipe.send((task, job))
            if INTERRUPTION.is_set():
                self._stop.close()
            ready: list[Any] = wait(list(busy), _RELAY_SECONDS)
            for pipe in ready:
                with self._watching(pipe):
                    message = pipe.recv()
                if isinstance(message, Advance):
                    report(message)
                elif isinstance(message, Exception):
                    raise message
                else:
                    (answers[busy.pop(pipe)],) = message
                    idle.append(pipe)
        return [answers[index] for index in range(len(jobs))]

    @contextmanager
    def _watching(self, pipe: Any) -> Iterator[None]:
        try:
            yield
        except (EOFError, OSError) as error:
            raise WorkerLostError(f"worker {self._processes[pipe].pid} has died") from error

    def close(self) -> None:
        for process in self._processes.values():
            process.kill()  # Workers hold nothing that needs saving.
        for pipe, process in self._processes.items():
            process.join()
            pipe.close()
        self._stop.close()


@contextmanager
def _children_deaf_to_ctrl_c() -> Iterator[None]:
    """Make new children ignore Ctrl-C from the start, including the second spent on imports."""
    with ExitStack() as restore:
        if threading.current_thread() is threading.main_thread():
            handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
            restore.callback(signal.signal, signal.SIGINT, handler)
        yield


def _interrupt_after(stop: Connection) -> None:
    wait([stop])
    INTERRUPTION.set()


def _serve(pipe: Connection, stop: Connection, device: str, low_priority: bool) -> None:
    become_child()
    if low_priority:
        lower_priority()
    threading.Thread(target=_interrupt_after, args=[stop], daemon=True).start()
    with suppress(EOFError, ConnectionError):
        while True:
            task, job = pipe.recv()
            try:
                with throttled(pipe.send) as report:
                    answer = task(job, Worker(device, report))
                pipe.send([answer])
            except WallzeroError as error:
                pipe.send(error)
            except Exception:
                pipe.send(WorkerLostError(f"a worker failed:\n{traceback.format_exc()}"))
