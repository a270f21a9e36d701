"""Standard notation: a pawn move is its destination, a wall its square nearest a1 and `h` or `v`.

The first player starts on rank 1. Kernels see the board from the mover's side, so ranks are
flipped on odd plies.
"""

import re
from functools import lru_cache
from typing import NamedTuple

from wallzero.errors import InvalidMoveError
from wallzero.game.state import PAWN_ACTIONS, SQUARE_STRIDE, State, destination, wall_of

FILES = "abcdefghi"

_MOVE = re.compile(r"([a-z])([0-9]{1,2})([hv]?)")
_ORIENTATION_FIRST = re.compile(r"([hv])([a-z][0-9]{1,2})")  # as barricade.gg writes walls


class Move(NamedTuple):
    """A move as it is written, counted from a1."""

    row: int
    column: int
    orientation: str = ""  # "h", "v", or empty for a pawn move

    def __str__(self) -> str:
        return f"{FILES[self.column]}{self.row + 1}{self.orientation}"

    def flipped(self, size: int) -> "Move":
        """The same move with the ranks counted from the other side."""
        return self._replace(row=_extent(size, self.orientation) - 1 - self.row)

    def seen_by_mover(self, state: State) -> "Move":
        """Convert between the first player's view and the mover's, in either direction."""
        return self.flipped(state.size) if state.ply % 2 else self


@lru_cache(4096)
def parse_move(text: str, size: int, wall_rank_offset: int = 0) -> Move:
    """Read a move in either letter case. Some dialects number walls one rank higher."""
    spelling = text.strip().lower()
    if wall := _ORIENTATION_FIRST.fullmatch(spelling):
        spelling = wall[2] + wall[1]
    parts = _MOVE.fullmatch(spelling)
    if parts is None:
        raise InvalidMoveError(
            f"{text[:20]!r} is not a move: write a square such as e2, or a wall such as e3h"
        )
    file, rank, orientation = parts.groups()
    row = int(rank) - 1 - (wall_rank_offset if orientation else 0)
    move = Move(row, ord(file) - ord("a"), orientation)
    extent = _extent(size, orientation)
    if not (0 <= move.row < extent and move.column < extent):
        raise InvalidMoveError(f"{spelling} is off the {size}x{size} board")
    return move


def move_of(state: State, action: int) -> Move:
    if action < PAWN_ACTIONS:
        move = Move(*divmod(destination(state.pawn, action), SQUARE_STRIDE))
    else:
        wall = wall_of(state.size, action)
        move = Move(wall.row, wall.column, "v" if wall.is_vertical else "h")
    return move.seen_by_mover(state)


def _extent(size: int, orientation: str) -> int:
    return size - 1 if orientation else size
