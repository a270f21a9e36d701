"""How long a search may go on."""

import math
from typing import NamedTuple

MAX_NODES = 10**12  # for an outside engine; a network's own limit is lower
MAX_MILLISECONDS = 86_400_000
_LAG_SECONDS = 0.03  # kept back from a clock for the pipe and the referee


class Limit(NamedTuple):
    """The limits on one search, whether by a network or by an outside engine."""

    simulations: int | None = None
    seconds: float = math.inf
    depth: int | None = None  # the length of the best line, in plies
    saves_time: bool = False  # stop once the move cannot change, since time is carried over

    @classmethod
    def of(cls, simulations: int | None, milliseconds: int | None) -> "Limit":
        return cls(simulations, math.inf if milliseconds is None else milliseconds / 1000)

    @classmethod
    def on_the_clock(cls, left: float, increment: float, moves_to_go: float) -> "Limit":
        available = max(0, left - _LAG_SECONDS)
        return cls(seconds=min(available / moves_to_go + increment, available / 2), saves_time=True)

    @classmethod
    def of_a_period(cls, left: float, moves: int) -> "Limit":
        """Share `left` seconds evenly among `moves`, for a clock whose unused time is then lost."""
        return cls(seconds=max(0, left - _LAG_SECONDS) / moves)

    @property
    def milliseconds(self) -> int | None:
        return round(1000 * self.seconds) if math.isfinite(self.seconds) else None


NO_LIMIT = Limit()
