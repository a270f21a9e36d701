"""Running searches on an NVIDIA GPU: the same steps, replayed as CUDA graphs."""

from collections.abc import Callable
from functools import partial
from math import ceil
from typing import NamedTuple

from wallzero._support.runtime import EAGER_CALLS, Runtime, copy_to
from wallzero.net.evaluator import Evaluator
from wallzero.search.batched import BatchedSearcher, begin_search, end_search, is_busy, take_step
from wallzero.search.kernels.forest import (
    MAX_LANES,
    Forest,
    first_trees,
    new_forest,
    nodes_per_tree,
    steps_needed,
)
from wallzero.search.rule import SearchRule

FREE_BATCH = 1024  # Up to about this size a batch takes constant time, so idle lanes cost little.
SMALLEST_FOREST = 16
MOST_STEPS_A_GRAPH = 32


class _Graphs(NamedTuple):
    begin: Callable[[], None]
    advance: Callable[[], None]
    steps: int  # that one call of `advance` takes


class CudaSearcher(BatchedSearcher):
    """The batched search on a GPU. A CUDA graph has fixed shapes, so each is captured for every
    size of forest that is used: the full size, half of it, a quarter, and so on."""

    def __init__(
        self, evaluator: Evaluator, rule: SearchRule, runtime: Runtime, trees: int
    ) -> None:
        super().__init__(evaluator, runtime)
        self.capacity, self._host_rule = trees, rule
        self._rule = rule._replace(sweeps=copy_to(runtime, rule.sweeps))
        self._forest = new_forest(trees, nodes_per_tree(rule), -(-FREE_BATCH // trees), runtime)
        self._graphs: dict[int, _Graphs] = {}  # by the number of trees

    def forest_for(self, trees: int) -> Forest:
        size = self.capacity
        while size // 2 >= max(trees, SMALLEST_FOREST):
            size //= 2
        lanes = max(1, min(MAX_LANES, int(self._host_rule.sweeps.max()), FREE_BATCH // size))
        return first_trees(self._forest, size, lanes)

    def run(self, forest: Forest) -> None:
        """Take the steps that a root with all its candidates needs, and more while a tree is busy.

        Asking that makes the GPU wait. With one lane, as in continuous self-play, all the trees of
        a Gumbel search need the same steps, so it is never asked.
        """
        trees, rows = len(forest.trees), len(forest.leaves)
        needed = steps_needed(self._host_rule, rows // trees)
        usual, most, taken = int(needed[-1]), int(needed.max()), 0
        if trees not in self._graphs:
            self._graphs[trees] = self._capture(forest, max(1, usual))
        begin, advance, steps = self._graphs[trees]
        begin()
        while taken < usual or (taken < most and is_busy(self.runtime.read(forest.trees))):
            advance()
            taken += steps
        end_search(forest, self._rule, self.runtime)
        self.evaluator.evaluated += (taken + 1) * rows  # A graph's replay bypasses the counter.

    def _capture(self, forest: Forest, usual: int) -> _Graphs:
        """Cut the usual steps into equal parts, since a long graph takes seconds to capture."""
        steps = ceil(usual / ceil(usual / MOST_STEPS_A_GRAPH))
        arguments = forest, self._rule, self.evaluator, self.runtime

        def take_steps() -> None:
            for _ in range(steps):
                take_step(*arguments)

        begin = self.runtime.capture(partial(begin_search, *arguments))
        advance = self.runtime.capture(take_steps)
        for _ in range(EAGER_CALLS):  # so that the first search pays for all the setting up
            begin()
            advance()
        return _Graphs(begin, advance, steps)
