"""Reviewing a game: each side's chance after every move, and the moves that gave it away.

The game itself shows where the played move leads, so each position is searched only for the best
*other* move. A position is worth the better of the two, which carries what the end of the game
reveals back to its beginning. Wherever the other move seems much better, both sides of that
comparison are searched again, more deeply. A wall that was missed on one turn was often as good a
turn earlier or later, where the network may never think of it, so it is tried there too.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate, product
from statistics import fmean
from typing import NamedTuple, TypeAlias

from wallzero.game.actions import Game, legal_actions
from wallzero.game.rules import is_lost, play
from wallzero.game.state import PAWN_ACTIONS, State
from wallzero.search.anytime import Candidate
from wallzero.search.engine import Engine
from wallzero.search.limit import Limit
from wallzero.search.timed import Line, TimedSearch

USUAL_SIMULATIONS = 256
LOSS_THRESHOLDS = {"blunder": 0.3, "mistake": 0.15}  # by the winning chance that a move gives away

# A move whose loss seems to lie in a range is searched again with this many times the simulations.
# The most go to moves that may or may not be blunders: a longer search often doubles a loss.
_DEEPER = {4: (0.1, 1), 16: (0.1, 1), 64: (0.15, 0.5)}
_RETRIED = 4  # times the simulations, for a missed wall on a neighbouring turn
_WON = 0.96  # After a move of this value, no other can be better by enough to matter.
_REMEMBERED = 20_000  # searches


class Judgement(NamedTuple):
    """The verdict on one move. The chances of winning are the first player's."""

    player: int
    chance_before: float
    chance_after: float
    line: list[int]  # a better line, or just the move played if there is none

    @property
    def loss(self) -> float:
        return abs(self.chance_before - self.chance_after)

    @property
    def severity(self) -> str | None:
        return next((fault for fault, least in LOSS_THRESHOLDS.items() if self.loss >= least), None)


class Review(NamedTuple):
    judgements: list[Judgement]  # of the moves judged so far, which are the game's last ones
    is_complete: bool

    def accuracy(self, player: int) -> float | None:
        """Return a player's mean move score: 1 for no loss, halved for every 15 points lost."""
        losses = [each.loss for each in self.judgements if each.player == player]
        halving = LOSS_THRESHOLDS["mistake"]
        return fmean(0.5 ** (loss / halving) for loss in losses) if losses else None


class Search(NamedTuple):
    """A search of `state` that leaves out the move `without`, or tries `only` one move."""

    state: State
    without: int | None = None
    only: int | None = None

    @property
    def actions(self) -> list[int]:
        legal = legal_actions(self.state)
        return [each for each in legal if each != self.without and self.only in (None, each)]


class _Searched(NamedTuple):
    simulations: int
    line: Line | None  # unless there was no move to search


_Wanted: TypeAlias = list[tuple[Search, int]]  # each with its simulations


def first_players_chance(state: State, value: float) -> float:
    """Turn the mover's value into the first player's chance. A draw counts as half a win."""
    return (1 + (-value if state.ply % 2 else value)) / 2


class Reviewer:
    """Reviews games. It remembers its searches, so an interrupted review goes on from there."""

    def __init__(self, engine: Engine, most_seconds: float = math.inf) -> None:
        """`most_seconds` limits the time of each search."""
        self._timed, self._most_seconds = TimedSearch(engine), most_seconds
        self._searched: defaultdict[State, dict[Search, _Searched]] = defaultdict(dict)
        self._analysed: dict[State, Sequence[Candidate]] = {}

    def review(self, start: State, game: Game, simulations: int = USUAL_SIMULATIONS) -> Review:
        return next(
            each for each in self.partial_reviews(start, game, simulations) if each.is_complete
        )

    def partial_reviews(self, start: State, game: Game, simulations: int) -> Iterator[Review]:
        """Yield the review as it stands before each search, and finally the complete review."""
        if len(self._searched) + len(self._analysed) > _REMEMBERED:
            self._searched.clear()
            self._analysed.clear()
        states = accumulate(game, play, initial=start)
        searches = [Search(*each) for each in zip(states, [*game, None], strict=True)]
        while True:
            judgements, wanted = self._pass_back(searches, simulations)
            if len(judgements) == len(game):
                wanted += _retries(searches, judgements, _RETRIED * simulations)
            due = [
                (search, budget)
                for search, budget in wanted
                if self._simulations_spent(search) < budget
            ]
            yield Review(judgements, is_complete=not due)
            if not due:
                return
            search, budget = min(due, key=lambda each: each[1])
            self._searched[search.state][search] = _Searched(budget, self.run(search, budget))

    def add_analysis(self, state: State, candidates: Sequence[Candidate]) -> None:
        """Keep the result of an outside search of `state`, to use where it is deeper than ours."""
        known = self._analysed.get(state)
        if candidates and not (known and known[0].visits > candidates[0].visits):
            self._analysed[state] = candidates[:2]

    def run(self, search: Search, simulations: int) -> Line | None:
        actions, limit = search.actions, Limit(simulations, self._most_seconds)
        return self._timed.best_among(search.state, actions, limit) if actions else None

    def _simulations_spent(self, search: Search) -> int:
        return self._searched[search.state].get(search, _Searched(0, None)).simulations

    def _pass_back(
        self, searches: Sequence[Search], simulations: int
    ) -> tuple[list[Judgement], _Wanted]:
        """Judge the moves from last to first. Return the judgements and the searches they need."""
        *moves, end = searches
        judgements: list[Judgement] = []
        wanted = [] if is_lost(end.state) else [(end, simulations)]
        if wanted and not self._simulations_spent(end):
            return [], wanted
        # `sources` are the searches that `value` rests on. A suspected mistake deepens them.
        source, last = self._best_other(end)
        value, sources = (last.value, [source]) if last else (-1.0, [])
        for search in reversed(moves):
            assert search.without is not None
            played = best = Line([search.without], -value, 0)
            source, other = self._best_other(search)
            if played.value < _WON:
                wanted.append((search, simulations))
                if not self._simulations_spent(search):
                    break
                if other and other.value > played.value:
                    best, loss = other, (other.value - played.value) / 2
                    wanted += product((source, *sources), _deeper_simulations(loss, simulations))
            sources = [search, *sources[-1:]] if best is played else [source]
            before, after = (first_players_chance(search.state, x.value) for x in (best, played))
            judgements.append(Judgement(search.state.ply % 2, before, after, best.actions))
            value = best.value
        return judgements[::-1], wanted

    def _best_other(self, search: Search) -> tuple[Search, Line | None]:
        """The best line known that does not begin with the move played, and where it was found."""
        found = [
            (each, line)
            for each, (_, line) in self._searched[search.state].items()
            if line and (each == search or each.only not in (None, search.without))
        ]
        # Of two opinions on one move, the deeper counts.
        found.sort(key=lambda pair: pair[1].visits)
        by_move = {line.actions[0]: (each, line) for each, line in found}
        analysed = self._analysed.get(search.state, ())
        others = [each for each in analysed if each.action != search.without]
        if found and others and others[0].visits > found[-1][1].visits > 0:
            action, visits, value = others[0]
            actions = by_move[action][1].actions if action in by_move else [action]
            by_move = {move: pair for move, pair in by_move.items() if pair[0] != search}
            by_move[action] = search, Line(actions, value, visits)
        return max(by_move.values(), key=lambda pair: pair[1].value, default=(search, None))


def _deeper_simulations(loss: float, simulations: int) -> list[int]:
    return [times * simulations for times, (low, high) in _DEEPER.items() if low <= loss <= high]


def _retries(searches: Sequence[Search], judgements: Sequence[Judgement], budget: int) -> _Wanted:
    """Return searches that try each missed wall on its player's previous and next turns."""
    wanted = []
    for ply, judgement in enumerate(judgements):
        if judgement.severity and (wall := judgement.line[0]) >= PAWN_ACTIONS:
            for near in (ply - 2, ply + 2):
                if 0 <= near < len(judgements) and wall != judgements[near].line[0]:
                    wanted.append((Search(searches[near].state, only=wall), budget))
    return wanted
