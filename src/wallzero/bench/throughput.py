"""Rates of our 6x64 network and of self-play with it, which do not depend on its weights."""

import time
from collections.abc import Callable
from itertools import islice
from typing import NamedTuple

import numpy as np

from wallzero._support.arrays import Floats, Integers
from wallzero._support.extras import has_extra
from wallzero.bench.ladder import Bench
from wallzero.bench.stages import SearcherFactory, rule_for, with_cache, without_cache
from wallzero.bench.trial import Trial, run_trial
from wallzero.game.encoding import encode_all
from wallzero.net.architecture import Architecture, Network
from wallzero.net.cache import CachedEvaluator
from wallzero.net.cpu.inference import CHUNK, CpuNetwork
from wallzero.net.evaluator import Evaluations
from wallzero.net.formats.onnx_model import to_onnx
from wallzero.net.modules import random_network
from wallzero.search.cpu import CpuSearcher
from wallzero.search.engine import Engine
from wallzero.search.settings import GameSettings
from wallzero.self_play.games import GPU_SLOTS, SelfPlay, play_rounds
from wallzero.workers.base import Workers
from wallzero.workers.local import InlineWorker

ARCHITECTURE = Architecture(blocks=6, channels=64)
_GAMES_A_CORE = 16
_LAPS = 8


class Throughput(NamedTuple):
    onnx_runtime_single: float | None  # evaluations a second, on one core
    onnx_runtime_batched: float | None
    winograd_single: float
    winograd_batched: float
    network_share: float  # of self-play's time on one core
    network_share_without_cache: float
    one_core: float  # simulations a second
    one_core_without_cache: float
    all_cores: float
    all_cores_without_cache: float
    gpu: float | None


def measure_throughput(bench: Bench) -> Throughput:
    engine = Engine(random_network(ARCHITECTURE, bench.seed), GameSettings())

    def simulations_a_second(
        stage: SearcherFactory, workers: Workers, games: int = _GAMES_A_CORE
    ) -> float:
        plan = SelfPlay(engine, range(games * len(workers.devices)), bench.seed)
        with bench.observer.stage("self-play at 6x64", None) as report:
            timing = run_trial(Trial(stage, plan, bench.plies, bench.seconds), workers, report)
        return timing.simulations_per_second

    return Throughput(
        *_network_rates(engine, bench),
        one_core=simulations_a_second(with_cache, InlineWorker()),
        all_cores=simulations_a_second(with_cache, bench.cores),
        one_core_without_cache=simulations_a_second(without_cache, InlineWorker()),
        all_cores_without_cache=simulations_a_second(without_cache, bench.cores),
        network_share=_network_share(engine, engine.cache_megabytes, bench),
        network_share_without_cache=_network_share(engine, 0, bench),
        gpu=simulations_a_second(with_cache, bench.gpu, GPU_SLOTS) if bench.gpu else None,
    )


def _network_rates(engine: Engine, bench: Bench) -> tuple[float | None, float | None, float, float]:
    onnx = _onnx_runtime(engine.network) if has_extra("bench") else None
    winograd = CpuNetwork(engine.network).from_planes

    def rate(evaluate: Callable[[Floats], object], batch: int) -> float:
        """Measure evaluations a second. The best lap counts, to ignore busy moments."""
        planes = np.ones((batch, *ARCHITECTURE.planes_shape), np.float32)
        evaluate(planes)
        best = 0.0
        for _ in range(_LAPS):
            began, calls = time.perf_counter(), 0
            while not calls or time.perf_counter() - began < bench.seconds / 4 / _LAPS:
                evaluate(planes)
                calls += 1
            best = max(best, batch * calls / (time.perf_counter() - began))
        return best

    singly, batched = (rate(onnx, batch) if onnx else None for batch in (1, CHUNK))
    return singly, batched, rate(winograd, 1), rate(winograd, CHUNK)


def _onnx_runtime(network: Network) -> Callable[[Floats], object]:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(to_onnx(network), options)
    return lambda planes: session.run(None, {"planes": planes})


def _network_share(engine: Engine, cache_megabytes: float, bench: Bench) -> float:
    """Measure the share of self-play's time in the network itself, not counting the encoding."""
    plan = SelfPlay(engine, range(_GAMES_A_CORE), bench.seed)
    network, laps = CpuNetwork(engine.network), []

    def timed(states: Integers) -> Evaluations:
        planes = encode_all(states, ARCHITECTURE.planes_shape)
        began = time.perf_counter()
        evaluations = network.from_planes(planes)
        laps.append(time.perf_counter() - began)
        return evaluations

    evaluator = CachedEvaluator(timed, ARCHITECTURE.actions, cache_megabytes)
    began = time.perf_counter()
    with bench.observer.stage("time in the network", None) as report:
        for _ in islice(
            play_rounds(CpuSearcher(evaluator, rule_for(plan)), plan, report), bench.plies
        ):
            if time.perf_counter() - began > bench.seconds:
                break
    return sum(laps) / (time.perf_counter() - began)
