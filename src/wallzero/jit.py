"""The `kernel` decorator: numba compilation with a disk cache that cannot go stale."""

import hashlib
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import TypeVar, cast

import numba
import platformdirs

Function = TypeVar("Function", bound=Callable[..., object])

_IMPORT = re.compile(r"^from (wallzero[\w.]*) import", re.MULTILINE)


def kernel(function: Function) -> Function:
    """Compile a function on first use.

    A kernel neither allocates nor raises. That lets CUDA kernels call it, and lets the CPU build
    drop reference counting (`_nrt`) and the checks for division by zero (`error_model`).
    """
    with cache_folder_of(function):
        compiler = numba.njit(cache=True, nogil=True, error_model="numpy", _nrt=False)
        return cast(Function, compiler(function))


def inline_kernel(function: Function) -> Function:
    """A kernel that is always merged into its callers, for the body of a hot loop."""
    compiler = numba.njit(forceinline=True, error_model="numpy", _nrt=False)
    return cast(Function, compiler(function))


@contextmanager
def cache_folder_of(function: Callable[..., object]) -> Iterator[None]:
    """Point numba at a folder named after all the source that `function` can reach.

    numba watches only the file that defines a kernel, and would otherwise keep machine code built
    from an older version of the kernels that it calls.
    """
    configured = numba.config.CACHE_DIR
    root = Path(configured or platformdirs.user_cache_dir("wallzero"))
    numba.config.CACHE_DIR = str(root / _source_digest(function.__module__))
    try:
        yield
    finally:
        numba.config.CACHE_DIR = configured


@cache
def _source_digest(module: str) -> str:
    path = Path(__file__).parent.parent.joinpath(*module.split(".")).with_suffix(".py")
    source = path.read_text(encoding="utf-8")
    imported = "".join(_source_digest(name) for name in _IMPORT.findall(source))
    return hashlib.sha256((source + imported).encode()).hexdigest()[:16]
