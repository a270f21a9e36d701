"""The CUDA searcher against the CPU's, under a network that both compute exactly."""

import numpy as np
import pytest
import torch

from helpers import random_states
from wallzero._support.runtime import HOST, copy_to
from wallzero.game.encoding import encode
from wallzero.game.state import pack_all, starting_state
from wallzero.net.architecture import Architecture
from wallzero.net.devices import runtime_on
from wallzero.net.evaluator import Evaluations
from wallzero.search.cpu import CpuSearcher
from wallzero.search.cuda import CudaSearcher
from wallzero.search.kernels.forest import requests_for
from wallzero.search.rule import rule_of
from wallzero.search.settings import SearchSettings

ARCHITECTURE = Architecture(size=7, walls=5, detours=True)


class ExactEvaluator:
    """Integer arithmetic, then a division by a power of two."""

    evaluated = 0

    def __init__(self, runtime):
        generator, self._runtime = np.random.default_rng(0), runtime
        self._weights, self._factors = (
            torch.as_tensor(copy_to(runtime, generator.integers(1, 9999, shape)))
            for shape in (ARCHITECTURE.planes_shape, ARCHITECTURE.actions + 1)
        )

    def __call__(self, states):
        planes = self._runtime.zeros((len(states), *ARCHITECTURE.planes_shape), np.int8)
        encode(states, planes, self._runtime)
        totals = (torch.as_tensor(planes) * self._weights).sum((1, 2, 3))
        hashes = totals[:, None] * self._factors % 8191 - 4095
        answers = hashes[:, 1:] / 1024, hashes[:, 0] / 4096
        return Evaluations(*(each.numpy() if self._runtime is HOST else each for each in answers))


def agreement(settings, trees, batches):
    """The share of searches with the same visits and move, over batches of the given sizes."""
    rule, runtime = rule_of(settings, move_cap=81), runtime_on("cuda:0")
    cpu = CpuSearcher(ExactEvaluator(HOST), rule)
    gpu, agreed = CudaSearcher(ExactEvaluator(runtime), rule, runtime, trees), []
    for seed, count in enumerate(batches):
        requests = requests_for(pack_all(random_states(7, 5, seed, count)), np.arange(count))
        for ours, theirs in zip(cpu.search(requests), gpu.search(requests), strict=True):
            agreed.append(
                all(np.array_equal(ours[name], theirs[name]) for name in ("action", "visits"))
            )
    return np.mean(agreed)


@pytest.mark.parametrize("kind", ["gumbel", "classic", "puct"])
def test_padding_and_graph_reuse_on_a_simulated_gpu(kind, simulated_gpu):
    batches = [45, 20, 3, 40, 20, 40]
    assert agreement(SearchSettings(search=kind, sims=6, considered=4), 40, batches) == 1
    assert simulated_gpu.captures == 2 * 2


@pytest.mark.parametrize(
    ("kind", "sims", "walls", "steps"),
    [("gumbel", 32, 5, 4), ("gumbel", 32, 0, 16), ("classic", 120, 5, 56), ("puct", 70, 5, 72)],
)
def test_a_search_takes_only_the_steps_that_its_roots_need(kind, sims, walls, steps, simulated_gpu):
    """32 simulations are 4 sweeps over 16 moves, or 14 over 3. Only whole graphs are replayed."""
    rule, runtime = rule_of(SearchSettings(search=kind, sims=sims)), runtime_on("cuda:0")
    gpu = CudaSearcher(ExactEvaluator(runtime), rule, runtime, 1)
    requests = requests_for(pack_all([starting_state(7, walls)]), 1)
    expected = CpuSearcher(ExactEvaluator(HOST), rule).search(requests)
    assert gpu.search(requests).tobytes() == expected.tobytes()
    assert gpu.evaluator.evaluated == (1 + steps) * len(gpu.forest_for(1).leaves)


@pytest.mark.cuda
@pytest.mark.parametrize(
    ("kind", "trees"), [("gumbel", 2000), ("gumbel", 30), ("classic", 200), ("puct", 200)]
)
def test_a_gpu_gives_the_visits_of_the_cpu(kind, trees):
    assert agreement(SearchSettings(search=kind), trees, [trees] * 4 + [trees // 5]) >= 0.99
