"""A search of one game that can stop at any time, and keeps its graph from move to move.

Sequential halving must know its budget beforehand, so against the clock PUCT is used instead, on a
graph in which transpositions share a node (Czech et al., 2021).
"""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from wallzero.game.actions import legal_actions
from wallzero.game.rules import NO_MOVE_CAP
from wallzero.game.state import MAX_ACTIONS, State, pack_all, unpack
from wallzero.net.cpu.integer_network import IntegerNetwork
from wallzero.net.evaluator import Evaluate, Evaluations, raise_if_diverged
from wallzero.search.graph import growth, reading
from wallzero.search.graph.collector import collect
from wallzero.search.graph.growth import LONGEST_PATH, MAX_BATCH_SIZE, new_batch
from wallzero.search.graph.memory import EXPANDED, NONE, UNPROVEN, is_full, new_graph, node_for
from wallzero.search.graph.selection import Tuning

USUAL_TUNING = Tuning()

_FEWEST_LEAVES = 4  # of a batch
_WALKS_A_LEAF = 4  # Many walks end without a leaf, at a transposition or a proof.
_VISITS_A_LEAF = 64  # A small graph is misled by many virtual losses, so batches grow with it.
_CAP_HORIZON = 80  # plies; a move cap that is further off is ignored
_FEWEST_NODES = 6 * MAX_ACTIONS  # so that half of the graph holds more than the root's moves
_COLLECTED_A_SECOND = 2e6  # nodes that garbage collection handles on a slow processor


class Candidate(NamedTuple):
    action: int
    visits: int
    value: float  # for the player who would make the move


class _Worker:
    """One thread's evaluator and scratch space."""

    def __init__(self, evaluate: Evaluate) -> None:
        self.evaluate, self.batch = evaluate, new_batch()
        self.scratch = Evaluations(np.empty((1, MAX_ACTIONS), "f4"), np.empty(1, "f4"))


class AnytimeSearch:
    """Monte Carlo graph search with a thread for each evaluator. With one, it is deterministic.

    The threads share the graph. Each takes its lock to select leaves and to back up, but not while
    it evaluates them, which is most of the time.
    """

    def __init__(
        self,
        evaluators: Sequence[Evaluate],
        megabytes: float,
        move_cap: int = NO_MOVE_CAP,
        tuning: Tuning = USUAL_TUNING,
    ) -> None:
        self.graph = new_graph(megabytes, _FEWEST_NODES)
        self._worker, *self._helpers = map(_Worker, evaluators)
        self._move_cap, self._tuning = move_cap, tuning
        self._header = self.graph.header[0]
        self._visits, self._plies = self.graph.nodes["visits"], self.graph.nodes["plies"]
        self._root = NONE
        self._restriction: Sequence[int] | None = None  # the only moves to search at the root

    @property
    def simulations(self) -> int:
        """The simulations through the root, including those kept from earlier moves."""
        return int(self._visits[self._root]) - 1

    @property
    def capacity(self) -> int:
        """The most nodes that the graph can hold."""
        return len(self.graph.nodes)

    @property
    def plies(self) -> int:
        """An upper bound on the plies from the root to a forced end of the game, or UNPROVEN."""
        return int(self._plies[self._root])

    @property
    def is_proven(self) -> bool:
        return self.plies != UNPROVEN

    @property
    def next_pause(self) -> float:
        """The estimated seconds of garbage collection before the next batch; 0 if none is due."""
        return self.capacity / _COLLECTED_A_SECOND if is_full(self.graph) else 0

    @property
    def steps_to_stop(self) -> int:
        """The time that `grow` may need to stop, counted in intervals between `is_done` calls."""
        return 2 if self._helpers else 1

    def forget(self) -> None:
        self._keep(NONE)

    def set_root(self, state: State, actions: Sequence[int] | None = None) -> None:
        """Make the unfinished `state` the root, and keep the part of the graph below it.

        Given `actions`, the graph is cleared and only those moves are searched at the root.
        """
        move_cap = self._move_cap if state.ply + _CAP_HORIZON >= self._move_cap else NO_MOVE_CAP
        if actions or self._restriction or move_cap != self._header["move_cap"]:
            self.forget()
            self._header["move_cap"], self._restriction = move_cap, actions
        self._keep(node_for(self.graph, state)[0])
        if self._root == NONE:
            self._keep(node_for(self.graph, state)[0])
        if self.graph.nodes[self._root]["status"] != EXPANDED:
            moves = np.array(actions or legal_actions(state))
            evaluations = self._worker.evaluate(pack_all([state]))
            growth.open_root(self.graph, moves, evaluations, self._tuning)
        growth.link_wins(self.graph, self._worker.batch, self._tuning)

    def grow(self, is_done: Callable[[], bool], most: float = math.inf) -> None:
        """Search until the root is proven, it has `most` simulations, or `is_done` returns true.

        `is_done` is called on this thread after each batch, and may read the search.
        """
        try:
            while not self._grow_until_full(is_done, most):
                state = unpack(self.graph.nodes[self._root]["state"])
                self._keep(self._root)
                if self._root == NONE:
                    self.set_root(state, self._restriction)
        except BaseException:
            self._header["in_flight"] = 0  # Those leaves will never be evaluated.
            self.forget()
            raise

    def candidates(self, after: Sequence[int] = ()) -> list[Candidate]:
        """The moves searched at the root or after these moves from it, the best first."""
        line, found = np.array(after, np.int64), np.empty(MAX_ACTIONS, reading.RANKED_MOVE)
        found = found[: reading.list_moves(self.graph, line, found, self._tuning)]
        ranked = found[np.lexsort([-found[field] for field in ("tie_break", "score", "grade")])]
        return [Candidate(*move) for move in ranked[["action", "visits", "value"]].tolist()]

    def line(self) -> list[int]:
        """The best move and the expected replies. A proven line runs to the end of the game."""
        actions = np.empty(LONGEST_PATH, np.int64)
        length = reading.best_line(self.graph, actions, self._worker.batch, self._tuning)
        return [int(action) for action in actions[:length]]

    def _keep(self, root: int) -> None:
        self._header["root"] = root
        collect(self.graph)
        self._root = int(self._header["root"])

    def _grow_until_full(self, is_done: Callable[[], bool], most: float) -> bool:
        """Grow the graph. Returns True if the search is over, and False if the graph is full."""

        def may_stop() -> bool:
            return self.is_proven or (self.simulations > 0 and is_done())

        def stop_all(_: object = None) -> None:
            self._header["budget"] = 0

        self._header["budget"] = most
        with ThreadPoolExecutor(max(1, len(self._helpers))) as threads:
            try:
                helping = [threads.submit(self._work, helper) for helper in self._helpers]
                for each in helping:
                    each.add_done_callback(stop_all)  # It may have failed.
                has_stopped = self._work(self._worker, may_stop)
            finally:
                stop_all()
            for each in helping:  # If Ctrl-C ends this wait, the executor still waits for them.
                each.result()
        return has_stopped or self.simulations >= most or may_stop()

    def _work(self, worker: _Worker, is_done: Callable[[], bool] = lambda: False) -> bool:
        """Search while the graph may grow. Returns whether it was `is_done` that ended this."""
        while growth.may_grow(self.graph):
            self._search_batch(worker)
            if is_done():
                return True
        return False

    def _search_batch(self, worker: _Worker) -> None:
        """Leaf by leaf with the integer network, and else with all the leaves at once."""
        graph, batch, evaluate, tuning = self.graph, worker.batch, worker.evaluate, self._tuning
        leaves = min(max(self.simulations // _VISITS_A_LEAF, _FEWEST_LEAVES), MAX_BATCH_SIZE)
        walks = _WALKS_A_LEAF * leaves
        if isinstance(evaluate, IntegerNetwork):
            network, scratch = (evaluate.weights, evaluate.buffers), worker.scratch
            raise_if_diverged(
                growth.search_one_by_one(graph, batch, leaves, walks, network, scratch, tuning)
            )
        elif count := growth.select_leaves(graph, batch, leaves, walks, tuning):
            growth.expand_and_back_up(graph, batch, evaluate(batch.states[:count]), tuning)
