"""Searching one position at a time under a limit, as a playing engine does.

There are two searches. The "anytime search" grows a graph against the clock, helped by the solver.
The "batched search" is that of training, with a fixed number of simulations.
"""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from threading import Event
from typing import NamedTuple

import numpy as np
from numba.core import event

from wallzero._support.arrays import Array
from wallzero._support.resources import available_cores, spare_memory
from wallzero.errors import WallzeroError
from wallzero.game.actions import action_of, legal_actions, state_after
from wallzero.game.notation import move_of
from wallzero.game.race import Solution, solve_race
from wallzero.game.rules import NO_MOVE_CAP, play
from wallzero.game.state import State, pack_all
from wallzero.net.cpu.choice import on_the_cpu
from wallzero.net.evaluator import Evaluate
from wallzero.search.anytime import USUAL_TUNING, AnytimeSearch, Candidate
from wallzero.search.cpu import CpuSearcher
from wallzero.search.engine import Engine
from wallzero.search.graph.selection import Tuning
from wallzero.search.kernels.forest import NO_NODE, NO_NOISE, ROOT, requests_for
from wallzero.search.limit import Limit
from wallzero.search.rule import rule_of
from wallzero.search.settings import GameSettings
from wallzero.search.solver import POSITIONS_A_SIMULATION, Proof, Solver

DEFAULT_TREE_MEGABYTES = 256
MAX_THREADS = 64

_COMPILING = "compiling the search for this machine, which takes about a minute, once"
_MEMORY_SHARE = 0.75  # of the spare memory, at most
_TABLE_SHARE = 1 / 8  # the solver's share of the search's memory
_SOLVER_PACE = 8  # positions after each simulation, which gives the solver about half of the time
_LONGEST_SOLVER_TURN = 1024  # positions, however many simulations other threads ran meanwhile
_SOLVER_SLICE = 256  # positions between two looks at the clock, once it works alone
_REPORT_SECONDS = 0.5
_FIRST_ROUND_SECONDS = 0.2  # for each line


class Line(NamedTuple):
    actions: list[int]  # a move, then the expected replies
    value: float  # for the player who would make that move
    visits: int  # of that move; 0 if the value is exact


class SearchInfo(NamedTuple):
    line: list[int]  # the move, then the expected replies
    value: float  # for the mover
    simulations: int
    seconds: float
    candidates: Sequence[Candidate] = ()  # the moves searched, the best first
    policy: Sequence[float] = ()  # by action: the improved policy of the batched search
    proof: Proof | None = None
    is_solved: bool = False  # the value is exact: there is a proof, or it is a drawn race

    @property
    def plies(self) -> int | None:
        """The plies to the end of the game with best play, or None if not known exactly."""
        return self.proof.plies if self.proof and self.proof.is_exact else None

    @property
    def best(self) -> Candidate:
        """The line's first move as a candidate. Its visits are 0 if it is solved or unsearched."""
        searched = (each for each in self.candidates if each.action == self.line[0])
        unsearched = Candidate(self.line[0], 0, self.value)
        return unsearched if self.is_solved else next(searched, unsearched)

    def proven_by(self, proof: Proof | None) -> "SearchInfo":
        if proof is None:
            return self
        return self._replace(line=proof.line, value=proof.value, proof=proof, is_solved=True)

    def no_better_than(self, wider: "SearchInfo") -> "SearchInfo":
        """If a search of these moves and more has proved a loss, these lose at least as soon."""
        lost = wider.proof
        if not lost or lost.value > 0 or (self.proof and self.proof.plies <= lost.plies):
            return self
        return self.proven_by(Proof(self.line[: lost.plies], lost.plies, is_exact=False))

    def solved_by(self, solution: Solution) -> "SearchInfo":
        value, line = solution
        proof = Proof(line, len(line), is_exact=True) if value else None
        return self._replace(line=line, value=value, proof=proof, is_solved=True)


def expected_moves_to_go(state: State) -> float:
    """Estimate the moves to share the clock among. Only walls count: races are solved at once."""
    return max(6, 1.25 * (state.walls + state.rival_walls))


class TimedSearch:
    """Holds the anytime search, the solver and the batched search, for one caller at a time.

    The anytime search and the solver stay within `megabytes` together, whatever the time and the
    `threads`. The batched search has one thread, its own tree and the engine's cache.
    """

    def __init__(
        self,
        engine: Engine,
        megabytes: float = DEFAULT_TREE_MEGABYTES,
        move_cap: int = NO_MOVE_CAP,
        threads: int = 1,
        tuning: Tuning = USUAL_TUNING,
    ) -> None:
        if not 1 <= threads <= MAX_THREADS:
            raise WallzeroError(f"the number of threads must be 1 to {MAX_THREADS}, not {threads}")
        self._engine, self._move_cap = engine, move_cap
        self._evaluate = engine.cpu_evaluator()
        self.threads = min(threads, available_cores())
        evaluators = _quickest_evaluators(engine, self.threads)
        tuning = tuning._replace(tries_runs=engine.settings.solve_races)
        # The system may overcommit memory, and then kill the process when it uses that memory.
        spare = spare_memory() / 2**20 - engine.cache_megabytes
        self.megabytes = min(megabytes, max(1, int(_MEMORY_SHARE * spare)))
        while True:
            try:
                table = _TABLE_SHARE * self.megabytes
                self._solver = Solver(table, move_cap)
                self._anytime = AnytimeSearch(evaluators, self.megabytes - table, move_cap, tuning)
                break
            except MemoryError:
                if self.megabytes <= 1:
                    raise
                self.megabytes //= 2
        self._is_warm = False

    def forget(self) -> None:
        self._anytime.forget()
        self._solver.forget()

    def warm_up(self, tell: Callable[[str], None] = lambda _: None) -> None:
        """Load every kernel now, so that no move is delayed. `tell` is warned if they compile."""
        if self._is_warm:
            return
        start = self._engine.network.architecture.start._replace(walls=1, rival_walls=1)
        with event.install_listener("numba:compile", _CompilingNotice(tell)):
            self._engine.solution(start._replace(walls=0, rival_walls=0))
            self.batched_search(start, 2)
            (action, *_) = self.anytime_search(start, Limit(seconds=0)).line
            state_after(start, [action_of(start, move_of(start, action))])  # as a protocol does
        self.forget()
        self._is_warm = True

    def think(
        self, state: State, limit: Limit, stop: Event | None = None, noise_key: int = NO_NOISE
    ) -> SearchInfo:
        """Choose a move: by the batched search if `limit` has simulations, else anytime.

        `noise_key` seeds the former's root noise. Setting `stop` ends either search within a batch.
        """
        if limit.simulations is None or self._engine.solution(state):
            return self.anytime_search(state, limit, stop)
        timer = _Timer(limit.seconds, stop)
        return self.batched_search(state, limit.simulations, noise_key, timer.must_stop)

    def anytime_search(
        self,
        state: State,
        limit: Limit,
        stop: Event | None = None,
        report: Callable[[SearchInfo], None] | None = None,
        actions: Sequence[int] | None = None,
    ) -> SearchInfo:
        """Grow the graph until the limit or a proof. After a proof, the solver finds the shortest.

        The game must be unfinished. Given `actions`, only they are searched, in a new graph.
        """
        timer = _Timer(limit.seconds, stop)
        if solution := self._engine.solution(state):
            solution = _best_in_race(state, actions) if actions else solution
            return SearchInfo([], 0, 0, timer.seconds).solved_by(solution)

        graph, solver = self._anytime, self._solver
        graph.set_root(state, actions)
        solver.set_root(state, actions)
        kept = counted = graph.simulations
        timer.lap()
        is_forced = len(actions or legal_actions(state)) == 1
        # A depth may be out of reach, and nothing else would end such a search.
        is_unbounded = math.isinf(limit.seconds) and (limit.depth is not None or stop is None)
        budget = limit.simulations or (graph.capacity if is_unbounded else math.inf)

        def is_over(steps: int = 1, pause: float = 0) -> bool:
            if timer.must_stop(steps * timer.lap() + pause) or (is_forced and limit.saves_time):
                return True
            if report and timer.is_report_due():
                report(self._info(kept, timer))
            return limit.depth is not None and len(graph.line()) >= limit.depth

        def has_grown_enough() -> bool:
            nonlocal counted
            simulations, fresh = graph.simulations - kept, graph.simulations - counted
            counted += fresh
            if self._engine.settings.solve_races and solver.is_in_reach(counted):
                solver.work(min(_SOLVER_PACE * fresh, _LONGEST_SOLVER_TURN))
            if self._proof() or is_over(graph.steps_to_stop, graph.next_pause):
                return True
            if not limit.saves_time:
                return False
            still_possible = simulations * (limit.seconds / timer.seconds - 1)
            return still_possible < counted and still_possible < _lead(graph)

        graph.grow(has_grown_enough, kept + budget)
        if self._proof():
            while not solver.is_finished:
                solver.work(_SOLVER_SLICE)
                if solver.positions >= POSITIONS_A_SIMULATION * budget or is_over():
                    break
        return self._info(kept, timer)

    def lines(
        self,
        state: State,
        limit: Limit,
        count: int,
        actions: Sequence[int],
        stop: Event | None = None,
        report: Callable[[Sequence[SearchInfo]], None] | None = None,
    ) -> list[SearchInfo]:
        """Up to `count` lines that begin with different `actions`, the best first.

        One search gives nearly all its visits to one move, and its values of the others mean
        little. So each line has a search of its own, with the limit's simulations and a share of
        its time. For `report`, they run in ever longer rounds, so that there is soon a result.
        """
        count, timer = min(count, len(actions)), _Timer(limit.seconds, stop)
        if count == 1:
            tell = (lambda info: report([info])) if report else None
            return [self.anytime_search(state, limit, stop, tell, _unless_all(actions, state))]
        lines: list[SearchInfo] = []
        has_rounds = report and not (limit.simulations or limit.depth)
        seconds = count * _FIRST_ROUND_SECONDS if has_rounds else math.inf
        while True:
            if is_last := (left := limit.seconds - timer.seconds) <= 3 * seconds:
                seconds = left
            share = limit._replace(seconds=seconds / count, saves_time=False)
            found = self._round(state, share, count, actions, stop)
            if stop and stop.is_set():
                return lines or found
            lines = found
            needs_no_more = all(each.seconds < share.seconds / 2 for each in lines)
            if not report or is_last or needs_no_more:
                return lines
            report(lines)
            seconds *= 2

    def along(self, state: State, line: Sequence[int]) -> Iterator[tuple[State, list[Candidate]]]:
        """The candidates at each position on a line, after an anytime search of `state`."""
        for ply, action in enumerate(line):
            yield state, self._anytime.candidates(line[:ply])
            state = play(state, action)

    def best_among(self, state: State, actions: Sequence[int], limit: Limit) -> Line:
        """Find the best line that begins with one of `actions`, in a new graph with no solver."""
        if self._engine.solution(state):
            best = _best_in_race(state, actions)
            return Line(best.line, best.value, 0)
        graph, timer = self._anytime, _Timer(limit.seconds)
        simulations = limit.simulations or graph.capacity
        graph.set_root(state, actions)
        graph.grow(lambda: graph.simulations >= simulations or timer.must_stop())
        _, visits, value = graph.candidates()[0]
        return Line(graph.line(), value, 0 if graph.is_proven else visits)

    def batched_search(
        self,
        state: State,
        simulations: int,
        noise_key: int = NO_NOISE,
        must_stop: Callable[[], bool] = lambda: False,
    ) -> SearchInfo:
        """Search as in training, with a fixed number of simulations, even if `state` is a race."""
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

    def _round(
        self, state: State, limit: Limit, count: int, actions: Sequence[int], stop: Event | None
    ) -> list[SearchInfo]:
        left = list(actions)
        lines: list[SearchInfo] = []
        while len(lines) < count and not (lines and stop and stop.is_set()):
            info = self.anytime_search(state, limit, stop, actions=_unless_all(left, state))
            lines.append(info.no_better_than(lines[-1]) if lines else info)
            left.remove(info.line[0])
        return sorted(lines, key=lambda info: _merit(info.value, info.proof), reverse=True)

    def _proof(self) -> Proof | None:
        """The better of the solver's proof and the graph's: an exact one, or else the shorter."""
        graph, solved = self._anytime, self._solver.proof
        if graph.is_proven and not (solved and (solved.is_exact or solved.plies < graph.plies)):
            return Proof(graph.line(), graph.plies, is_exact=False)
        return solved if graph.is_proven or self._engine.settings.solve_races else None

    def _info(self, kept: int, timer: "_Timer") -> SearchInfo:
        graph, proof = self._anytime, self._proof()
        candidates = graph.candidates()
        if proof:  # The proof's move comes first, and no other move can be worth more.
            visits = {each.action: each.visits for each in candidates}
            first = Candidate(proof.line[0], visits.get(proof.line[0], 1), proof.value)
            others = [each for each in candidates if each.action != first.action]
            candidates = [first, *(x._replace(value=min(x.value, proof.value)) for x in others)]
        simulations, value = graph.simulations - kept, candidates[0].value
        info = SearchInfo(graph.line(), value, simulations, timer.seconds, candidates)
        return info.proven_by(proof)


class _Timer:
    """Measures the time of one search, and says when to stop and when to report."""

    def __init__(self, limit: float, stop: Event | None = None) -> None:
        self._limit, self._stop = limit, stop
        self._began = self._lapped = self._reported = time.perf_counter()

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self._began

    def lap(self) -> float:
        """The seconds since the last call."""
        before, self._lapped = self._lapped, time.perf_counter()
        return self._lapped - before

    def must_stop(self, margin: float = 0) -> bool:
        return bool(self._stop and self._stop.is_set()) or self.seconds + margin >= self._limit

    def is_report_due(self) -> bool:
        if is_due := time.perf_counter() - self._reported >= _REPORT_SECONDS:
            self._reported = time.perf_counter()
        return is_due


class _CompilingNotice(event.Listener):  # type: ignore[misc]
    """Calls `tell` the first time that numba compiles. Loading a cached kernel does not count."""

    def __init__(self, tell: Callable[[str], None]) -> None:
        self._tell, self._has_told = tell, False

    def on_start(self, _: event.Event) -> None:
        if not self._has_told:
            self._has_told = True
            self._tell(_COMPILING)

    def on_end(self, _: event.Event) -> None:
        pass


def _unless_all(actions: Sequence[int], state: State) -> Sequence[int] | None:
    """`actions`, or None if they are all the legal moves, so that the search keeps its graph."""
    return None if len(actions) == len(legal_actions(state)) else actions


def _merit(value: float, proof: Proof | None) -> tuple[float, float]:
    """A sort key for lines: by value, and then the shortest win or the longest defence."""
    return value, -value * (proof.plies if proof else math.inf) if value else 0


def _best_in_race(state: State, actions: Sequence[int]) -> Solution:
    """Solve a race with only `actions` allowed first: the shortest win, or the longest defence."""
    replies = {action: solve_race(play(state, action)) for action in actions}
    solutions = [Solution(-value, [action, *line]) for action, (value, line) in replies.items()]
    return max(solutions, key=lambda each: (each.value, -each.value * len(each.line)))


def _children(nodes: Array, index: int) -> dict[int, int]:
    """Map each visited action of a node to the index of its child."""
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
    """The line that begins with `first` and then follows the most visited replies."""
    line, index = [first], _children(nodes, ROOT).get(first)
    while index is not None and (replies := _candidates(nodes, index)):
        line.append(replies[0].action)
        index = _children(nodes, index)[line[-1]]
    return line


def _lead(search: AnytimeSearch) -> int:
    """The visits by which the root's best move is ahead of any other."""
    best, *others = search.candidates()
    return best.visits - max((each.visits for each in others), default=0)


def _quickest_evaluators(engine: Engine, threads: int) -> list[Evaluate]:
    """An evaluator for each thread. They need no cache: the graph holds each position once."""
    if engine.network.architecture.network == "custom":  # A user's code may not allow threads.
        return [replace(engine, cache_megabytes=0).cpu_evaluator()]
    return [on_the_cpu(engine.network, is_quantized=True) for _ in range(threads)]
