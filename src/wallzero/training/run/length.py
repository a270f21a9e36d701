"""How long a command is to train, and how its step sizes fall as the end nears."""

import math
import time
from typing import NamedTuple

SMALLEST_LR_FACTOR = 0.03


class RunLength(NamedTuple):
    """The limits of one training command. With neither limit, the `iterations` setting applies."""

    iterations: int | None = None  # the total to reach
    deadline: float | None = None  # by `time.time()`
    seconds: float = 0  # the whole time that was asked for
    paused_at: float = 0  # Starting up and compiling are not training, so the clock stands still.

    @classmethod
    def from_now(cls, iterations: int | None, minutes: float | None) -> "RunLength":
        if minutes is None:
            return cls(iterations)
        return cls(iterations, time.time() + 60 * minutes, 60 * minutes).paused()

    def paused(self) -> "RunLength":
        return self._replace(paused_at=time.time())

    def resumed(self) -> "RunLength":
        """Put the deadline back by the time since `paused`."""
        if self.deadline is None:
            return self
        return self._replace(deadline=self.deadline + time.time() - self.paused_at)

    def last_iteration(self, usual: int) -> float:
        if self.iterations is not None:
            return self.iterations
        return usual if self.deadline is None else math.inf

    @property
    def seconds_left(self) -> float:
        return math.inf if self.deadline is None else self.deadline - time.time()

    def lr_factor(self, decay_share: float) -> float:
        """Return the step sizes' factor, which falls in the last `decay_share` of the time."""
        decay_seconds = decay_share * self.seconds
        return (
            min(1, max(SMALLEST_LR_FACTOR, self.seconds_left / decay_seconds))
            if decay_seconds
            else 1
        )
