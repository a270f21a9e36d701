"""The ladder: a benchmark that adds one speed-up at each rung, timed on the same seeded games."""

from collections.abc import Iterator
from typing import NamedTuple

from wallzero.bench import stages
from wallzero.bench.trial import Trial, run_trial
from wallzero.net.devices import CPU
from wallzero.search.engine import Engine
from wallzero.self_play.games import SelfPlay
from wallzero.workers.base import Workers
from wallzero.workers.local import InlineWorker
from wallzero.workers.progress import Observer

ALL_CORES = "all cores"
ALL_CORES_WITHOUT_CACHE = "all cores, cache off"
MIXED = "mixed mode"
ALL_ON_GPU = "all on the GPU"

_ITERATION_GAMES = 30  # of the `standard` preset
_ONE_CORE_GAMES = 8
_BASELINE_GAMES = 2  # It gains nothing from more, and so gets further into each.


class Bench(NamedTuple):
    """What every measurement is given."""

    seconds: float  # for each measurement
    plies: int
    seed: int
    cores: Workers
    learner_device: str
    gpu: Workers | None  # if games can be played on it
    observer: Observer


class Rung(NamedTuple):
    stage: str
    moves_per_second: float
    ratio: float  # to the baseline
    plies: int  # how far into the games it got
    compared: int  # moves that a lower rung has played too
    unchanged: bool


def run_ladder(engine: Engine, bench: Bench) -> Iterator[Rung]:
    one_core = InlineWorker()
    rungs: list[tuple[str, stages.SearcherFactory, Workers, int]] = [
        ("baseline", stages.baseline, one_core, _BASELINE_GAMES),
        ("batching", stages.batching, one_core, _ONE_CORE_GAMES),
        ("bitboards", stages.bitboards, one_core, _ONE_CORE_GAMES),
        ("compiled search", stages.compiled_search, one_core, _ONE_CORE_GAMES),
        ("tuned network", stages.without_cache, one_core, _ONE_CORE_GAMES),
        ("cache", stages.with_cache, one_core, _ONE_CORE_GAMES),
        (ALL_CORES_WITHOUT_CACHE, stages.without_cache, bench.cores, _ITERATION_GAMES),
        (ALL_CORES, stages.with_cache, bench.cores, _ITERATION_GAMES),
    ]
    if bench.gpu:
        rungs.append((ALL_ON_GPU, stages.with_cache, bench.gpu, _ITERATION_GAMES))

    seen: dict[tuple[int, int], int] = {}
    baseline_rate = 0.0
    for name, stage, workers, games in rungs:
        trial = Trial(stage, SelfPlay(engine, range(games), bench.seed), bench.plies, bench.seconds)
        with bench.observer.stage(name, None) as report:
            rate, _, actions = run_trial(trial, workers, report)
        baseline_rate = baseline_rate or rate
        shared = seen.keys() & actions.keys()
        unchanged = all(seen[place] == actions[place] for place in shared)
        plies = 1 + max(ply for _, ply in actions)
        rung = Rung(name, rate, rate / baseline_rate, plies, len(shared), unchanged)
        yield rung
        if name == ALL_CORES and bench.learner_device != CPU:
            yield rung._replace(stage=MIXED)  # The same self-play; it differs in the learner.
        seen = actions | seen
