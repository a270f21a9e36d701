"""Setting up a match between players that a user has named."""

from pathlib import Path
from typing import NamedTuple

from wallzero.errors import WallzeroError
from wallzero.game.position import state_after
from wallzero.game.records import Game, read_games
from wallzero.game.rules import is_over
from wallzero.game.state import State, starting_state
from wallzero.play.match import Match
from wallzero.play.openings import random_openings
from wallzero.play.players import Player
from wallzero.play.roster import shared_board, shared_move_cap


class Terms(NamedTuple):
    """None leaves a choice to the players' networks, or to the default."""

    games: int
    seed: int = 0
    openings: Path | None = None
    max_moves: int | None = None
    size: int | None = None
    walls: int | None = None


def arrange(first: Player, second: Player, terms: Terms) -> Match:
    players = first, second
    start = starting_state(*shared_board(players, terms.size, terms.walls))
    cap = shared_move_cap(players, terms.max_moves)
    if terms.openings is None:
        openings = random_openings(start, (terms.games + 1) // 2, terms.seed, cap)
    else:
        openings = _read_openings(terms.openings, start, cap)
    return Match(players, start, openings, range(terms.games), cap, terms.seed)


def _read_openings(path: Path, start: State, move_cap: int) -> list[Game]:
    openings = list(read_games(path, start))
    if not openings:
        raise WallzeroError(f"{path} holds no openings")
    for number, opening in enumerate(openings, start=1):
        if is_over(state_after(start, opening), move_cap):
            raise WallzeroError(f"opening {number} of {path} is a finished game")
    return openings
