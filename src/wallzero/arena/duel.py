"""Setting up and playing a match between players that a user has named."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from wallzero.arena.match import Match, Outcome, play_match
from wallzero.arena.openings import random_openings
from wallzero.arena.rating import MatchResult, result_of_match
from wallzero.arena.sprt import play_until_clear
from wallzero.errors import WallzeroError
from wallzero.game.actions import Game, state_after
from wallzero.game.records.reading import read_games
from wallzero.game.rules import is_over
from wallzero.game.state import State
from wallzero.players.base import PlayerSpec
from wallzero.players.clock import TimeControl
from wallzero.players.loading import shared_move_cap, shared_start
from wallzero.players.network import NetworkPlayer, warm_up_players
from wallzero.search.limit import Limit
from wallzero.workers.hardware import Hardware, open_workers
from wallzero.workers.progress import Report, report_nothing


class MatchOptions(NamedTuple):
    """The conditions of a match. None leaves a field to the players' networks or a default."""

    games: int
    seed: int = 0
    openings: Path | None = None
    max_moves: int | None = None
    size: int | None = None
    walls: int | None = None
    usual_start: bool = False  # play no openings
    clock: TimeControl | None = None


def make_match(first: PlayerSpec, second: PlayerSpec, options: MatchOptions) -> Match:
    players = (_on_the_clock(first), _on_the_clock(second)) if options.clock else (first, second)
    start = shared_start(players, options.size, options.walls)
    cap = shared_move_cap(players, options.max_moves)
    if options.usual_start and options.openings:
        raise WallzeroError("give either a file of openings or the usual start, not both")
    if options.usual_start:
        openings: list[Game] = [()]
    elif options.openings is None:
        openings = random_openings(start, (options.games + 1) // 2, options.seed, cap)
    else:
        openings = _read_openings(options.openings, start, cap)
    return Match(
        players, start, openings, range(options.games), cap, options.seed, clock=options.clock
    )


def _on_the_clock(player: PlayerSpec) -> PlayerSpec:
    """Switch a network player to its anytime search, which takes its limit from the clock."""
    if isinstance(player, NetworkPlayer):
        return replace(player, limit=Limit(saves_time=True))
    return player


def play_duel(
    match: Match, hardware: Hardware, margin: float | None = None, report: Report = report_nothing
) -> tuple[list[Outcome], MatchResult]:
    """Play a duel. Given `margin`, the Elo gap that counts as level, stop once the result is clear.

    An interruption returns the finished games, or raises KeyboardInterrupt if there are none.
    """
    warm_up_players(match.players)
    with open_workers(hardware, len(match.games)) as workers:
        if margin is not None:
            return play_until_clear(match, margin, workers, report)
        if not (outcomes := play_match(match, workers, report)):
            raise KeyboardInterrupt
    return outcomes, result_of_match(outcomes)


def _read_openings(path: Path, start: State, move_cap: int) -> list[Game]:
    openings = list(read_games(path, start))
    if not openings:
        raise WallzeroError(f"{path} holds no openings")
    for number, opening in enumerate(openings, start=1):
        if is_over(state_after(start, opening), move_cap):
            raise WallzeroError(f"opening {number} of {path} is a finished game")
    return openings
