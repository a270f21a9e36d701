"""The record of self-play: a row for each move played."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from wallzero._support.arrays import Array, Floats, Integers
from wallzero._support.jit import kernel
from wallzero._support.runtime import HOST, Runtime
from wallzero.game.actions import Game
from wallzero.game.bitboard import passages_of, path_lengths
from wallzero.game.rules import is_lost, play
from wallzero.game.state import PACKED_WORDS, SIZES, State, action_count, pack


class Plies(NamedTuple):
    """Moves with their search results. Columns are `[plies]` in game order or `[rounds, slots]`."""

    game: Integers
    state: Integers  # [..., 3], before the move
    action: Integers
    is_random: Array  # the move was not the search's
    terminated: Array  # the move reached the goal
    truncated: Array  # the game was stopped after the move, undecided
    value: Floats  # the search's, for the mover
    policy: Array  # [..., actions]: the target, or zeros for none; float16 once stored
    simulations: Integers

    @staticmethod
    def zeros(shape: tuple[int, ...], size: int, runtime: Runtime = HOST) -> "Plies":
        return Plies(
            game=runtime.zeros(shape, np.int64),
            state=runtime.zeros((*shape, PACKED_WORDS), np.int64),
            action=runtime.zeros(shape, np.int64),
            is_random=runtime.zeros(shape, bool),
            terminated=runtime.zeros(shape, bool),
            truncated=runtime.zeros(shape, bool),
            value=runtime.zeros(shape, np.float32),
            policy=runtime.zeros((*shape, action_count(size)), np.float32),
            simulations=runtime.zeros(shape, np.int64),
        )

    @staticmethod
    def concatenated(parts: Sequence["Plies"]) -> "Plies":
        return Plies._make(np.concatenate(column) for column in zip(*parts, strict=True))

    @staticmethod
    def joined(parts: Sequence["Plies"]) -> "Plies":
        """Concatenate the parts, and sort the plies by game."""
        whole = Plies.concatenated(parts)
        return whole.rows(np.argsort(whole.game, kind="stable"))

    @property
    def has_ended(self) -> Array:
        """Whether the move was its game's last."""
        ended: Array = self.terminated | self.truncated
        return ended

    def rows(self, selection: int | slice | Array) -> "Plies":
        return Plies._make(column[selection] for column in self)

    def stored(self) -> "Plies":
        return self._replace(policy=self.policy.astype(np.float16))

    def ends(self) -> Integers:
        """Return, for each game, the index just past its last row."""
        return np.flatnonzero(np.diff(self.game, append=-1)) + 1

    def games(self) -> list[Game]:
        return [tuple(self.action[a:b].tolist()) for a, b in pairwise([0, *self.ends()])]

    def by_number(self) -> dict[int, Game]:
        return dict(zip(np.unique(self.game).tolist(), self.games(), strict=True))


def size_of(actions: int) -> int:
    """The size of the board that has so many actions."""
    return next(size for size in SIZES if action_count(size) == actions)


def plies_of_games(games: Sequence[Game], start: State) -> Plies:
    """Turn recorded games into plies, with the move as the policy and the result as the value."""
    lengths = np.array([len(game) for game in games], np.int64)
    plies = Plies.zeros((lengths.sum(),), start.size)
    plies.game[:] = np.repeat(np.arange(len(games)), lengths)
    plies.action[:] = [action for game in games for action in game]
    _fill_from_actions(start, plies)
    return plies.stored()


@kernel
def lead_after(state: State, action: int) -> int:
    """Return by how many steps the mover is nearer the goal than the rival after `action`."""
    following = play(state, action)
    rival_steps, own_steps = path_lengths(following, passages_of(following))
    return rival_steps - own_steps


@kernel
def _fill_from_actions(start: State, plies: Plies) -> None:
    state, rows = start, len(plies.game)
    for row, action in enumerate(plies.action):
        pack(state, plies.state[row])
        plies.policy[row, action], state = 1, play(state, action)
        if row + 1 == rows or plies.game[row + 1] != plies.game[row]:
            plies.terminated[row], plies.truncated[row] = is_lost(state), not is_lost(state)
            for back in range(state.ply * is_lost(state)):
                plies.value[row - back] = 1 - 2 * (back % 2)
            state = start
