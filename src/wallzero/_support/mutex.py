"""A lock that CPU kernels can take without the GIL. It is the portable one of Python's C API."""

import ctypes
import weakref

import numpy as np
from numba import types

from wallzero._support.arrays import Integers
from wallzero._support.jit import kernel

_SPINS = 1000  # tries before sleeping, since waking a thread takes longer than most waits

_allocate = ctypes.PYFUNCTYPE(ctypes.c_void_p)(("PyThread_allocate_lock", ctypes.pythonapi))
_free = ctypes.PYFUNCTYPE(None, ctypes.c_void_p)(("PyThread_free_lock", ctypes.pythonapi))
_acquire = types.ExternalFunction("PyThread_acquire_lock", types.intc(types.intp, types.intc))
_release = types.ExternalFunction("PyThread_release_lock", types.void(types.intp))


def new_mutex() -> Integers:
    """An array that holds a new lock's address. The lock is freed with it, so make no copy."""
    mutex = np.array([_allocate()], np.int64)
    weakref.finalize(mutex, _free, int(mutex[0])).atexit = False  # A thread may still hold it.
    return mutex


@kernel
def acquire(mutex: Integers) -> None:
    tries = 0
    while not _acquire(mutex[0], tries >= _SPINS):
        tries += 1


@kernel
def release(mutex: Integers) -> None:
    _release(mutex[0])
