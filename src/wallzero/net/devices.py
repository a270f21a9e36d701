"""Turning `--device` into a device that exists."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from wallzero._support.runtime import HOST, Runtime
from wallzero.errors import WallzeroError

if TYPE_CHECKING:
    import torch

CPU = "cpu"
_OUT_OF_MEMORY = re.compile(r"(CUDA|MPS).*out.of.memory|STATUS_ALLOC_FAILED", re.IGNORECASE)


def resolve_device(name: str) -> str:
    """Resolve a name to `cpu`, `mps` or `cuda:N`. `auto` prefers CUDA, then MPS, then the CPU."""
    name = name.strip().lower()
    if not re.fullmatch(r"auto|cpu|mps|cuda(:[0-9]{1,3})?", name):
        raise WallzeroError(f"unknown device {name!r}: choose auto, cpu, cuda, cuda:N or mps")
    if name == CPU:
        return CPU
    import torch  # slow, and a CPU engine does without it

    gpus, has_mps = gpu_count(), torch.backends.mps.is_available()
    if name == "auto":
        return "cuda:0" if gpus else "mps" if has_mps else CPU
    if name == "mps":
        if not has_mps:
            raise WallzeroError("device mps is not available: it needs macOS on Apple silicon")
        return name
    index = int(name.partition(":")[2] or 0)
    if index >= gpus:
        found = f"PyTorch sees {gpus or 'no'} CUDA GPU{'s' if gpus > 1 else ''}"
        reason = found if torch.version.cuda else "this PyTorch was built without CUDA"
        raise WallzeroError(f"device {name} is not available: {reason}")
    return f"cuda:{index}"


def gpu_count() -> int:
    import torch

    return torch.cuda.device_count() if torch.cuda.is_available() else 0


def is_cuda(device: str) -> bool:
    return device.startswith("cuda")


def torch_device(device: str) -> "torch.device":
    import torch

    return torch.device(device)


def runtime_on(device: str) -> Runtime:
    if device == CPU:
        return HOST
    from wallzero.net.cuda.runtime import CudaRuntime  # imports PyTorch

    return CudaRuntime(torch_device(device))


def describe_device(device: str) -> str:
    if not is_cuda(device):
        return device
    import torch

    return f"{device} ({torch.cuda.get_device_name(device)})"


@contextmanager
def reporting_out_of_memory() -> Iterator[None]:
    """Turn a GPU's out-of-memory error into a WallzeroError, since a restart would not cure it."""
    try:
        yield
    except Exception as error:  # PyTorch, cuBLAS, cuDNN and numba raise different types.
        if not _OUT_OF_MEMORY.search(str(error)):
            raise
        raise WallzeroError(
            "the GPU is out of memory; lower replay_size, batch_size or games"
        ) from error


def cause_of(error: Exception) -> str:
    """A library's error, on one short line."""
    return " ".join(f"{type(error).__name__}: {error}".split())[:200]
