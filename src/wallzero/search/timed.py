"""Choosing one move at a time under a limit of simulations or time, as a playing engine does."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from threading import Event
from typing import NamedTuple

import numpy as np

from wallzero._support.arrays import Array
from wallzero.errors import WallzeroError
from wallzero.game.actions import legal_actions
from wallzero.game.race import solve_race
from wallzero.game.rules import NO_MOVE_CAP, play
from wallzero.game.state import State, pack_all
from wallzero.net.cpu.integer_network import IntegerNetwork
from wallzero.net.evaluator import Evaluator
from wallzero.search.anytime import USUAL_TUNING, AnytimeSearch
from wallzero.search.anytime import Candidate as Candidate
from wallzero.search.cpu import CpuSearcher
from wallzero.search.engine import Engine
from wallzero.search.graph.judgement import Tuning
from wallzero.search.kernels.forest import NO_NODE, NO_NOISE, ROOT, requests_for
from wallzero.search.limit import Limit
from wallzero.search.rule import rule_of
from wallzero.search.settings import GameSettings

DEFAULT_TREE_MEGABYTES = 256
MAX_THREADS = 64
_REPORT_SECONDS = 0.5


class Line(NamedTuple):
    actions: list[int]  # a move, then the expected replies
    value: float  # for the player who would make that move
    visits: int  # of that move; none if the value is exact


class SearchInfo(NamedTuple):
    line: list[int]  # the move, then the expected replies
    value: float  # for the mover
    simulations: int
    seconds: float
    is_proven: bool = False  # the line runs to a forced end of the game
    candidates: Sequence[Candidate] = ()  # the moves searched, the best first
    policy: Sequence[float] = ()  # by action: the improved policy of the network's own search


def expected_moves_to_go(state: State) -> float:
    """Races take no time, so the clock is spent while there are walls."""
    return max(6, 1.25 * (state.walls + state.rival_walls))


class TimedSearch:
    """The anytime search keeps to `tree_megabytes`, however long it runs on however many `threads`.

    The network's own search has one thread, a tree of its own and the engine's evaluation cache.
    """

    def __init__(
        self,
        engine: Engine,
        tree_megabytes: float = DEFAULT_TREE_MEGABYTES,
        move_cap: int = NO_MOVE_CAP,
        threads: int = 1,
        tuning: Tuning = USUAL_TUNING,
    ) -> None:
        if not 1 <= threads <= MAX_THREADS:
            raise WallzeroError(f"the number of threads must be 1 to {MAX_THREADS}, not {threads}")
        self._engine, self._move_cap = engine, move_cap
        self._evaluate = engine.cpu_evaluator()
        self._anytime = AnytimeSearch(
            _quickest_evaluators(engine, threads),
            tree_megabytes,
            move_cap,
            tuning._replace(tries_runs=engine.settings.solve_races),
        )
        self._start = engine.network.architecture.start

    def forget(self) -> None:
        self._anytime.forget()

    def warm_up(self) -> None:
        """Load every kernel now, so that no move pays for it."""
        walled = self._start._replace(walls=1, rival_walls=1)
        self._engine.solution(self._start._replace(walls=0, rival_walls=0))
        for limit in (Limit(simulations=2), Limit(seconds=0)):
            self.think(walled, limit)
        self.forget()

    def think(
        self,
        state: State,
        limit: Limit,
        stop: Event | None = None,
        report: Callable[[SearchInfo], None] | None = None,
        noise_key: int = NO_NOISE,
    ) -> SearchInfo:
        """For an unfinished game. Setting `stop` ends the search within a batch.

        With a limit of simulations the network's own search runs, and `noise_key` varies it.
        Otherwise the anytime search does.
        """
        began = time.perf_counter()

        def must_stop(margin: float = 0) -> bool:
            return (
                bool(stop and stop.is_set())
                or time.perf_counter() + margin - began >= limit.seconds
            )

        if solution := self._engine.solution(state):
            value, line = solution
            return SearchInfo(line, value, 0, time.perf_counter() - began, is_proven=value != 0)
        if limit.simulations is not None:
            return self.search_exactly(state, limit.simulations, noise_key, must_stop)

        search, is_forced = self._anytime, len(legal_actions(state)) == 1
        search.set_root(state)
        kept, reported, lap = search.simulations, began, time.perf_counter()
        # A depth may be out of reach, and nothing else would end such a search.
        is_unbounded = math.isinf(limit.seconds) and (limit.depth is not None or stop is None)

        def info() -> SearchInfo:
            candidates, seconds = search.candidates(), time.perf_counter() - began
            simulations, value = search.simulations - kept, candidates[0].value
            return SearchInfo(
                search.line(), value, simulations, seconds, search.is_proven, candidates
            )

        def is_done() -> bool:
            nonlocal lap, reported
            now, simulations = time.perf_counter(), search.simulations - kept
            margin, lap = (now - lap) * search.steps_to_stop + search.next_pause, now
            if is_forced or must_stop(margin) or (is_unbounded and simulations >= search.capacity):
                return True
            if limit.depth is not None and len(search.line()) >= limit.depth:
                return True
            if limit.saves_time:
                still_possible = simulations * (limit.seconds / (now - began) - 1)
                if still_possible < search.simulations and still_possible < _lead(search):
                    return True
            if report and now - reported >= _REPORT_SECONDS:
                reported = now
                report(info())
            return False

        search.grow(is_done)
        return info()

    def along(self, state: State, line: Sequence[int]) -> Iterator[tuple[State, list[Candidate]]]:
        """The candidates at each position on a line, after a timed search of `state` gave some."""
        for ply, action in enumerate(line):
            yield state, self._anytime.candidates(line[:ply])
            state = play(state, action)

    def best_among(self, state: State, actions: Sequence[int], limit: Limit) -> Line:
        """The best line that begins with one of `actions`, by an anytime search from nothing."""
        deadline = time.perf_counter() + limit.seconds
        if self._engine.solution(state):
            return self._best_in_race(state, actions)
        search = self._anytime
        simulations = limit.simulations or (search.capacity if math.isinf(deadline) else math.inf)
        search.set_root(state, actions)
        search.grow(lambda: search.simulations >= simulations or time.perf_counter() >= deadline)
        _, visits, value = search.candidates()[0]
        line = Line(search.line(), value, 0 if search.is_proven else visits)
        search.forget()
        return line

    def _best_in_race(self, state: State, actions: Sequence[int]) -> Line:
        """The shortest win, or the longest defence."""
        solutions = {action: solve_race(play(state, action)) for action in actions}
        lines = [Line([action, *line], -value, 0) for action, (value, line) in solutions.items()]
        return max(lines, key=lambda line: (line.value, -line.value * len(line.actions)))

    def search_exactly(
        self,
        state: State,
        simulations: int,
        noise_key: int = NO_NOISE,
        must_stop: Callable[[], bool] = lambda: False,
    ) -> SearchInfo:
        """The network's own search, even of a position that is solved."""
        began = time.perf_counter()
        settings = GameSettings.checked(dict(self._engine.settings) | {"sims": simulations})
        searcher = CpuSearcher(
            self._evaluate, rule_of(settings, self._move_cap), must_stop=must_stop
        )
        (result,) = searcher.search(requests_for(pack_all([state]), noise_key))
        return SearchInfo(
            _best_line(searcher.first_tree, int(result["action"])),
            float(result["value"]),
            int(result["visits"].sum()),
            time.perf_counter() - began,
            candidates=_candidates(searcher.first_tree),
            policy=result["policy"].tolist(),
        )


def _children(nodes: Array, index: int) -> dict[int, int]:
    """The node behind each visited action."""
    node = nodes[index]
    edges = np.flatnonzero(node["child"][: max(0, node["edges"])] != NO_NODE)
    return dict(zip(node["action"][edges].tolist(), node["child"][edges].tolist(), strict=True))


def _candidates(nodes: Array, index: int = ROOT) -> list[Candidate]:
    children = [(action, nodes[child]) for action, child in _children(nodes, index).items()]
    candidates = [
        Candidate(action, int(node["visits"]), float(-node["total"] / node["visits"]))
        for action, node in children
    ]
    return sorted(candidates, key=lambda each: (-each.visits, -each.value))


def _best_line(nodes: Array, first: int) -> list[int]:
    """`first`, then the most visited replies."""
    line, index = [first], _children(nodes, ROOT).get(first)
    while index is not None and (replies := _candidates(nodes, index)):
        line.append(replies[0].action)
        index = _children(nodes, index)[line[-1]]
    return line


def _lead(search: AnytimeSearch) -> int:
    """The visits by which the root's best move is ahead of any other."""
    best, *others = search.candidates()
    return best.visits - max((each.visits for each in others), default=0)


def _quickest_evaluators(engine: Engine, threads: int) -> list[Evaluator]:
    """One a thread. None has a cache: the graph holds each position once."""
    architecture = engine.network.architecture
    if IntegerNetwork.supports(architecture):
        return [IntegerNetwork(engine.network) for _ in range(threads)]
    count = 1 if architecture.network == "custom" else threads  # A user's code may not allow more.
    return [replace(engine, cache_megabytes=0).cpu_evaluator() for _ in range(count)]
