"""The rules as Python code calls them: listing actions, and converting moves to actions."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TypeAlias

import numpy as np

from wallzero._support.arrays import Array, Integers
from wallzero._support.jit import kernel
from wallzero._support.rng import Purpose, derive
from wallzero.errors import IllegalMoveError
from wallzero.game.bitboard import passages_of, path_lengths, with_wall
from wallzero.game.notation import Move, move_of
from wallzero.game.rules import is_lost, list_actions, pawn_actions, play
from wallzero.game.state import (
    MAX_ACTIONS,
    PAWN_ACTIONS,
    SQUARE_STRIDE,
    State,
    Wall,
    destination,
    slot_bit,
    wall_action,
)
from wallzero.game.walls import free_slots

PLAYER_NAMES = ("the first player", "the second player")

_TOO_LATE, _TOO_FAR, _WALLED_OFF, _NO_WALL, _CROSSES, _OVERLAPS = range(-9, -3)
_CUTS_MOVER, _CUTS_RIVAL, _CUTS_BOTH = range(-3, 0)
_REASONS = {
    _TOO_LATE: "comes after {rival} has won",
    _TOO_FAR: "is out of reach: {mover}'s pawn can go to {steps}",
    _WALLED_OFF: "is out of reach: a wall is in the way, and {mover}'s pawn can go to {steps}",
    _NO_WALL: "needs a wall, and {mover} has none left",
    _CROSSES: "would cross another wall",
    _OVERLAPS: "would overlap another wall",
    _CUTS_MOVER: "would cut {mover} off",
    _CUTS_RIVAL: "would cut {rival} off",
    _CUTS_BOTH: "would cut both players off",
}


def winner_of(state: State) -> int | None:
    return 1 - state.ply % 2 if is_lost(state) else None


def legal_actions(state: State) -> list[int]:
    actions = np.empty(MAX_ACTIONS, np.int64)
    return [int(action) for action in actions[: list_actions(state, actions)]]


def state_after(state: State, actions: Sequence[int]) -> State:
    return _play_all(state, np.array(actions, np.int64))


def action_of(state: State, move: Move) -> int:
    return make_move(state, move)[0]


def make_move(state: State, move: Move) -> tuple[int, State]:
    """Return the move's action and the next state, or raise IllegalMoveError with the reason."""
    row, column, orientation = move
    action, following = _attempt(state, row, column, bool(orientation), orientation == "v")
    if action >= 0:
        return action, following
    open_board = state._replace(horizontal=0, vertical=0)
    if action == _TOO_FAR and _attempt(open_board, row, column, False, False)[0] >= 0:
        action = _WALLED_OFF
    steps = [str(move_of(state, each)) for each in legal_actions(state) if each < PAWN_ACTIONS]
    mover, rival = PLAYER_NAMES[state.ply % 2], PLAYER_NAMES[1 - state.ply % 2]
    reason = _REASONS[action].format(mover=mover, rival=rival, steps=", ".join(sorted(steps)))
    raise IllegalMoveError(f"{move} {reason}")


@kernel
def _play_all(state: State, actions: Integers) -> State:
    for action in actions:
        state = play(state, action)
    return state


@kernel
def _attempt(
    state: State, row: int, column: int, is_wall: bool, is_vertical: bool
) -> tuple[int, State]:
    """Check and play a move. Returns its action and the next state, or a key of `_REASONS` and the
    same state. It is one kernel because calls into kernels dominate the time to read games."""
    if is_lost(state):
        return _TOO_LATE, state
    seen = state.size - 1 - is_wall - row if state.ply % 2 else row
    if is_wall:
        action = _placing_action(state, Wall(is_vertical, seen, column))
    else:
        action = _stepping_action(state, SQUARE_STRIDE * seen + column)
    return action, play(state, action) if action >= 0 else state


@kernel
def _stepping_action(state: State, square: int) -> int:
    allowed = pawn_actions(state, passages_of(state))
    for action in range(PAWN_ACTIONS):
        if allowed >> action & 1 and destination(state.pawn, action) == square:
            return action
    return _TOO_FAR


@kernel
def _placing_action(state: State, wall: Wall) -> int:
    if state.walls == 0:
        return _NO_WALL
    if (state.horizontal if wall.is_vertical else state.vertical) & slot_bit(wall):
        return _CROSSES
    free = free_slots(state)
    if not (free.vertical if wall.is_vertical else free.horizontal) & slot_bit(wall):
        return _OVERLAPS
    own_path, rival_path = path_lengths(state, with_wall(passages_of(state), wall))
    if own_path < 0:
        return _CUTS_BOTH if rival_path < 0 else _CUTS_MOVER
    return _CUTS_RIVAL if rival_path < 0 else wall_action(state.size, wall)


Game: TypeAlias = tuple[int, ...]
"""The actions of a game, from the starting position."""


def name_moves(game: Iterable[int], start: State) -> list[str]:
    state, names = start, []
    for action in game:
        names.append(str(move_of(state, action)))
        state = play(state, action)
    return names


@kernel
def random_action(state: State, key: int, scratch: Integers) -> int:
    return int(scratch[derive(key, Purpose.MOVE.value) % list_actions(state, scratch)])


def games_as_arrays(games: Sequence[Game]) -> dict[str, Array]:
    """Pack games for storage: all their `actions` in one array, and the index where each `ends`."""
    actions = np.array([action for game in games for action in game], np.uint8)
    return {"actions": actions, "ends": np.cumsum([len(game) for game in games], dtype=np.int64)}


def games_of_arrays(arrays: Mapping[str, Array]) -> list[Game]:
    return [tuple(each.tolist()) for each in np.split(arrays["actions"], arrays["ends"])[:-1]]
