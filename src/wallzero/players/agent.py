"""A user's function from a position to a move, as a player."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import count
from typing import TypeAlias
from uuid import uuid4

from wallzero.errors import WallzeroError
from wallzero.game.position import Position, position_after
from wallzero.players.base import Chooser, MoveInfo, PlayerContext, Turn

Agent: TypeAlias = Callable[[Position], str]

_agents_made = count()


def new_identity() -> str:
    """Return a unique identity: the function may have changed, so stored games must not be reused.

    The count sorts agents in the order in which they were given, which keeps seats repeatable.
    """
    return f"<agent {next(_agents_made):012} {uuid4()}>"


@dataclass(frozen=True)
class AgentPlayer:
    name: str
    agent: Agent
    concurrent_games: int = 1  # It may keep what it likes between the moves of a game.
    identity: str = field(default_factory=new_identity)

    @contextmanager
    def open(self, context: PlayerContext) -> Iterator[Chooser]:
        yield lambda turns: [self._choose(context, turn) for turn in turns]

    def _choose(self, context: PlayerContext, turn: Turn) -> int:
        """Ask the agent for a move. An error or an illegal move is a bug, and ends the match."""
        position = position_after(context.start, turn.history)
        where = f"in game {turn.game}, at ply {len(turn.history) + 1} ({position.text})"
        began = time.perf_counter()
        try:
            move = self.agent(position)
        except Exception as error:
            raise WallzeroError(f"{self.name} raised {error!r} {where}") from error
        context.note(turn, MoveInfo(seconds=time.perf_counter() - began))
        try:
            return position.action(move)
        except WallzeroError as error:
            raise type(error)(f"{self.name} made no legal move {where}: {error}") from error
