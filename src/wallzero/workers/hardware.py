"""From the options of a command to the workers that play its games."""

import logging
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import TypeAlias

from wallzero._support.resources import available_cores
from wallzero.errors import WallzeroError
from wallzero.net.devices import CPU, is_cuda, resolve_device
from wallzero.workers.base import Workers
from wallzero.workers.cluster import Cluster, find_cluster, ray_workers
from wallzero.workers.gpus import missing_extra, obstacle_on, unseen_gpu
from wallzero.workers.local import local_workers

_log = logging.getLogger(__name__)

Hardware: TypeAlias = Cluster | Sequence[str]
"""A Ray cluster, or the device of each local worker."""


def find_hardware(device: str, workers: int | None, ray: str | None = None) -> Hardware:
    """Resolve `device`: `cpu`, comma-separated GPUs, or `auto` (a usable GPU, else the CPU)."""
    if ray is not None:
        return find_cluster(ray, device, workers)
    if device == "auto":
        device = usable_gpu(resolve_device(device)) or CPU
    devices = [resolve_device(name) for name in device.split(",")]
    if devices == [CPU]:
        return [CPU] * (workers or available_cores())
    if CPU in devices:
        raise WallzeroError("games are played on the cpu or on a list of GPUs, not on both")
    if not all(map(is_cuda, devices)):
        raise WallzeroError("cannot search on mps: only learning runs there; use cpu")
    # Several GPUs each get a process, and this one could try only the first.
    if reason := obstacle_on(devices[0]) if len(devices) == 1 else missing_extra():
        raise WallzeroError(f"cannot search on {device}: {reason}")
    return devices


def usable_gpu(found: str) -> str | None:
    """Return `found` if it is a GPU that can search. If a GPU cannot, log the reason."""
    if reason := obstacle_on(found) if is_cuda(found) else unseen_gpu():
        _log.warning("The GPU cannot search, so the CPU will: %s", reason)
    return found if is_cuda(found) and not reason else None


def open_workers(
    hardware: Hardware, games: int, low_priority: bool = False
) -> AbstractContextManager[Workers]:
    """Start the workers, but no more local ones than there are games."""
    if isinstance(hardware, Cluster):
        return ray_workers(hardware)
    return local_workers(hardware[:games], low_priority)
