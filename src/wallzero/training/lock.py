"""Keeping a second `train` out of a run folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock

from wallzero.errors import WallzeroError


@contextmanager
def holding(file: Path) -> Iterator[None]:
    """The operating system drops the lock when its holder dies, so it cannot go stale."""
    lock, folder = filelock.FileLock(file, blocking=False), file.parent
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except filelock.Timeout as error:
        raise WallzeroError(f"another `wallzero train` is using {folder}") from error
    except OSError as error:
        raise WallzeroError(f"cannot use {folder} as a run: {error.strerror}") from error
    try:
        yield
    finally:
        lock.release()
