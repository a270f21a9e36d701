"""Searching many positions at once, with one call of the evaluator for a leaf of each."""

from abc import ABC, abstractmethod

import numpy as np

from wallzero._support.arrays import Array
from wallzero._support.jit import kernel
from wallzero._support.runtime import HOST, Runtime
from wallzero.errors import WallzeroError
from wallzero.net.evaluator import Evaluator
from wallzero.search.kernels import steps
from wallzero.search.kernels.forest import REQUEST, RESULT, Forest, new_forest
from wallzero.search.rule import SearchRule


class Searcher(ABC):
    """Searches batches of positions. Its requests and results are in the memory of `runtime`."""

    capacity: int
    """The most positions that are searched together."""
    runtime: Runtime = HOST

    def forest_for(self, trees: int) -> Forest:
        """A forest with room for at least `trees` searches. `trees` must not exceed `capacity`."""
        return new_forest(trees, nodes=0, lanes=0)

    @abstractmethod
    def run(self, forest: Forest) -> None:
        """Answer `forest.requests` in `forest.results`."""

    def search(self, requests: Array) -> Array:
        """Search a host array of `forest.REQUEST`, and return a host array of `forest.RESULT`."""
        results = np.empty(len(requests), RESULT)
        for first in range(0, len(requests), self.capacity):
            batch = requests[first : first + self.capacity]
            forest = self.forest_for(len(batch))
            blanks = np.zeros(len(forest.requests) - len(batch), REQUEST)
            self.runtime.write(forest.requests, np.concatenate([batch, blanks]))
            self.run(forest)
            results[first : first + len(batch)] = self.runtime.read(forest.results[: len(batch)])
        require_finite(results["value"], results["policy"])
        return results


class BatchedSearcher(Searcher):
    """The base of the compiled searchers, whose forests hold nodes as well as requests."""

    def __init__(self, evaluator: Evaluator, runtime: Runtime) -> None:
        self.evaluator, self.runtime = evaluator, runtime


def require_finite(*results: Array) -> None:
    """Raise if a result is not finite. That means a GPU: CPU evaluators check their own output."""
    if not all(np.isfinite(each).all() for each in results):
        raise WallzeroError("the network's output on the GPU is not finite; try precision=fp32")


def begin_search(forest: Forest, rule: SearchRule, evaluator: Evaluator, runtime: Runtime) -> None:
    """Evaluate the roots, choose their candidate moves, and plan the first step."""
    trees, lanes = len(forest.trees), len(forest.leaves)
    runtime.launch(steps.start_trees, trees, forest, rule)
    runtime.launch(steps.expand_and_back_up, lanes, forest, evaluator(forest.leaves))
    runtime.launch(steps.open_roots, trees, forest, rule)
    runtime.launch(steps.sample_candidates, trees, forest, rule)
    runtime.launch(steps.plan, trees, forest, rule)


def take_step(forest: Forest, rule: SearchRule, evaluator: Evaluator, runtime: Runtime) -> None:
    """Run a simulation in each busy lane, and plan the next step. Finished trees do not change."""
    trees, lanes = len(forest.trees), len(forest.leaves)
    runtime.launch(steps.descend, lanes, forest, rule)
    runtime.launch(steps.expand_and_back_up, lanes, forest, evaluator(forest.leaves))
    runtime.launch(steps.plan, trees, forest, rule)


def end_search(forest: Forest, rule: SearchRule, runtime: Runtime) -> None:
    runtime.launch(steps.write_results, len(forest.trees), forest, rule)


@kernel
def is_busy(trees: Array) -> bool:
    """Whether any of these trees, on the host, has a step left to take."""
    busy = 0
    for tree in trees:
        busy += tree.last - tree.first
    return busy > 0
