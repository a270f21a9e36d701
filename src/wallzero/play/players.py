"""The `Player` protocol, and the players that run in this process."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import NamedTuple, Protocol, TypeAlias

import numpy as np

from wallzero.game.records import Game
from wallzero.game.state import MAX_ACTIONS, State, pack_all
from wallzero.net.architecture import Architecture
from wallzero.play.minimax import minimax_action
from wallzero.play.selfplay import random_action
from wallzero.play.settings import GameSettings
from wallzero.search.forest import NO_NOISE, requests_for
from wallzero.search.searcher import Engine


class Turn(NamedTuple):
    state: State
    history: Game
    key: int  # of this move's random choices


class Forfeit(NamedTuple):
    reason: str


class Table(NamedTuple):
    """What a player is told before its games."""

    start: State
    move_cap: int
    slots: int
    device: str


Chooser: TypeAlias = Callable[[Sequence[Turn]], Sequence[int | Forfeit]]


class Player(Protocol):
    """A description that can be sent to a worker. Seated there, it moves in many games at once."""

    @property
    def name(self) -> str: ...

    def seated(self, table: Table) -> AbstractContextManager[Chooser]: ...


@dataclass(frozen=True)
class RandomPlayer:
    name: str = "random"

    @contextmanager
    def seated(self, table: Table) -> Iterator[Chooser]:
        scratch = np.empty(MAX_ACTIONS, np.int64)
        yield lambda turns: [random_action(turn.state, turn.key, scratch) for turn in turns]


@dataclass(frozen=True)
class MinimaxPlayer:
    depth: int

    @property
    def name(self) -> str:
        return f"minimax:{self.depth}"

    @contextmanager
    def seated(self, table: Table) -> Iterator[Chooser]:
        yield lambda turns: [minimax_action(turn.state, self.depth) for turn in turns]


@dataclass(frozen=True)
class NetworkPlayer:
    name: str
    engine: Engine[GameSettings]
    is_noisy: bool = False

    @property
    def architecture(self) -> Architecture:
        return self.engine.network.architecture

    @property
    def settings(self) -> GameSettings:
        return self.engine.settings

    @contextmanager
    def seated(self, table: Table) -> Iterator[Chooser]:
        with self.engine.searcher(table.device, table.slots, table.move_cap) as searcher:

            def choose(turns: Sequence[Turn]) -> list[int]:
                keys = np.array([turn.key if self.is_noisy else NO_NOISE for turn in turns])
                requests = requests_for(pack_all(turn.state for turn in turns), keys)
                return [int(action) for action in searcher.search(requests)["action"]]

            yield choose
