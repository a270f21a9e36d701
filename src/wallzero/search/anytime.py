"""A search of one game that can stop at any time, and keeps its graph from move to move.

Sequential halving must know its budget beforehand, so against the clock PUCT is used instead, on a
graph in which transpositions share a node (Czech et al., 2021).
"""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from wallzero.game.actions import legal_actions
from wallzero.game.rules import NO_MOVE_CAP
from wallzero.game.state import MAX_ACTIONS, State, pack_all, unpack
from wallzero.net.cpu.integer_network import IntegerNetwork
from wallzero.net.evaluator import Evaluate, Evaluations, raise_if_diverged
from wallzero.search.graph import growth, reading
from wallzero.search.graph.collector import collect
from wallzero.search.graph.growth import LONGEST_PATH, MAX_BATCH_SIZE, LeafBatch, new_batch
from wallzero.search.graph.memory import EXPANDED, NONE, UNPROVEN, has_room, new_graph, node_for
from wallzero.search.graph.selection import Tuning

USUAL_TUNING = Tuning()

_FEWEST_LEAVES = 4  # of a batch
_WALKS_A_LEAF = 4  # Many walks end without a leaf, at a transposition or a proof.
_VISITS_A_LEAF = 64  # A small graph is misled by many virtual losses, so batches grow with it.
_BATCHES_A_HELPER = 2  # batches queued for each helper thread, so that it never waits for the next
_OWN_BATCH_DIVISOR = 2  # The graph's thread takes smaller batches, so that it can feed the helpers.
_CAP_HORIZON = 80  # plies; a move cap that is further off is ignored
_ROOM_NEEDED = MAX_BATCH_SIZE * _WALKS_A_LEAF + 1  # for a batch's walks, and for a new root
_COLLECTED_A_SECOND = 2e6  # nodes that garbage collection handles on a slow processor


class Candidate(NamedTuple):
    action: int
    visits: int
    value: float  # for the player who would make the move


@dataclass
class _Job:
    """A batch for another thread to evaluate."""

    thread: ThreadPoolExecutor
    evaluate: Evaluate
    batch: LeafBatch = field(default_factory=new_batch)
    future: Future[Evaluations] | None = None
    leaves: int = 0  # that are being evaluated


class AnytimeSearch:
    """Monte Carlo graph search with a thread for each evaluator. With one, it is deterministic.

    Only the caller's thread touches the graph, so the graph needs no lock and stays in one core's
    cache. The helper threads only evaluate the batches that it hands them.
    """

    def __init__(
        self,
        evaluators: Sequence[Evaluate],
        megabytes: float,
        move_cap: int = NO_MOVE_CAP,
        tuning: Tuning = USUAL_TUNING,
    ) -> None:
        self._evaluate, *self._helpers = evaluators
        self._move_cap, self._tuning, self._batch = move_cap, tuning, new_batch()
        self._scratch = Evaluations(np.empty((1, MAX_ACTIONS), "f4"), np.empty(1, "f4"))
        self.graph = new_graph(megabytes, least_nodes=4 * (MAX_ACTIONS + _ROOM_NEEDED))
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
        return 0 if has_room(self.graph, _ROOM_NEEDED) else self.capacity / _COLLECTED_A_SECOND

    @property
    def steps_to_stop(self) -> int:
        """The time that `grow` may need to stop, counted in intervals between `is_done` calls."""
        return 1 + _BATCHES_A_HELPER * _OWN_BATCH_DIVISOR * bool(self._helpers)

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
            growth.open_root(self.graph, moves, self._evaluate(pack_all([state])), self._tuning)
        growth.link_wins(self.graph, self._batch, self._tuning)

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
            self.forget()  # Leaves were handed out that will never be evaluated.
            raise

    def candidates(self, after: Sequence[int] = ()) -> list[Candidate]:
        """The moves searched at the root or after these moves from it, the best first."""
        node = reading.follow(self.graph, np.array(after, np.int64))
        found = np.empty(MAX_ACTIONS, reading.RANKED_MOVE)
        found = found[: reading.list_moves(self.graph, node, found, self._tuning)]
        ranked = found[np.lexsort([-found[field] for field in ("tie_break", "score", "grade")])]
        return [Candidate(*move) for move in ranked[["action", "visits", "value"]].tolist()]

    def line(self) -> list[int]:
        """The best move and the expected replies. A proven line runs to the end of the game."""
        actions = np.empty(LONGEST_PATH, np.int64)
        length = reading.best_line(self.graph, actions, self._batch, self._tuning)
        return [int(action) for action in actions[:length]]

    def _keep(self, root: int) -> None:
        self._header["root"] = root
        collect(self.graph)
        self._root = int(self._header["root"])

    def _grow_until_full(self, is_done: Callable[[], bool], most: float) -> bool:
        """Grow the graph. Returns True if the search is over, and False if the graph is full."""
        is_over, jobs = self.is_proven, list[_Job]()

        def unspent() -> float:
            return most - self.simulations - sum(job.leaves for job in jobs)

        with ExitStack() as threads:
            for evaluate in self._helpers:
                thread = threads.enter_context(ThreadPoolExecutor(1))
                jobs += [_Job(thread, evaluate) for _ in range(_BATCHES_A_HELPER)]
            while not is_over and has_room(self.graph, _ROOM_NEEDED):
                for job in jobs:
                    if not job.future or job.future.done():
                        self._take_back(job)
                        self._hand_out(job, unspent())
                self._search_here(*self._batch_limits(unspent(), _OWN_BATCH_DIVISOR if jobs else 1))
                is_over = self.is_proven or (self.simulations > 0 and is_done()) or unspent() <= 0
            for job in jobs:
                self._take_back(job)
        return is_over or self.is_proven

    def _batch_limits(self, most_walks: float, divisor: int = 1) -> tuple[int, int]:
        """The most leaves and walks of the next batch; none if the graph is full."""
        leaves = min(max(self.simulations // _VISITS_A_LEAF, _FEWEST_LEAVES), MAX_BATCH_SIZE)
        leaves = leaves // divisor if has_room(self.graph, _ROOM_NEEDED) else 0
        return leaves, int(min(_WALKS_A_LEAF * leaves, most_walks))

    def _search_here(self, leaves: int, walks: int) -> None:
        """Search a batch on this thread: leaf by leaf with the integer network, else at once."""
        graph, batch, evaluate, tuning = self.graph, self._batch, self._evaluate, self._tuning
        if isinstance(evaluate, IntegerNetwork):
            network, scratch = (evaluate.weights, evaluate.buffers), self._scratch
            raise_if_diverged(
                growth.search_one_by_one(graph, batch, leaves, walks, network, scratch, tuning)
            )
        elif count := growth.select_leaves(graph, batch, leaves, walks, tuning):
            growth.expand_and_back_up(graph, batch, evaluate(batch.states[:count]), tuning)

    def _hand_out(self, job: _Job, most_walks: float) -> None:
        leaves, walks = self._batch_limits(most_walks)
        job.leaves = growth.select_leaves(self.graph, job.batch, leaves, walks, self._tuning)
        if job.leaves:
            job.future = job.thread.submit(job.evaluate, job.batch.states[: job.leaves])

    def _take_back(self, job: _Job) -> None:
        if job.future:
            growth.expand_and_back_up(self.graph, job.batch, job.future.result(), self._tuning)
            job.future, job.leaves = None, 0
