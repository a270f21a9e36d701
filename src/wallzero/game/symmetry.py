"""Symmetric positions, which arise when one player copies the other's moves."""

from wallzero._support.jit import kernel
from wallzero.game.rules import flipped
from wallzero.game.state import SQUARE_STRIDE, State

_FIRST_COLUMN = 0x0101010101010101  # of the wall slots


@kernel
def is_symmetric(state: State, is_rotated: bool) -> bool:
    """Whether both players see the same board; if `is_rotated`, with left and right exchanged."""
    other = _mirrored(flipped(state)) if is_rotated else flipped(state)
    has_same_walls = other.horizontal == state.horizontal and other.vertical == state.vertical
    return has_same_walls and other.pawn == state.pawn and other.walls == state.walls


@kernel
def _mirrored(state: State) -> State:
    """Mirror a position left to right."""
    horizontal, vertical, pawn, rival, walls, rival_walls, size, ply = state
    pawn += size - 1 - 2 * (pawn % SQUARE_STRIDE)
    rival += size - 1 - 2 * (rival % SQUARE_STRIDE)
    horizontal, vertical = _mirrored_slots(horizontal, size), _mirrored_slots(vertical, size)
    return State(horizontal, vertical, pawn, rival, walls, rival_walls, size, ply)


@kernel
def _mirrored_slots(slots: int, size: int) -> int:
    mirrored = 0
    for column in range(size - 1):
        mirrored |= (slots >> column & _FIRST_COLUMN) << (size - 2 - column)
    return mirrored
