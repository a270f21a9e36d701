"""The reference behind the fast search's interface, so that one self-play loop drives both."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from wallzero.game.rules import flipped
from wallzero.game.state import SLOT_STRIDE, SQUARE_STRIDE, State, unpack
from wallzero.net.evaluator import Evaluations
from wallzero.reference.rules import Board
from wallzero.reference.search import Asking, Evaluation, SearchResult, search
from wallzero.search.batched import Searcher
from wallzero.search.kernels.forest import Forest
from wallzero.search.kernels.noise import root_noise
from wallzero.search.rule import SearchRule


def board_of(state: State, move_cap: int | None = None) -> Board:
    seen = flipped(state) if state.ply % 2 else state
    walls = frozenset(
        (orientation, *divmod(slot, SLOT_STRIDE))
        for orientation, slots in (("h", seen.horizontal), ("v", seen.vertical))
        for slot in range(SLOT_STRIDE**2)
        if slots >> slot & 1
    )
    pawns = divmod(seen.pawn, SQUARE_STRIDE), divmod(seen.rival, SQUARE_STRIDE)
    board = Board(state.size, pawns, (seen.walls, seen.rival_walls), walls, state.ply)
    return replace(board, move_cap=move_cap)


class ReferenceSearcher(Searcher):
    """Runs the reference search as a `Searcher`. Each call of `evaluate` gets one leaf from every
    unfinished search, as a position of the type that `position_of` returns."""

    capacity = 256

    def __init__(
        self,
        evaluate: Callable[[list[Any]], Evaluations],
        rule: SearchRule,
        position_of: Callable[[State, int], Any] = board_of,
    ) -> None:
        self._evaluate, self._rule, self._position_of = evaluate, rule, position_of

    def run(self, forest: Forest) -> None:
        requests, results = forest.requests, forest.results
        searches = {index: self._start(request) for index, request in enumerate(requests)}
        leaves = {index: next(searching) for index, searching in searches.items()}
        while leaves:
            evaluations = self._evaluate(list(leaves.values()))
            for index, logits, value in zip(list(leaves), *evaluations, strict=True):
                try:
                    leaves[index] = searches[index].send(Evaluation(logits, value))
                except StopIteration as finished:
                    del leaves[index]
                    _store(finished.value, results[index])

    def _start(self, request: Any) -> Asking[Any, SearchResult]:
        position = self._position_of(unpack(request["state"]), self._rule.move_cap)
        noise_of = partial(root_noise, int(request["key"]), rule=self._rule)
        return search(position, self._rule, lambda action: float(noise_of(action)))


def _store(found: SearchResult, result: Any) -> None:
    result["action"], result["value"], result["met_cap"] = found.action, found.value, found.met_cap
    result["visits"][found.actions] = found.visits
    result["policy"][found.actions] = found.policy
