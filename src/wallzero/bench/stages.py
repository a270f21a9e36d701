"""The searchers of the ladder (see `ladder.py`). Each adds one speed-up to the one before."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import NamedTuple, TypeAlias

import numpy as np

from wallzero._support.arrays import Integers
from wallzero.game.actions import legal_actions
from wallzero.game.encoding import encode_all
from wallzero.game.rules import is_lost, is_over, play
from wallzero.game.state import State, pack_all
from wallzero.net.cache import CachedEvaluator
from wallzero.net.evaluator import Evaluations
from wallzero.reference.bridge import ReferenceSearcher
from wallzero.reference.planes import planes_of
from wallzero.reference.rules import Board
from wallzero.search.batched import Searcher
from wallzero.search.cpu import CpuSearcher
from wallzero.search.rule import SearchRule, rule_of
from wallzero.self_play.games import SelfPlay

SearcherFactory: TypeAlias = Callable[[SelfPlay, str], AbstractContextManager[Searcher]]


class _Plain:
    """The PyTorch module on one thread, with each way that the lower rungs call it."""

    def __init__(self, plan: SelfPlay) -> None:
        import torch  # The upper rungs' workers do without it.

        from wallzero.reference.network import PlainNetwork

        torch.set_num_threads(1)
        self._network = PlainNetwork(plan.engine.network)
        self._shape = plan.engine.network.architecture.planes_shape

    def one_board_a_call(self, boards: list[Board]) -> Evaluations:
        evaluations = []
        for board in boards:
            self._network.module.eval()
            evaluations.append(self.boards([board]))
            self._network.module.train()
        return Evaluations.joined(evaluations)

    def boards(self, boards: list[Board]) -> Evaluations:
        return self._network.from_planes(
            np.stack([planes_of(each, self._shape[2]) for each in boards])
        )

    def states(self, states: Integers) -> Evaluations:
        return self._network.from_planes(encode_all(states, self._shape))


class _Bitboard(NamedTuple):
    """The compiled rules, as a game for the reference search."""

    state: State
    move_cap: int

    def outcome(self) -> float | None:
        return -float(is_lost(self.state)) if is_over(self.state, self.move_cap) else None

    def actions(self) -> list[int]:
        return legal_actions(self.state)

    def after(self, action: int) -> "_Bitboard":
        return _Bitboard(play(self.state, action), self.move_cap)


def rule_for(plan: SelfPlay) -> SearchRule:
    return rule_of(plan.engine.settings, plan.engine.settings.max_moves)


def baseline(plan: SelfPlay, device: str) -> AbstractContextManager[Searcher]:
    return nullcontext(ReferenceSearcher(_Plain(plan).one_board_a_call, rule_for(plan)))


def batching(plan: SelfPlay, device: str) -> AbstractContextManager[Searcher]:
    return nullcontext(ReferenceSearcher(_Plain(plan).boards, rule_for(plan)))


def bitboards(plan: SelfPlay, device: str) -> AbstractContextManager[Searcher]:
    plain = _Plain(plan)

    def evaluate(leaves: list[_Bitboard]) -> Evaluations:
        return plain.states(pack_all(leaf.state for leaf in leaves))

    return nullcontext(ReferenceSearcher(evaluate, rule_for(plan), _Bitboard))


def compiled_search(plan: SelfPlay, device: str) -> AbstractContextManager[Searcher]:
    actions = plan.engine.network.architecture.actions
    evaluator = CachedEvaluator(_Plain(plan).states, actions, megabytes=0)
    return nullcontext(CpuSearcher(evaluator, rule_for(plan)))


def without_cache(plan: SelfPlay, device: str) -> AbstractContextManager[Searcher]:
    return plan._replace(engine=replace(plan.engine, cache_megabytes=0)).searcher(device)


def with_cache(plan: SelfPlay, device: str) -> AbstractContextManager[Searcher]:
    return plan.searcher(device)
