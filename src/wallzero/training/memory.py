"""Refusing settings that cannot fit in memory, before any work is done."""

from collections import Counter
from math import prod
from pathlib import Path

import psutil
import torch

from wallzero.errors import WallzeroError
from wallzero.net.devices import CPU, is_cuda
from wallzero.training.placement import Machine
from wallzero.training.settings import Settings

_PLIES_A_ROW = 8  # A game lasts about this many plies for each row of the board.
_SAVED_TENSORS_A_LAYER = 3
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def require_memory(settings: Settings, machine: Machine) -> None:
    """The estimates are of the largest arrays only, so what is refused could not have run."""
    position = 2 * settings.actions + 48  # as the host keeps it
    encoded = prod(settings.planes_shape) + 3 * settings.actions
    layers = 2 * settings.blocks + 1
    activations = 4 * _SAVED_TENSORS_A_LAYER * layers * settings.channels * settings.size**2
    plies = min(settings.max_moves, _PLIES_A_ROW * settings.size)
    learner = machine.learner if is_cuda(machine.learner) else CPU
    needs: dict[str, Counter[str]] = {CPU: Counter(), learner: Counter()}
    needs[CPU]["replay_size"] += settings.replay_size * position
    needs[CPU]["games"] += 2 * settings.games * plies * position
    needs[CPU]["cache_megabytes"] += int(machine.cores * settings.cache_megabytes * 2**20)
    needs[learner]["replay_size"] += settings.replay_size * encoded
    needs[learner]["batch_size"] += settings.batch_size * activations
    for place, by_setting in needs.items():
        total = _memory_of(place)
        if by_setting.total() > total:
            raise WallzeroError(
                f"these settings need {by_setting.total() / 2**30:,.1f} GiB of memory on {place}, "
                f"which has {total / 2**30:,.1f}; lower {by_setting.most_common(1)[0][0]}"
            )


def _memory_of(device: str) -> int:
    if is_cuda(device):
        return int(torch.cuda.get_device_properties(device).total_memory)
    total = int(psutil.virtual_memory().total)
    limit = _CONTAINER_LIMIT.read_text().strip() if _CONTAINER_LIMIT.exists() else ""
    return min(total, int(limit)) if limit.isdecimal() else total
