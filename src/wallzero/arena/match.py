"""A match between two players."""

import time
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import cycle
from typing import NamedTuple

from wallzero._support.deadline import NEVER, Deadline
from wallzero._support.rng import move_key
from wallzero.game.actions import Game, state_after
from wallzero.game.rules import is_lost, is_over, play
from wallzero.game.state import State
from wallzero.players.base import (
    OUT_OF_TIME,
    Forfeit,
    ForfeitCause,
    MoveInfo,
    PlayerContext,
    PlayerSpec,
    Turn,
)
from wallzero.players.clock import TimeControl, TimeLeft
from wallzero.workers.base import Worker, Workers, split_among
from wallzero.workers.progress import Advance, Report, report_nothing


class Match(NamedTuple):
    """A match to play. Games 2k and 2k + 1 use opening k; the first player starts the even ones."""

    players: tuple[PlayerSpec, PlayerSpec]
    start: State
    openings: Sequence[Game]
    games: Sequence[int]
    move_cap: int
    seed: int = 0
    deadline: Deadline = NEVER
    begun: Mapping[int, Game] | None = None  # by number: the moves made before an earlier deadline
    clock: TimeControl | None = None
    keeps_infos: bool = False  # each move's score and time, which only a record needs


class Outcome(NamedTuple):
    number: int
    moves: Game
    score: float  # for the first of the match's players: 1, 0.5 or 0
    forfeit: str | None = None  # why its loser did not play it out
    cause: ForfeitCause | None = None  # of the forfeit
    overruns: tuple[int, int] = (0, 0)  # each player's moves that were late, but stood
    infos: Sequence[MoveInfo] = ()  # of the moves after the opening, if the match keeps them

    @property
    def is_lost_by_fault(self) -> bool:
        """Whether it was lost by a fault. A player that resigns was beaten on the board."""
        return self.forfeit is not None and self.cause is not ForfeitCause.RESIGNATION


@dataclass
class LiveGame:
    number: int
    state: State
    moves: Game
    move_cap: int
    clock: TimeLeft | None = None
    forfeit: str | None = None
    cause: ForfeitCause | None = None
    overruns: tuple[int, int] = (0, 0)
    infos: list[MoveInfo] = field(default_factory=list)

    @property
    def has_ended(self) -> bool:
        return self.forfeit is not None or is_over(self.state, self.move_cap)

    @property
    def mover(self) -> int:
        """Which of the match's players is to move."""
        return (self.number + self.state.ply) % 2

    def turn(self, seed: int) -> Turn:
        key = move_key(seed, self.number, self.state.ply)
        return Turn(self.state, self.moves, key, self.number, self.clock)

    def apply(self, choice: int | Forfeit, info: MoveInfo, match: Match) -> None:
        """Play the mover's choice. A move that comes after its clock has run out loses instead."""
        seconds = info.seconds or 0
        if self.clock and seconds > self.clock.own and not isinstance(choice, Forfeit):
            choice = OUT_OF_TIME
        if isinstance(choice, Forfeit):
            self.forfeit = f"{match.players[self.mover].name} {choice.reason}"
            self.cause = choice.cause
            return
        if info.is_overrun:
            first, second = self.overruns
            self.overruns = (first, second + 1) if self.mover else (first + 1, second)
        if match.keeps_infos:
            self.infos.append(info)
        self.clock = self.clock.after_move(seconds) if self.clock else None
        self.state, self.moves = play(self.state, choice), (*self.moves, choice)

    def outcome(self) -> Outcome:
        mover_lost = self.forfeit is not None or is_lost(self.state)
        score, infos = self.mover if mover_lost else 0.5, tuple(self.infos)
        return Outcome(
            self.number, self.moves, score, self.forfeit, self.cause, self.overruns, infos
        )


def play_match(match: Match, workers: Workers, report: Report = report_nothing) -> list[Outcome]:
    """Play a match. Return, in order, the outcome of each game that ended before the deadline."""
    return [game.outcome() for game in play_games(match, workers, report) if game.has_ended]


def pairs_first(outcomes: Sequence[Outcome]) -> list[Outcome]:
    """Move the games of incomplete pairs to the end, so that the starting player alternates."""
    numbers = {outcome.number for outcome in outcomes}
    return sorted(outcomes, key=lambda outcome: outcome.number ^ 1 not in numbers)


def play_games(match: Match, workers: Workers, report: Report) -> list[LiveGame]:
    """Play a match. Return every game in order, including those that the deadline stopped."""
    jobs = [match._replace(games=games) for games in split_among(match.games, workers)]
    games = (game for part in workers.map(_play_part, jobs, report) for game in part)
    return sorted(games, key=lambda game: game.number)


def _play_part(match: Match, worker: Worker) -> list[LiveGame]:
    """Play one worker's games. In turn, each player moves in all the games that wait for it."""
    concurrent_games = (1 if match.clock else player.concurrent_games for player in match.players)
    slots = min(len(match.games), *concurrent_games)
    games = [_begin(match, number) for number in match.games]
    noted: dict[int, MoveInfo] = {}  # by game, about the moves that are being chosen

    def note(turn: Turn, info: MoveInfo) -> None:
        noted[turn.game] = info

    context = PlayerContext(match.start, match.move_cap, slots, worker.device, match.deadline, note)
    waiting = deque(games)
    live: list[LiveGame] = []
    with match.players[0].open(context) as first, match.players[1].open(context) as second:
        for side, choose in cycle(enumerate((first, second))):
            if not (waiting or live):
                break
            while waiting and len(live) < slots:
                live.append(waiting.popleft())
            due = [game for game in live if game.mover == side and not game.has_ended]
            turns = [game.turn(match.seed) for game in due]
            began = time.perf_counter()
            choices = choose(turns) if turns else []
            seconds = time.perf_counter() - began
            if turns and match.deadline.has_passed():
                break
            for game, choice in zip(due, choices, strict=True):
                info = noted.pop(game.number, MoveInfo())
                if info.seconds is None:  # Moves that are chosen together share their time.
                    info = info._replace(seconds=seconds / len(due))
                game.apply(choice, info, match)
            playing, live = len(live), [game for game in live if not game.has_ended]
            worker.report(Advance(finished=playing - len(live), positions=len(turns)))
    return games


def _begin(match: Match, number: int) -> LiveGame:
    moves = (match.begun or {}).get(number, match.openings[number // 2 % len(match.openings)])
    clock = TimeLeft(match.clock.seconds, *match.clock) if match.clock else None
    return LiveGame(number, state_after(match.start, moves), moves, match.move_cap, clock)
