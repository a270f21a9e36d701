"""Opponents of graded strength: a search of a few simulations, and moves made without one."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from wallzero._support.rng import Purpose, uniform
from wallzero.errors import WallzeroError
from wallzero.players.base import CONCURRENT_GAMES, Chooser, Forfeit, PlayerContext, Turn
from wallzero.players.builtin import load_kernels, random_move, steps_left
from wallzero.players.network import NetworkPlayer
from wallzero.search.engine import Engine

_RANDOM_SHARE = 1 / 3  # of the careless moves; the others are steps towards the goal


class Level(NamedTuple):
    name: str
    simulations: int | None  # None leaves it to the clock
    carelessness: float = 0  # the share of moves that it makes without a search

    def choose(self, search: Chooser, turns: Sequence[Turn]) -> list[int | Forfeit]:
        """The level's moves. `search` makes those that are not careless."""
        moves = [self._careless_move(turn) for turn in turns]
        careful = [turn for turn, move in zip(turns, moves, strict=True) if move is None]
        searched = iter(search(careful))
        return [next(searched) if move is None else move for move in moves]

    def _careless_move(self, turn: Turn) -> int | None:
        """A step towards the goal, or now and then a random move; None if it is to search."""
        draw = uniform(turn.key, Purpose.EXPLORATION.value)
        if draw < _RANDOM_SHARE * self.carelessness:
            return random_move(turn)
        if draw >= self.carelessness:
            return None
        distances = steps_left(turn.state)
        return min(distances, key=distances.__getitem__)


LEVELS = (
    Level("beginner", 1, carelessness=1),
    Level("novice", 1, carelessness=0.55),
    Level("casual", 1, carelessness=0.19),
    Level("regular", 1),
    Level("club", 4),
    Level("advanced", 40),
    Level("strong", 128),
    Level("expert", 512),
)
"""From `level:1` up. Runs are rated against these, so a change would move their scale."""

FULL_STRENGTH = Level("master", None)
"""It has no number, since its strength depends on the machine."""

BY_NAME = {level.name: level for level in (*LEVELS, FULL_STRENGTH)}
_BY_NUMBER = {str(number): level for number, level in enumerate(LEVELS, start=1)}


def find_level(text: str) -> Level:
    """By its name or its number."""
    if level := (BY_NAME | _BY_NUMBER).get(text.lower().removeprefix("level:")):
        return level
    choices = f"{', '.join(BY_NAME)}, or 1 to {len(LEVELS)}"
    raise WallzeroError(f"unknown level {text[:20]!r}: choose from {choices}")


@dataclass(frozen=True)
class LevelPlayer:
    """It plays on any board, as the opponent in `wallzero play` does."""

    level: Level
    engine: Engine
    concurrent_games: int = CONCURRENT_GAMES

    def __post_init__(self) -> None:
        if self.level not in LEVELS:
            raise WallzeroError(
                f"{self.level.name} is only for play; here, give default a --movetime"
            )

    @property
    def name(self) -> str:
        return f"level:{LEVELS.index(self.level) + 1}"

    @property
    def identity(self) -> str:
        return f"{self._searcher.identity} {self.level.carelessness}"

    @contextmanager
    def open(self, context: PlayerContext) -> Iterator[Chooser]:
        searcher, start = self._searcher, context.start
        engine = searcher.engine_for(start).engine
        # Load every kernel now, so that no move pays for it on a clock.
        engine.warm_up()
        engine.solution(start._replace(walls=0, rival_walls=0))
        load_kernels(start)
        with replace(searcher, engine=engine).open(context) as search:
            yield partial(self.level.choose, search)

    @property
    def _searcher(self) -> NetworkPlayer:
        player = NetworkPlayer(self.name, self.engine, is_noisy=True)
        return player.with_settings(sims=self.level.simulations)
