"""`Position`: the friendly, immutable face of the rules."""

from collections.abc import Iterable

import numpy as np

from wallzero.errors import IllegalMoveError
from wallzero.game.bitboard import passages_of, path_lengths, with_wall
from wallzero.game.diagram import PLAYER_NAMES, draw_board, draw_svg
from wallzero.game.notation import Move, move_of, parse_move
from wallzero.game.rules import free_slots, is_lost, list_actions, pawn_actions, play
from wallzero.game.state import (
    MAX_ACTIONS,
    PAWN_ACTIONS,
    SQUARE_STRIDE,
    State,
    Wall,
    destination,
    slot_bit,
    starting_state,
    wall_action,
)


class Position:
    """A Quoridor position on an odd board of 3x3 to 9x9, with 0 to 10 walls a player.

    >>> position = Position(size=5, walls=0).play("c2")
    >>> position.legal_moves()
    ['b5', 'c4', 'd5']

    Two positions are equal when their boards, walls in hand and players to move are.
    """

    __slots__ = ("_moves", "_state", "_walls")

    def __init__(self, size: int = 9, walls: int = 10) -> None:
        self._state = starting_state(size, walls)
        self._walls = walls
        self._moves: tuple[str, ...] = ()

    @property
    def size(self) -> int:
        return self._state.size

    @property
    def moves(self) -> tuple[str, ...]:
        """The moves that led here from the start."""
        return self._moves

    @property
    def turn(self) -> int:
        """The player to move: 0 for the first, 1 for the second."""
        return self._state.ply % 2

    @property
    def walls_left(self) -> tuple[int, int]:
        """The walls in the first player's hand, and in the second's."""
        mover, rival = self._state.walls, self._state.rival_walls
        return (rival, mover) if self.turn else (mover, rival)

    @property
    def winner(self) -> int | None:
        """0 or 1 once a pawn has reached its goal, else None."""
        return 1 - self.turn if is_lost(self._state) else None

    def legal_moves(self) -> list[str]:
        """The legal moves in standard notation, sorted. Empty once the game is over."""
        return sorted(str(move_of(self._state, action)) for action in legal_actions(self._state))

    def play(self, move: str) -> "Position":
        """The position after `move`.

        Raises InvalidMoveError if the text is no move on this board, and IllegalMoveError, with
        the reason, if the rules forbid it here.
        """
        parsed = parse_move(move, self.size)
        following = object.__new__(Position)
        following._state = play(self._state, action_of(self._state, parsed))
        following._walls = self._walls
        following._moves = (*self._moves, str(parsed))
        return following

    def _identity(self) -> State:
        return self._state._replace(ply=self.turn)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Position) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(self._identity())

    def __repr__(self) -> str:
        plays = "".join(f".play({move!r})" for move in self._moves)
        return f"Position(size={self.size}, walls={self._walls}){plays}"

    def __str__(self) -> str:
        return draw_board(self._state)

    def svg(self) -> str:
        """The board as an SVG picture, which is also how a notebook shows a position."""
        return draw_svg(self._state)

    _repr_svg_ = svg


def states_of(position: Position) -> tuple[State, State]:
    """The state at the start of the position's game, and its own."""
    return starting_state(position.size, position._walls), position._state


def legal_actions(state: State) -> list[int]:
    actions = np.empty(MAX_ACTIONS, np.int64)
    return [int(action) for action in actions[: list_actions(state, actions)]]


def state_after(state: State, actions: Iterable[int]) -> State:
    for action in actions:
        state = play(state, int(action))
    return state


def action_of(state: State, move: Move) -> int:
    """The action that makes `move`, or an IllegalMoveError that says why there is none."""
    if is_lost(state):
        raise IllegalMoveError(f"{move} comes after {PLAYER_NAMES[1 - state.ply % 2]} has won")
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
