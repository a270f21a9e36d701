"""Drawing a position as text."""

from itertools import product

from wallzero.game.notation import FILES
from wallzero.game.rules import flipped, is_lost
from wallzero.game.state import SQUARE_STRIDE, State, Wall, slot_bit

PLAYER_NAMES = ("the first player", "the second player")


def draw_board(state: State) -> str:
    """The board with rank 1 at the bottom, the pawns as 1 and 2, and a line of status."""
    board, size = flipped(state) if state.ply % 2 else state, state.size
    # A square is drawn at line 2 * row and column 4 * column; walls go in the gaps.
    canvas = [[" "] * (4 * size - 1) for _ in range(2 * size - 1)]
    pawns = {board.pawn: "1", board.rival: "2"}
    for row, column in product(range(size), repeat=2):
        canvas[2 * row][4 * column + 1] = pawns.get(SQUARE_STRIDE * row + column, ".")
    for row, column in product(range(size - 1), repeat=2):
        slot = slot_bit(Wall(False, row, column))
        if board.horizontal & slot:
            canvas[2 * row + 1][4 * column : 4 * column + 7] = "=" * 7
        if board.vertical & slot:
            for line in canvas[2 * row : 2 * row + 3]:
                line[4 * column + 3] = "|"

    lines = [
        f"{' ' if index % 2 else index // 2 + 1} {''.join(line)}".rstrip()
        for index, line in enumerate(canvas)
    ]
    turn = state.ply % 2
    status = f"{PLAYER_NAMES[1 - turn]} won" if is_lost(state) else f"{PLAYER_NAMES[turn]} to move"
    footer = f"Walls left: {board.walls} and {board.rival_walls}; {status}."
    return "\n".join([*reversed(lines), "   " + "   ".join(FILES[:size]), footer])
