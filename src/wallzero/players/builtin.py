"""The players that need no network: minimax, and rivals that follow one simple rule.

Self-play rarely meets play as blunt as these rules, so they are good at finding a network's holes.
Each breaks its ties by the move's key: their games vary even from the usual start.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

import numpy as np

from wallzero._support.rng import Purpose, subkey
from wallzero.game.actions import legal_actions, random_action
from wallzero.game.bitboard import passages_of, path_lengths
from wallzero.game.rules import play
from wallzero.game.state import (
    MAX_ACTIONS,
    PAWN_ACTIONS,
    SQUARE_STRIDE,
    State,
    destination,
    wall_action,
    wall_of,
)
from wallzero.players.base import CONCURRENT_GAMES, Chooser, PlayerContext, Turn
from wallzero.players.minimax import minimax_action


def random_move(turn: Turn) -> int:
    return random_action(turn.state, turn.key, np.empty(MAX_ACTIONS, np.int64))


def _race(turn: Turn) -> int:
    """A pawn move along a shortest path."""
    return _cheapest(steps_left(turn.state), turn.key)


def steps_left(state: State) -> dict[int, int]:
    """For each pawn move, the distance to the goal after it."""
    steps = [action for action in legal_actions(state) if action < PAWN_ACTIONS]
    return {step: _paths_after(state, step)[0] for step in steps}


def _block(turn: Turn) -> int:
    """Choose the wall that lengthens the rival's path most and its own least, or else a step."""
    walls = [action for action in legal_actions(turn.state) if action >= PAWN_ACTIONS]
    paths = {wall: _paths_after(turn.state, wall) for wall in walls}
    costs = {wall: (-rival, own) for wall, (own, rival) in paths.items()}
    return _cheapest(costs, turn.key) if costs else _race(turn)


def _copy(turn: Turn, turned_first: bool) -> int:
    """Copy the rival's last move, turned by 180 degrees or mirrored from top to bottom.

    It steps along a shortest path if neither is legal, if that step wins, or once the walls are
    gone and only the race is left.
    """
    state, step = turn.state, _race(turn)
    if not turn.history or state.walls + state.rival_walls == 0 or not _paths_after(state, step)[0]:
        return step
    images = (
        _image(state, turn.history[-1], turned) for turned in (turned_first, not turned_first)
    )
    return next((image for image in images if image is not None), step)


def _image(state: State, last: int, turned: bool) -> int | None:
    """The action that copies the rival's `last` one, if it is legal."""
    legal, size = legal_actions(state), state.size
    if last >= PAWN_ACTIONS:  # An action is in its mover's view, so the same number mirrors it.
        wall = wall_of(size, last)
        image = wall_action(size, wall._replace(column=size - 2 - wall.column)) if turned else last
        return image if image in legal else None
    row, column = divmod(state.rival, SQUARE_STRIDE)
    square = SQUARE_STRIDE * (size - 1 - row) + (size - 1 - column if turned else column)
    steps = (action for action in legal if action < PAWN_ACTIONS)
    return next((step for step in steps if destination(state.pawn, step) == square), None)


def _paths_after(state: State, action: int) -> tuple[int, int]:
    """Return the distances to the goal after `action`: the mover's, then the rival's."""
    following = play(state, action)
    rival, own = path_lengths(following, passages_of(following))
    return own, rival


def _cheapest(costs: Mapping[int, int] | Mapping[int, tuple[int, int]], key: int) -> int:
    return min(costs, key=lambda action: (costs[action], subkey(key, Purpose.MOVE, action)))


SCRIPTS: dict[str, Callable[[Turn], int]] = {
    "random": random_move,
    "racer": _race,
    "blocker": _block,
    "copier": partial(_copy, turned_first=True),
    "mirror": partial(_copy, turned_first=False),
}


def load_kernels(start: State) -> None:
    for script in SCRIPTS.values():
        script(Turn(start._replace(walls=1), history=(PAWN_ACTIONS,), key=0))
    destination(start.pawn, 0)


@dataclass(frozen=True)
class ScriptedPlayer:
    name: str = "random"  # one of SCRIPTS
    concurrent_games: int = CONCURRENT_GAMES

    @property
    def identity(self) -> str:
        return self.name

    @contextmanager
    def open(self, context: PlayerContext) -> Iterator[Chooser]:
        load_kernels(context.start)
        yield lambda turns: [SCRIPTS[self.name](turn) for turn in turns]


@dataclass(frozen=True)
class MinimaxPlayer:
    depth: int
    concurrent_games: int = CONCURRENT_GAMES

    @property
    def name(self) -> str:
        return f"minimax:{self.depth}"

    @property
    def identity(self) -> str:
        return self.name

    @contextmanager
    def open(self, context: PlayerContext) -> Iterator[Chooser]:
        minimax_action(context.start, 1)  # loads its kernels
        depth, is_late = self.depth, context.deadline.has_passed
        yield lambda turns: [minimax_action(t.state, 1 if is_late() else depth) for t in turns]
