"""A position as the kernels see it, and the numbering of its actions.

The board is always seen by the side to move, who heads for the top row; after each move it is
flipped top to bottom. A square is `9 * row + column` and a wall slot is `8 * row + column` of the
lowest of its four squares, on every board size.

Actions 0 to 11 are the pawn offsets below. The horizontal slots follow row by row, then the
vertical ones. Classic networks number their outputs the same way.
"""

from collections.abc import Iterable
from numbers import Integral
from typing import NamedTuple

import numpy as np

from wallzero._support.arrays import Integers
from wallzero._support.jit import kernel
from wallzero._support.rng import derive
from wallzero.errors import InvalidBoardError

SIZES = (3, 5, 7, 9)
MAX_WALLS = 10
SQUARE_STRIDE = 9
SLOT_STRIDE = 8

# Four steps (up, down, right, left), the four straight jumps, then the four diagonal ones.
PAWN_ROWS = (1, -1, 0, 0, 2, -2, 0, 0, 1, 1, -1, -1)
PAWN_COLUMNS = (0, 0, 1, -1, 0, 0, 2, -2, 1, -1, 1, -1)
UP, DOWN, RIGHT, LEFT = range(4)
FIRST_JUMP, FIRST_DIAGONAL, PAWN_ACTIONS = 4, 8, 12
MAX_ACTIONS = PAWN_ACTIONS + 2 * SLOT_STRIDE**2

PACKED_WORDS = 3
_PLY_SHIFT = 40


class State(NamedTuple):
    """A position in the mover's view. Fields are all int64: numba turns mixed signs into floats."""

    horizontal: int  # a bit for each slot that holds a horizontal wall
    vertical: int
    pawn: int  # the mover's square
    rival: int
    walls: int  # left in the mover's hand
    rival_walls: int
    size: int
    ply: int


class Wall(NamedTuple):
    is_vertical: bool
    row: int
    column: int


def starting_state(size: int, walls: int) -> State:
    if not isinstance(size, Integral) or size not in SIZES:
        raise InvalidBoardError(f"the board size must be 3, 5, 7 or 9, not {size!r}")
    if not isinstance(walls, Integral) or not 0 <= walls <= MAX_WALLS:
        raise InvalidBoardError(f"the number of walls must be 0 to {MAX_WALLS}, not {walls!r}")
    size, walls = int(size), int(walls)  # A NumPy integer would give the kernels another type.
    middle = size // 2
    return State(0, 0, middle, SQUARE_STRIDE * (size - 1) + middle, walls, walls, size, 0)


@kernel
def action_count(size: int) -> int:
    return PAWN_ACTIONS + 2 * (size - 1) * (size - 1)


@kernel
def wall_action(size: int, wall: Wall) -> int:
    return PAWN_ACTIONS + (wall.is_vertical * (size - 1) + wall.row) * (size - 1) + wall.column


@kernel
def wall_of(size: int, action: int) -> Wall:
    line, column = divmod(action - PAWN_ACTIONS, size - 1)
    is_vertical = line >= size - 1
    return Wall(is_vertical, line - is_vertical * (size - 1), column)


@kernel
def slot_bit(wall: Wall) -> int:
    return 1 << (SLOT_STRIDE * wall.row + wall.column)


@kernel
def destination(square: int, action: int) -> int:
    return square + SQUARE_STRIDE * PAWN_ROWS[action] + PAWN_COLUMNS[action]


@kernel
def pack(state: State, words: Integers) -> None:
    """Pack a state into int64 `words[3]`, the form in which arrays hold states."""
    words[0] = state.horizontal
    words[1] = state.vertical
    words[2] = (
        state.pawn
        | state.rival << 8
        | state.walls << 16
        | state.rival_walls << 24
        | state.size << 32
        | state.ply << _PLY_SHIFT
    )


@kernel
def unpack(words: Integers) -> State:
    rest = words[2]
    return State(
        horizontal=words[0],
        vertical=words[1],
        pawn=rest & 255,
        rival=rest >> 8 & 255,
        walls=rest >> 16 & 255,
        rival_walls=rest >> 24 & 255,
        size=rest >> 32 & 255,
        ply=rest >> _PLY_SHIFT,
    )


@kernel
def identity(words: Integers) -> tuple[int, int, int]:
    """The packed words without the ply. States with equal identities have equal planes."""
    return words[0], words[1], words[2] & ((1 << _PLY_SHIFT) - 1)


@kernel
def hash_of(horizontal: int, vertical: int, rest: int) -> int:
    """Hash the three words of a packed state, for a table's index."""
    return derive(derive(derive(0, horizontal) ^ horizontal, vertical), rest)


@kernel
def with_ply(state: State, ply: int) -> State:
    horizontal, vertical, pawn, rival, walls, rival_walls, size, _ = state
    return State(horizontal, vertical, pawn, rival, walls, rival_walls, size, ply)


@kernel
def make_blank(words: Integers) -> None:
    """Mark a row of a batch as holding no state."""
    words[2] = 0


@kernel
def is_blank(words: Integers) -> bool:
    return bool(words[2] == 0)


def pack_all(states: Iterable[State]) -> Integers:
    """The states as an array `[states, 3]`."""
    listed = list(states)
    packed = np.empty((len(listed), PACKED_WORDS), np.int64)
    for state, words in zip(listed, packed, strict=True):
        pack(state, words)
    return packed


def plies_of(states: Integers) -> Integers:
    """The ply of each of the packed `states[..., 3]`."""
    return states[..., 2] >> _PLY_SHIFT
