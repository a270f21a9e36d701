"""Self-play: many games advance together, a move each in every round.

A game depends only on the network, the settings, the seed and the game's number.
"""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from wallzero._support.arrays import Integers
from wallzero._support.deadline import NEVER, Deadline
from wallzero._support.runtime import HOST, Runtime, copy_to
from wallzero.game.state import MAX_ACTIONS, PACKED_WORDS, pack_all
from wallzero.net.devices import CPU
from wallzero.search.batched import BatchedSearcher, Searcher, require_finite
from wallzero.search.engine import Engine
from wallzero.self_play.plies import Plies
from wallzero.self_play.rounds import (
    MoveRule,
    Moves,
    RoundBuffers,
    Slots,
    choose_moves,
    make_moves,
    write_requests,
)
from wallzero.workers.base import Worker, Workers
from wallzero.workers.local import InlineWorker
from wallzero.workers.progress import Advance, Report, report_nothing

GPU_SLOTS = 16_384


class SelfPlay(NamedTuple):
    """Games to play, each in a slot of its own."""

    engine: Engine
    games: Sequence[int]  # their numbers
    seed: int
    deadline: Deadline = NEVER
    states: Integers | None = None  # [games, 3]: where they stand, if not at the start
    rounds: int | None = None
    """If set, play is continuous for this many rounds: a slot whose game ends begins another."""

    @property
    def slots(self) -> Slots:
        states, start = self.states, self.engine.network.architecture.start
        if states is None:
            states = pack_all([start]).repeat(len(self.games), axis=0)
        return Slots(np.array(self.games, np.int64), states)

    @property
    def rule(self) -> MoveRule:
        start = self.engine.network.architecture.start
        return MoveRule.of(self.engine.settings, start, self.seed, self.rounds is not None)

    def at(self, slots: Slots) -> "SelfPlay":
        return self._replace(games=slots.game.tolist(), states=slots.state)

    def searcher(self, device: str) -> AbstractContextManager[BatchedSearcher]:
        trees = len(self.games) if self.rounds is not None else min(len(self.games), GPU_SLOTS)
        return self.engine.searcher(device, trees, self.engine.settings.max_moves, self.deadline)


class Played(NamedTuple):
    plies: Plies  # in game order
    evaluations: int
    is_complete: bool = True  # if not, the deadline came first


def self_play(
    plan: SelfPlay, workers: Workers, report: Report = report_nothing, begun: Plies | None = None
) -> Played:
    """Play each game to its end. `begun` is what was played before an earlier deadline."""
    begun = begun or Plies.zeros((0,), plan.engine.network.architecture.size).stored()
    last = begun.rows(begun.ends() - 1)
    going = slots_after(last.rows(~last.has_ended), plan.rule)
    waiting = plan.slots.rows(~np.isin(plan.games, last.game))
    left = plan.at(Slots._make(map(np.concatenate, zip(going, waiting, strict=True))))
    parts = _play_parts(left, workers, report)
    plies = Plies.joined([begun, *(each for part in parts for each in part.rounds)])
    evaluations = sum(part.evaluations for part in parts)
    return Played(plies, evaluations, int(plies.has_ended.sum()) == len(plan.games))


def play_continuously(
    plan: SelfPlay, workers: Workers, report: Report = report_nothing
) -> list[Plies]:
    """Play `plan.rounds` rounds, or until the deadline. Return each round's plies, `[slots]`.

    If the worker is this process, the plies stay on its device.
    """
    by_worker = [part.rounds for part in _play_parts(plan, workers, report)]
    if len(by_worker) == 1:
        return by_worker[0]
    return [Plies.concatenated(parts) for parts in zip(*by_worker, strict=False)]


def slots_after(plies: Plies, rule: MoveRule, runtime: Runtime = HOST) -> Slots:
    """Return the slots after a round's moves. A slot whose game ended starts its next game."""
    count = len(plies.game)
    slots = Slots(runtime.zeros((count,), np.int64), runtime.zeros((count, PACKED_WORDS), np.int64))
    moves = Moves(Slots(plies.game, plies.state), plies.action, plies.has_ended, slots)
    runtime.launch(make_moves, count, moves, rule)
    return slots


def play_rounds(
    searcher: Searcher, plan: SelfPlay, report: Report = report_nothing
) -> Iterator[Plies]:
    """Yield one move of every game in progress, until all are over or the deadline has passed.

    Continuous play reads nothing back from the searcher's device, so a GPU never waits.
    """
    runtime, rule, is_continuous = searcher.runtime, plan.rule, plan.rounds is not None
    slots = Slots._make(copy_to(runtime, column) for column in plan.slots)
    while len(slots.game):
        plies = Plies.zeros((len(slots.game),), rule.start.size, runtime)._replace(
            game=slots.game, state=slots.state
        )
        for first in range(0, len(slots.game), searcher.capacity):
            batch = plies.rows(slice(first, first + searcher.capacity))
            count = len(batch.game)
            forest = searcher.forest_for(count)
            scratch = runtime.zeros((count, MAX_ACTIONS), np.uint8)
            buffers = RoundBuffers(forest.requests, forest.results, batch, scratch)
            runtime.launch(write_requests, len(forest.requests), buffers, rule)
            searcher.run(forest)
            if plan.deadline.has_passed():
                return
            runtime.launch(choose_moves, count, buffers, rule)
            report(Advance(finished=count * is_continuous, positions=count))
        slots = slots_after(plies, rule, runtime)
        if not is_continuous:
            plies = _read(plies, runtime)
            require_finite(plies.value)
            goes_on = ~plies.has_ended
            slots = Slots._make(copy_to(runtime, runtime.read(each)[goes_on]) for each in slots)
            report(Advance(finished=len(goes_on) - len(slots.game)))
        yield plies


class _WorkerResult(NamedTuple):
    rounds: list[Plies]
    evaluations: int


def _play_parts(plan: SelfPlay, workers: Workers, report: Report) -> list[_WorkerResult]:
    slots, is_remote = plan.slots, not isinstance(workers, InlineWorker)
    parts = np.array_split(np.arange(len(slots.game)), len(workers.devices))
    jobs = [(plan.at(slots.rows(part)), is_remote) for part in parts if len(part)]
    return workers.map(_play_part, jobs, report)


def _play_part(job: tuple[SelfPlay, bool], worker: Worker) -> _WorkerResult:
    plan, is_remote = job
    with plan.searcher(worker.device) as searcher:
        before = searcher.evaluator.evaluated
        rounds = list(islice(play_rounds(searcher, plan, worker.report), plan.rounds))
        if is_remote and plan.rounds is not None:
            rounds = [_read(plies, searcher.runtime) for plies in rounds]
        return _WorkerResult(rounds, searcher.evaluator.evaluated - before)


def _read(plies: Plies, runtime: Runtime) -> Plies:
    return Plies._make(map(runtime.read, plies)).stored()


def warm_up_workers(plan: SelfPlay, workers: Workers) -> None:
    """Have every worker compile or load its kernels, before work is shared out or timed."""
    games_each = -(-len(plan.games) // len(workers.devices))
    workers.map(_make_a_move, [plan._replace(games=range(games_each))] * len(workers.devices))


def warm_up_plan(plan: SelfPlay, device: str) -> SelfPlay:
    """Return the smallest plan that warms up `device`. A GPU captures its graphs at full size."""
    if device != CPU:
        return plan
    settings = plan.engine.settings.model_copy(update={"sims": 2})
    return plan._replace(engine=replace(plan.engine, settings=settings), games=range(1))


def _make_a_move(plan: SelfPlay, worker: Worker) -> None:
    plan = warm_up_plan(plan, worker.device)
    with plan.searcher(worker.device) as searcher:
        next(play_rounds(searcher, plan))
