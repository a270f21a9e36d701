"""Where the time of a `standard` iteration goes, from measured rates."""

import time
from contextlib import suppress
from typing import NamedTuple

from wallzero._support.deadline import NEVER, Deadline
from wallzero._support.runtime import EAGER_CALLS
from wallzero.bench.ladder import ALL_CORES, ALL_CORES_WITHOUT_CACHE, ALL_ON_GPU, MIXED, Bench, Rung
from wallzero.net.devices import CPU, runtime_on
from wallzero.net.formats.checkpoint import Checkpoint
from wallzero.players.builtin import ScriptedPlayer
from wallzero.self_play.any_player import PlayerGames, play_against_itself
from wallzero.training.learner import Learners
from wallzero.training.replay import Replay
from wallzero.training.settings import Settings
from wallzero.training.stages import Stage, TimeIsUpError
from wallzero.training.targets import Shard, samples_of
from wallzero.workers.local import InlineWorker
from wallzero.workers.progress import report_nothing

PLIES_A_GAME = 70  # as between strong players
PLANNED_ITERATIONS = 20_000
_MOST_STEPS = 10**6


class IterationTime(NamedTuple):
    mode: str
    selfplay_seconds: float
    learning_seconds: float
    matches_seconds: float  # the gate, and a share of the matches against minimax
    seconds: float
    days_for_plan: float


def estimate(
    rungs: list[Rung], checkpoint: Checkpoint, settings: Settings, bench: Bench
) -> list[IterationTime]:
    learners = {ALL_CORES_WITHOUT_CACHE: CPU, ALL_CORES: CPU}
    learners |= dict.fromkeys((MIXED, ALL_ON_GPU), bench.learner_device)
    step_seconds = {
        device: _step_seconds(checkpoint, settings, device, bench)
        for device in set(learners.values())
    }
    # The network makes half the moves against minimax, whose own cost next to nothing.
    match_games = settings.gate_games + settings.minimax_games / settings.minimax_every / 2
    times = []
    for rung in rungs:
        if rung.stage in learners:
            game_seconds = PLIES_A_GAME / rung.moves_per_second
            learning = settings.steps * step_seconds[learners[rung.stage]]
            parts = settings.games * game_seconds, learning, match_games * game_seconds
            days = PLANNED_ITERATIONS * sum(parts) / 86_400
            times.append(IterationTime(rung.stage, *parts, sum(parts), days))
    return times


def _step_seconds(checkpoint: Checkpoint, settings: Settings, device: str, bench: Bench) -> float:
    with bench.observer.stage(f"learning on {device}", None):
        kernels = device if bench.gpu else CPU
        return settings.batch_size / samples_per_second(
            checkpoint, settings, device, kernels, bench.seconds / 2
        )


def samples_per_second(
    checkpoint: Checkpoint, settings: Settings, device: str, kernels: str, seconds: float
) -> float:
    """Measure how fast a learner on `device` trains, with its replay on the device `kernels`."""
    plan = PlayerGames(ScriptedPlayer(), settings.start, 64, settings.max_moves, seed=0)
    samples = samples_of(play_against_itself(plan, InlineWorker(), report_nothing).plies, settings)
    replay = Replay(settings, runtime_on(kernels), [(Shard(0, 0), samples)])
    learner = Learners(settings, replay, device).of(checkpoint)
    warm, _ = learner.learn(checkpoint, 1, EAGER_CALLS + 1 if kernels != CPU else 1, Stage())
    began, stage = time.perf_counter(), Stage(Deadline(time.time() + seconds) if seconds else NEVER)
    with suppress(TimeIsUpError):
        learner.learn(warm, 2, _MOST_STEPS if seconds else 1, stage)
    return int(stage.work["steps"]) * settings.batch_size / (time.perf_counter() - began)
