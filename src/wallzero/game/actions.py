"""The rules for Python code: listing actions, and turning a written move into one."""

from collections.abc import Iterable

import numpy as np

from wallzero.errors import IllegalMoveError
from wallzero.game.bitboard import passages_of, path_lengths, with_wall
from wallzero.game.notation import Move, move_of
from wallzero.game.rules import free_slots, is_lost, list_actions, pawn_actions, play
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

PLAYER_NAMES = ("the first player", "the second player")


def winner_of(state: State) -> int | None:
    return 1 - state.ply % 2 if is_lost(state) else None


def legal_actions(state: State) -> list[int]:
    actions = np.empty(MAX_ACTIONS, np.int64)
    return [int(action) for action in actions[: list_actions(state, actions)]]


def state_after(state: State, actions: Iterable[int]) -> State:
    for action in actions:
        state = play(state, int(action))
    return state


def action_of(state: State, move: Move) -> int:
    """The action that makes `move`, or an IllegalMoveError that says why there is none."""
    if (winner := winner_of(state)) is not None:
        raise IllegalMoveError(f"{move} comes after {PLAYER_NAMES[winner]} has won")
    return _placing_action(state, move) if move.orientation else _stepping_action(state, move)


def _stepping_action(state: State, move: Move) -> int:
    seen = move.seen_by_mover(state)
    allowed = pawn_actions(state, passages_of(state))
    actions = [action for action in range(PAWN_ACTIONS) if allowed >> action & 1]
    for action in actions:
        if destination(state.pawn, action) == SQUARE_STRIDE * seen.row + seen.column:
            return action
    choices = ", ".join(sorted(str(move_of(state, action)) for action in actions))
    raise IllegalMoveError(
        f"{move} is out of reach: {PLAYER_NAMES[state.ply % 2]}'s pawn can go to {choices}"
    )


def _placing_action(state: State, move: Move) -> int:
    mover, rival = PLAYER_NAMES[state.ply % 2], PLAYER_NAMES[1 - state.ply % 2]
    if state.walls == 0:
        raise IllegalMoveError(f"{move} needs a wall, and {mover} has none left")
    seen = move.seen_by_mover(state)
    wall = Wall(move.orientation == "v", seen.row, seen.column)
    if (state.horizontal if wall.is_vertical else state.vertical) & slot_bit(wall):
        raise IllegalMoveError(f"{move} would cross another wall")
    free = free_slots(state)
    if not (free.vertical if wall.is_vertical else free.horizontal) & slot_bit(wall):
        raise IllegalMoveError(f"{move} would overlap another wall")
    own_path, rival_path = path_lengths(state, with_wall(passages_of(state), wall))
    if own_path < 0 or rival_path < 0:
        victim = "both players" if own_path == rival_path else mover if own_path < 0 else rival
        raise IllegalMoveError(f"{move} would cut {victim} off")
    return wall_action(state.size, wall)
