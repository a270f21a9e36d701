"""The interface of a player."""

import math
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from enum import StrEnum
from typing import NamedTuple, Protocol, TypeAlias

from wallzero._support.deadline import NEVER, Deadline
from wallzero.game.actions import Game
from wallzero.game.state import State
from wallzero.players.clock import TimeLeft

CONCURRENT_GAMES = 256  # for a player that keeps no state between moves
_SUREST = 0.999  # the largest value that an unproven score stands for


class Turn(NamedTuple):
    """What a player is told when it is to move."""

    state: State
    history: Game
    key: int  # of this move's random choices
    game: int = 0  # its number in the match
    clock: TimeLeft | None = None


class ForfeitCause(StrEnum):
    """Why a game was not played out."""

    ILLEGAL_MOVE = "illegal move"
    CRASH = "crash"
    OVERRUN = "overrun"
    REFUSAL = "refused command"
    RESIGNATION = "resignation"
    TIME = "running out of time"


class Forfeit(NamedTuple):
    reason: str  # completes a sentence that begins with the player's name
    cause: ForfeitCause = ForfeitCause.RESIGNATION


OUT_OF_TIME = Forfeit("lost on time", ForfeitCause.TIME)


class Score(NamedTuple):
    """What a player thinks of its own chances, in UCI's terms."""

    amount: int  # centipawns, or the winner's moves to the end; negative if the player is behind
    is_mate: bool = False

    @classmethod
    def of(cls, value: float, plies: int | None = None) -> "Score":
        """Convert a value from -1 to 1 to centipawns: the Elo gap that gives the same odds.

        `plies` is the exact distance to the end of the game, if a result is proven.
        """
        if plies and value:
            return cls(round(value) * ((plies + 1) // 2), is_mate=True)
        value = min(max(value, -_SUREST), _SUREST)
        return cls(round(400 * math.log10((1 + value) / (1 - value))))

    def __str__(self) -> str:
        sign, size = "-" if self.amount < 0 else "+", abs(self.amount)
        return f"{sign}M{size}" if self.is_mate else f"{sign}{size / 100:.2f}"


class MoveInfo(NamedTuple):
    """What a player may say about a move that it is making."""

    score: Score | None = None
    seconds: float | None = None  # of thought, if it also spent time on starting up or the like
    is_overrun: bool = False  # it took much longer than its time for a move


class PlayerContext(NamedTuple):
    """What a player is told before its games."""

    start: State
    move_cap: int
    slots: int  # the most games in which it will be asked to move at once
    device: str
    deadline: Deadline = NEVER  # Moves that are chosen after it are thrown away.
    note: Callable[[Turn, MoveInfo], None] = lambda turn, info: None


Chooser: TypeAlias = Callable[[Sequence[Turn]], Sequence[int | Forfeit]]


class PlayerSpec(Protocol):
    """A picklable description of a player. A worker opens it to move in many games at once."""

    @property
    def name(self) -> str: ...

    @property
    def identity(self) -> str:
        """A key that is equal only for players that play alike. Tournaments store games by it."""

    @property
    def concurrent_games(self) -> int:
        """How many games it can play at once: 1 if it keeps work from one move to the next."""

    def open(self, context: PlayerContext) -> AbstractContextManager[Chooser]:
        """Load what the player needs, before any clock runs, and yield its move chooser."""
