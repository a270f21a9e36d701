"""Setting up our child processes: their environment, priority, signals and stack dumps."""

import faulthandler
import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from multiprocessing.process import BaseProcess

import psutil

STACKS_VARIABLE = "WALLZERO_STACKS_FILE"
STACKS_SIGNAL = getattr(signal, "SIGUSR1", None)  # Windows has none
_NICENESS = 10  # On a shared core, Linux then gives a process a tenth of the time.


@contextmanager
def environment(variables: Mapping[str, str]) -> Iterator[None]:
    """Set environment variables during the block, for the processes that a library starts in it."""
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            os.environ.pop(name, None)
        os.environ.update(before)


def become_child() -> None:
    """Make this process ignore Ctrl-C, exit with its parent, and dump stacks for a watchdog."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(
        target=_exit_after, args=[multiprocessing.parent_process()], daemon=True
    ).start()
    if path := os.environ.get(STACKS_VARIABLE):
        stacks = os.open(path, os.O_WRONLY | os.O_APPEND)
        faulthandler.enable(stacks)
        if STACKS_SIGNAL:
            faulthandler.register(STACKS_SIGNAL, stacks)


def lower_priority() -> None:
    """Let other processes have the cores first, unless a sandbox forbids that."""
    process = psutil.Process()
    with suppress(psutil.AccessDenied):
        process.nice(getattr(psutil, "BELOW_NORMAL_PRIORITY_CLASS", process.nice() + _NICENESS))


def _exit_after(parent: BaseProcess) -> None:
    parent.join()  # returns even if the parent was killed by SIGKILL
    os._exit(1)
