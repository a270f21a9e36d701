"""Fitting a run to a GPU, and refusing settings that cannot fit, before any work is done."""

from collections import Counter, defaultdict
from collections.abc import Container
from itertools import chain

import torch

from wallzero._support.resources import total_memory
from wallzero.errors import WallzeroError
from wallzero.net.devices import CPU, is_cuda
from wallzero.search.gpu_searchers import tree_bytes
from wallzero.search.rule import rule_of
from wallzero.search.settings import TYPICAL_PLIES_A_BOARD_ROW
from wallzero.training.replay import row_bytes
from wallzero.training.run.placement import Machine
from wallzero.training.schedule import phases, scheduled
from wallzero.training.settings import Settings, read_schedule, write_schedule

_SAVED_TENSORS_A_LAYER = 3
_OVERHEAD_BYTES = 3 * 2**29  # of a GPU, for CUDA, cuDNN's workspaces and the searchers of ratings
_SMALLEST_REPLAY, _AMPLE_REPLAY = 100_000, 1_000_000


def require_memory(settings: Settings, machine: Machine) -> None:
    """Refuse settings that cannot fit, at the start or after any step of their schedule."""
    for place, by_setting in chain(*(_needs(each, machine).items() for each in phases(settings))):
        total = _memory_of(place)
        if by_setting.total() > total:
            raise WallzeroError(
                f"these settings need {by_setting.total() / 2**30:,.1f} GiB of memory on {place}, "
                f"which has {total / 2**30:,.1f}; lower {by_setting.most_common(1)[0][0]}"
            )


def fitted_to_gpu(settings: Settings, machine: Machine, chosen: Container[str]) -> Settings:
    """Lower `schedule` and `replay_size` to what the GPU has room for, unless they are `chosen`.

    The schedule's larger batches give way first, if they would leave little room for the replay.
    """
    if machine.replay_device == CPU:
        return settings
    is_fixed = "replay_size" in chosen
    if "schedule" not in chosen:
        wanted = settings.replay_size if is_fixed else min(settings.replay_size, _AMPLE_REPLAY)
        steps = read_schedule(settings.schedule)
        for start, changes in steps.items():
            if _room_for_replay(scheduled(settings, start), machine) < wanted:
                changes.pop("games", None)
                changes.pop("batch_size", None)
        settings = settings.model_copy(update={"schedule": write_schedule(steps)})
    if is_fixed:
        return settings
    room = max(_SMALLEST_REPLAY, min(_room_for_replay(each, machine) for each in phases(settings)))
    return settings.model_copy(update={"replay_size": min(settings.replay_size, room)})


def _room_for_replay(settings: Settings, machine: Machine) -> int:
    """The samples that fit on the GPU beside the rest of the run."""
    gpu = machine.replay_device
    others = _needs(settings.model_copy(update={"replay_size": 0}), machine)[gpu].total()
    trees = settings.games * tree_bytes(settings.architecture, rule_of(settings))
    return (_memory_of(gpu) - others - trees - _OVERHEAD_BYTES) // row_bytes(settings)


def _needs(settings: Settings, machine: Machine) -> dict[str, Counter[str]]:
    """Estimate the bytes needed, by device and setting. A lower bound: only large arrays count."""
    ply = 2 * settings.actions + 48
    plies = min(settings.max_moves, TYPICAL_PLIES_A_BOARD_ROW * settings.size)
    learner = machine.learner_device if is_cuda(machine.learner_device) else CPU
    needs: dict[str, Counter[str]] = defaultdict(Counter)
    needs[CPU]["cache_megabytes"] += int(machine.cores * settings.cache_megabytes * 2**20)
    needs[machine.replay_device]["replay_size"] += settings.replay_size * row_bytes(settings)
    if settings.continuous:
        rounds = 3 * settings.rounds + 2 * settings.horizon
        needs[machine.replay_device]["games"] += settings.games * rounds * ply
    else:
        needs[CPU]["games"] += 2 * settings.games * plies * ply
    for shape in filter(None, (settings.architecture, settings.student_architecture)):
        layer = 4 * _SAVED_TENSORS_A_LAYER * shape.channels * shape.size**2
        needs[learner]["batch_size"] += settings.batch_size * (2 * shape.blocks + 1) * layer
    return needs


def _memory_of(device: str) -> int:
    if is_cuda(device):
        return int(torch.cuda.get_device_properties(device).total_memory)
    return total_memory()
