"""Atomic file writes that survive a power cut, and locks that admit one command at a time."""

import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import BinaryIO, TypeVar

import filelock

from wallzero.errors import WallzeroError

Result = TypeVar("Result")

PARTIAL_SUFFIX = ".partial"
_PAUSE_SECONDS = 0.05
_PAUSES = 600 if os.name == "nt" else 0  # Only on Windows is a PermissionError worth retrying.


def write_atomically(path: Path, content: bytes) -> None:
    try:
        with replacing(path) as file:
            file.write(content)
    finally:
        discard(_partial_of(path))


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Open a temporary file beside `path`, and after the block flush it and rename it to `path`.

    If the block fails, `path` is untouched and the temporary file stays.
    """
    partial = _partial_of(path)
    with _reporting_write_errors(path):
        _make_folder(path.parent)
        with _patiently(lambda: partial.open("wb")) as file:
            yield file
            file.flush()
            _flush_to_disk(file.fileno())
        _rename(partial, path)


def append_line(path: Path, line: str) -> None:
    with (
        _reporting_write_errors(path),
        _patiently(lambda: path.open("a", encoding="utf-8")) as file,
    ):
        file.write(line + "\n")
        file.flush()
        _flush_to_disk(file.fileno())


def set_aside(path: Path) -> Path:
    """Rename a file to an unused name in the same folder, and return its new path."""
    names = (path.with_stem(f"{path.stem}.aside-{number}") for number in count(1))
    free = next(name for name in names if not name.exists())
    with _reporting_write_errors(path):
        _rename(path, free)
    return free


def discard(path: Path) -> None:
    """Delete a file if possible. It is no error if the file is missing, in use or protected."""
    with suppress(OSError):
        path.unlink()


def require_writable(path: Path) -> None:
    if path.exists() and not path.is_file():
        raise WallzeroError(f"cannot write {path}: it is not an ordinary file")
    with _reporting_write_errors(path):
        _make_folder(path.parent)
        tempfile.TemporaryFile(dir=path.parent).close()


def require_replaceable(path: Path, force: bool) -> None:
    """Raise if `path` cannot be written, or if it is a non-empty file and `force` is false."""
    require_writable(path)
    if not force and path.exists() and path.stat().st_size:
        raise WallzeroError(f"{path} already exists; give another name, or --force to replace it")


def _partial_of(path: Path) -> Path:
    return path.with_name(path.name + PARTIAL_SUFFIX)


def _rename(old: Path, new: Path) -> None:
    _patiently(lambda: old.replace(new))
    _sync_folder(new.parent)


def _make_folder(folder: Path) -> None:
    missing = [each for each in (folder, *folder.parents) if not each.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    for each in missing:
        _sync_folder(each.parent)


def _sync_folder(folder: Path) -> None:
    """Flush a folder so that its new names survive a power cut. Windows and some mounts refuse."""
    with suppress(OSError):
        handle = os.open(folder, os.O_RDONLY)
        try:
            _flush_to_disk(handle)
        finally:
            os.close(handle)


def _flush_to_disk(handle: int) -> None:
    """Flush a file to the disk. On macOS, plain `fsync` would stop at the drive's own cache."""
    if sys.platform == "darwin":
        import fcntl

        with suppress(OSError):  # Network file systems refuse it.
            fcntl.fcntl(handle, fcntl.F_FULLFSYNC)
            return
    os.fsync(handle)


def _patiently(action: Callable[[], Result]) -> Result:
    """Run `action`, retrying while Windows denies access because another program has the file."""
    for _ in range(_PAUSES):
        with suppress(PermissionError):
            return action()
        time.sleep(_PAUSE_SECONDS)
    return action()


@contextmanager
def _reporting_write_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise WallzeroError(f"cannot write {path}: {error.strerror}") from error


@contextmanager
def locked(file: Path, guarded: Path) -> Iterator[None]:
    """Hold the lock `file`, which keeps other commands away from `guarded`, during the block.

    Raises at once if another process holds it. The system frees the lock if its holder dies.
    """
    lock = filelock.FileLock(file, blocking=False)
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except filelock.Timeout as error:
        raise WallzeroError(f"another wallzero command is using {guarded}") from error
    except OSError as error:
        raise WallzeroError(f"cannot use {guarded}: {error.strerror}") from error
    try:
        yield
    finally:
        lock.release()
