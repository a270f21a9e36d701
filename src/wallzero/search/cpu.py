"""Running searches on one CPU core."""

from collections.abc import Callable

from wallzero._support.arrays import Array
from wallzero._support.runtime import HOST
from wallzero.net.evaluator import Evaluator
from wallzero.search.batched import BatchedSearcher, begin_search, end_search, is_busy, take_step
from wallzero.search.kernels.forest import (
    MAX_LANES,
    NODE,
    Forest,
    first_trees,
    new_forest,
    nodes_per_tree,
)
from wallzero.search.rule import SearchRule

MAX_TREES = 256
FOREST_BYTES = 32 * 2**20


def _never() -> bool:
    return False


class CpuSearcher(BatchedSearcher):
    """The batched search on a CPU. Each evaluator call gets up to `lanes` leaves of each tree."""

    def __init__(
        self,
        evaluator: Evaluator,
        rule: SearchRule,
        lanes: int = MAX_LANES,
        must_stop: Callable[[], bool] = _never,
    ) -> None:
        super().__init__(evaluator, HOST)
        self._rule, self._must_stop = rule, must_stop
        self._lanes = max(1, min(lanes, int(rule.sweeps.max())))
        nodes = nodes_per_tree(rule)
        self.capacity = max(1, min(MAX_TREES, FOREST_BYTES // (nodes * NODE.itemsize)))
        self._forest = new_forest(self.capacity, nodes, self._lanes)

    @property
    def first_tree(self) -> Array:
        """The nodes of the first tree, from which a caller can read the last search's lines."""
        nodes: Array = self._forest.nodes[0]
        return nodes

    def forest_for(self, trees: int) -> Forest:
        return first_trees(self._forest, trees, self._lanes)

    def run(self, forest: Forest) -> None:
        begin_search(forest, self._rule, self.evaluator, HOST)
        while is_busy(forest.trees):
            take_step(forest, self._rule, self.evaluator, HOST)
            if self._must_stop():  # The first step always runs, so that there is a result.
                break
        end_search(forest, self._rule, HOST)
