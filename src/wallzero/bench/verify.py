"""Checks that the fast search equals the reference, by running both on seeded games."""

from dataclasses import dataclass, field
from itertools import islice
from math import ceil
from typing import NamedTuple

import numpy as np

from wallzero._support.runtime import copy_to
from wallzero.game.actions import name_moves
from wallzero.game.state import unpack
from wallzero.net.cpu.inference import CpuNetwork
from wallzero.net.devices import CPU
from wallzero.net.evaluator import Evaluations
from wallzero.reference.bridge import ReferenceSearcher, board_of
from wallzero.reference.network import PlainNetwork
from wallzero.reference.planes import planes_of
from wallzero.reference.rules import Board
from wallzero.search.batched import Searcher
from wallzero.search.kernels.forest import Forest
from wallzero.search.rule import rule_of
from wallzero.self_play.games import SelfPlay, play_rounds
from wallzero.self_play.plies import Plies
from wallzero.workers.base import Worker, Workers, split_among
from wallzero.workers.progress import Report


class Tolerance(NamedTuple):
    network: float  # the largest gap from PyTorch's fp32, in any logit or value
    other_moves: float  # the share of searches that may choose another move


CPU_TOLERANCE = Tolerance(2e-3, 0)
"""Summing in another order moves an output by about 1e-5; a wrong weight moves it by far more."""
GPU_TOLERANCES = {"fp32": Tolerance(2e-3, 0.05), "fp16": Tolerance(0.1, 0.2)}
"""A GPU adds in a different order, and the last bits decide between moves that nearly tie."""


class Verification(NamedTuple):
    searches: int
    identical: int  # in move, visits, policy and value, to the last bit
    same_visits: int  # and the same move
    same_move: int
    network_error: float  # the largest gap between the device's outputs and PyTorch's
    first_difference: str | None  # the moves that lead to a search which was not identical

    def passes_on(self, device: str, precision: str) -> bool:
        tolerance = tolerance_on(device, precision)
        if device == CPU:
            agrees = self.identical == self.searches
        else:
            agrees = self.searches - self.same_move <= ceil(tolerance.other_moves * self.searches)
        return agrees and self.network_error <= tolerance.network


def tolerance_on(device: str, precision: str) -> Tolerance:
    return CPU_TOLERANCE if device == CPU else GPU_TOLERANCES[precision]


def verify(plan: SelfPlay, plies: int, workers: Workers, report: Report) -> Verification:
    """Check the first `plies` of each game."""
    jobs = [(plan._replace(games=games), plies) for games in split_among(plan.games, workers)]
    parts = workers.map(_verify_part, jobs, report)
    return Verification(
        searches=sum(part.searches for part in parts),
        identical=sum(part.identical for part in parts),
        same_visits=sum(part.same_visits for part in parts),
        same_move=sum(part.same_move for part in parts),
        network_error=max(part.network_error for part in parts),
        first_difference=next(
            (part.first_difference for part in parts if part.first_difference is not None), None
        ),
    )


@dataclass
class _BothWays(Searcher):
    """A searcher that answers by the fast path, and notes how the reference compares."""

    fast: Searcher
    reference: Searcher
    capacity: int
    is_identical: list[bool] = field(default_factory=list)
    has_same_visits: list[bool] = field(default_factory=list)
    has_same_move: list[bool] = field(default_factory=list)

    def run(self, forest: Forest) -> None:
        requests = forest.requests
        forest.results[:] = results = self.fast.search(requests)
        for result, expected in zip(results, self.reference.search(requests), strict=True):
            self.is_identical.append(result.tobytes() == expected.tobytes())
            self.has_same_move.append(bool(result["action"] == expected["action"]))
            self.has_same_visits.append(
                all(np.array_equal(result[name], expected[name]) for name in ("action", "visits"))
            )


def _verify_part(job: tuple[SelfPlay, int], worker: Worker) -> Verification:
    plan, plies = job
    network, settings = plan.engine.network, plan.engine.settings
    compiled, count = CpuNetwork(network), network.architecture.planes_shape[2]

    def one_at_a_time(boards: list[Board]) -> Evaluations:
        return Evaluations.joined(
            compiled.from_planes(planes_of(board, count)[None]) for board in boards
        )

    reference = ReferenceSearcher(one_at_a_time, rule_of(settings, settings.max_moves))
    with plan.searcher(worker.device) as fast:
        both = _BothWays(fast, reference, capacity=len(plan.games))
        rounds = list(islice(play_rounds(both, plan, worker.report), plies))
        states = np.concatenate([each.state for each in rounds])
        found = Evaluations._make(
            map(fast.runtime.read, fast.evaluator(copy_to(fast.runtime, states)))
        )

    planes = np.stack([planes_of(board_of(unpack(words)), count) for words in states])
    return Verification(
        searches=len(states),
        identical=sum(both.is_identical),
        same_visits=sum(both.has_same_visits),
        same_move=sum(both.has_same_move),
        network_error=found.largest_gap(PlainNetwork(network).from_planes(planes)),
        first_difference=None
        if all(both.is_identical)
        else _moves_before(both.is_identical.index(False), rounds, plan),
    )


def _moves_before(search: int, rounds: list[Plies], plan: SelfPlay) -> str:
    games = np.concatenate([each.game for each in rounds])
    actions = np.concatenate([each.action for each in rounds])[:search]
    start = plan.engine.network.architecture.start
    return " ".join(name_moves(actions[games[:search] == games[search]].tolist(), start))
