"""Deciding where games are played: on CPU workers, or wholly on the GPU."""

import time
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from wallzero.errors import WallzeroError
from wallzero.net.devices import CPU, describe_device, is_cuda, resolve_device
from wallzero.play.selfplay import SelfPlay, play_rounds
from wallzero.play.settings import GameSettings
from wallzero.play.workers import available_cores
from wallzero.search.searcher import INSTALL_CUDA_EXTRA, Engine, has_cuda_extra, require_search_on
from wallzero.training.observer import Observer

_TRIAL_ROUNDS = 4
_TRIAL_GAMES_ON_A_CORE = 16  # enough to fill its batches


class Machine(NamedTuple):
    learner: str  # a device
    players: list[str] | None  # a device for each worker, or None to choose by measuring
    cores: int  # the CPU workers that may be started


def find_machine(device: str, selfplay_device: str, workers: int | None) -> Machine:
    """Check what was asked for. `selfplay_device` is `auto`, `cpu`, or cards apart by commas."""
    machine = Machine(resolve_device(device), None, workers or available_cores())
    if selfplay_device == "auto":
        return machine
    players = [resolve_device(name) for name in selfplay_device.split(",")]
    for player in players:
        require_search_on(player)
    if len(players) > 1 and CPU in players:
        raise WallzeroError("--selfplay-device takes cpu or a list of cards, not both")
    return machine._replace(players=[CPU] * machine.cores if players == [CPU] else players)


def choose_devices(
    machine: Machine, engine: Engine[GameSettings], games: int, observer: Observer
) -> list[str]:
    """A card is not always faster: thirty games leave most of it idle. So both are timed."""
    if machine.players:
        return machine.players
    learner, cores = machine.learner, [CPU] * min(machine.cores, games)
    if not is_cuda(learner):
        return cores
    if not has_cuda_extra():
        observer.note(f"To play on the GPU as well, {INSTALL_CUDA_EXTRA}")
        return cores
    share = min(-(-games // len(cores)), _TRIAL_GAMES_ON_A_CORE)
    on_cores = len(cores) * moves_per_second(engine, CPU, share)
    on_card = moves_per_second(engine, learner, games)
    observer.note(f"Self-play trial: {on_cores:,.0f} moves/s on the CPU, {on_card:,.0f} on the GPU")
    return [learner] if on_card > on_cores else cores


def moves_per_second(engine: Engine[GameSettings], device: str, games: int) -> float:
    order = SelfPlay(engine, range(games), seed=0)
    with order.searcher(device) as searcher:
        next(play_rounds(searcher, order))  # compiles
        rounds, began = play_rounds(searcher, order._replace(seed=1)), time.perf_counter()
        moves = sum(len(plies.game) for plies in islice(rounds, _TRIAL_ROUNDS))
        return moves / (time.perf_counter() - began)


def describe_workers(devices: Sequence[str]) -> str:
    if devices[0] == CPU:
        return f"{len(devices)} CPU worker{'s' if len(devices) > 1 else ''}"
    return ", ".join(map(describe_device, devices))
