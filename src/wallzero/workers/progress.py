"""The interface through which long-running work reports its progress."""

import math
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeAlias

REPORT_SECONDS = 0.5


class Advance(NamedTuple):
    """Work done since the last report."""

    finished: int = 0  # games, or whatever else the task counts towards its total
    positions: int = 0

    def plus(self, other: "Advance") -> "Advance":
        return Advance(self.finished + other.finished, self.positions + other.positions)


Metrics: TypeAlias = dict[str, Any]
"""A line of `metrics.jsonl`."""
Report: TypeAlias = Callable[[Advance], None]


def report_nothing(_: Advance) -> None:
    """For callers that show no progress."""


@contextmanager
def throttled(report: Report) -> Iterator[Report]:
    """Add up reports, and pass them on at most every `REPORT_SECONDS` and when the work is done.

    A worker's every message wakes the training process, and takes the GIL from its learner.
    """
    unsent, last_sent = Advance(), -math.inf

    def add(advance: Advance) -> None:
        nonlocal unsent, last_sent
        unsent = unsent.plus(advance)
        if time.monotonic() - last_sent > REPORT_SECONDS:
            report(unsent)
            unsent, last_sent = Advance(), time.monotonic()

    yield add
    if any(unsent):
        report(unsent)


class Observer:
    """Receives notes, warnings and progress. This base class shows only the warnings."""

    can_stop = False
    """Whether it may end a run by setting `has_stopped`. If so, it hears of iterations at once."""
    has_stopped = False

    def note(self, text: str) -> None:
        """Tell the user something."""

    def warn(self, text: str) -> None:
        """Report that something was lost, damaged or left out. Python callers get a warning."""
        warnings.warn(text, stacklevel=2)

    @contextmanager
    def stage(self, name: str, total: int | None) -> Iterator[Report]:
        """Show a stage of `total` units of work, and yield the function that reports progress."""
        yield report_nothing

    def pulse(self, _: Advance) -> None:
        """Hear that work which is not shown, on any thread, is still making progress."""

    def iteration(self, metrics: Metrics, seconds_left: float) -> None:
        """An iteration has been saved. `seconds_left` is an estimate for the whole command."""
