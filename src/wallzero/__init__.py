"""An AlphaZero trainer and engine for Quoridor.

The names in `__all__` are the public API. Everything in the subpackages is internal.
"""

from typing import TYPE_CHECKING

from wallzero.errors import IllegalMoveError, InvalidMoveError, WallzeroError

if TYPE_CHECKING:
    from wallzero.game.position import Position

__all__ = ["IllegalMoveError", "InvalidMoveError", "Position", "WallzeroError"]


def __getattr__(name: str) -> object:
    # Importing numba takes half a second, which `wallzero --help` should not pay.
    if name == "Position":
        from wallzero.game.position import Position

        return Position
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
