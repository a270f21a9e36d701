"""Deciding where games are played: on CPU workers, or wholly on the GPU."""

import logging
import time
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch

from wallzero._support.resources import available_cores
from wallzero.arena.openings import random_openings
from wallzero.errors import WallzeroError
from wallzero.game.actions import state_after
from wallzero.game.rules import NO_MOVE_CAP
from wallzero.game.state import pack_all
from wallzero.net import devices
from wallzero.net.devices import CPU, cause_of, is_cuda, resolve_device
from wallzero.search.engine import Engine
from wallzero.search.gpu_searchers import release_searchers
from wallzero.search.kernels.forest import requests_for
from wallzero.self_play.games import SelfPlay
from wallzero.workers.cluster import Cluster
from wallzero.workers.gpus import obstacle_on
from wallzero.workers.hardware import Hardware, find_hardware, open_workers, usable_gpu
from wallzero.workers.progress import Observer

_log = logging.getLogger(__name__)

_TRIAL_GAMES_ON_A_CORE = 16  # enough to fill its batches


class Machine(NamedTuple):
    learner_device: str
    hardware: Hardware | None  # None: choose between the cores and the GPUs by measuring
    cores: int
    replay_device: str = CPU  # the learner's, if our kernels can run there
    gpus: int = 1  # the number available for self-play, starting with the learner's


def find_machine(
    device: str, selfplay_device: str, workers: int | None, ray: str | None
) -> Machine:
    """Resolve and check the device options. Naming one GPU, as in `cuda:0`, excludes the others."""
    learner, cores = resolve_device(device), workers or available_cores()
    hardware: Hardware | None
    if selfplay_device == "auto" and ray is None:
        gpu = None if device == CPU else usable_gpu(learner)
        hardware = None if gpu else [CPU] * cores
    else:
        hardware = find_hardware(selfplay_device, workers, ray)
        # A process runs kernels on one GPU only, and a single worker is this process.
        plays_elsewhere = len(hardware) == 1 and hardware[0] not in (CPU, learner)
        gpu = (
            learner if is_cuda(learner) and not (plays_elsewhere or obstacle_on(learner)) else None
        )
    if is_cuda(learner) and not gpu and (fault := _fault_of(learner)):
        if device != "auto":
            raise WallzeroError(f"cannot learn on {device}: {fault}")
        _log.warning("Nor can PyTorch use the GPU, so the CPU will learn: %s", fault)
        learner = CPU
    return Machine(
        learner, hardware, cores, gpu or CPU, 1 if ":" in device else max(1, devices.gpu_count())
    )


def _fault_of(gpu: str) -> str | None:
    try:
        torch.ones(1, device=devices.torch_device(gpu)).sum().item()
    except RuntimeError as error:
        return cause_of(error)
    return None


def plays_on_gpus(machine: Machine) -> bool:
    if isinstance(machine.hardware, Cluster):
        if machine.hardware.device != "auto":
            return is_cuda(machine.hardware.device)
        with open_workers(machine.hardware, 1) as workers:
            return is_cuda(workers.devices[0])
    return machine.hardware is None or is_cuda(machine.hardware[0])


def choose_hardware(machine: Machine, engine: Engine, games: int, observer: Observer) -> Hardware:
    """Unless the user chose, time self-play on the CPU and on the GPU, and take the faster.

    A GPU is not always faster: thirty games leave most of it idle.
    """
    if machine.hardware:
        return machine.hardware
    learner, cores = machine.learner_device, [CPU] * min(machine.cores, games)
    share = min(-(-games // len(cores)), _TRIAL_GAMES_ON_A_CORE)
    on_cores = len(cores) * moves_per_second(engine, CPU, share)
    gpus = [learner, *(f"cuda:{index}" for index in range(1, machine.gpus))]
    on_gpu = len(gpus) * moves_per_second(engine, learner, -(-games // len(gpus)))
    observer.note(f"Self-play trial: {on_cores:,.0f} moves/s on the CPU, {on_gpu:,.0f} on the GPU")
    chosen = gpus if on_gpu > on_cores else cores
    if chosen != [learner]:
        release_searchers()
    return chosen


def moves_per_second(engine: Engine, device: str, games: int) -> float:
    """Time one round of searches, on different positions so that the cache cannot help."""
    start, plan = engine.network.architecture.start, SelfPlay(engine, range(games), seed=0)
    openings = random_openings(start, _TRIAL_GAMES_ON_A_CORE, 0, NO_MOVE_CAP)
    distinct = requests_for(pack_all(state_after(start, opening) for opening in openings))
    with plan.searcher(device) as searcher:
        count = min(games, searcher.capacity)
        searcher.search(requests_for(pack_all([start])).repeat(count))  # compiles
        began = time.perf_counter()
        searcher.search(np.resize(distinct, count))
        return count / (time.perf_counter() - began)


def describe_workers(places: Sequence[str]) -> str:
    if places[0] == CPU:
        return f"{len(places)} CPU worker{'s' if len(places) > 1 else ''}"
    return f"{len(places)} GPU{'s' if len(places) > 1 else ''}"
