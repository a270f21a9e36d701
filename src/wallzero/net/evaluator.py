"""The interface between a search and the network that evaluates its positions."""

from collections.abc import Callable, Iterable
from typing import NamedTuple, Protocol, TypeAlias

import numpy as np

from wallzero._support.arrays import Floats, Integers
from wallzero.errors import WallzeroError

_USUAL_LOGIT = 10


class Evaluations(NamedTuple):
    logits: Floats  # [rows, actions], not masked
    values: Floats  # [rows], for the mover, from -1 to 1

    @classmethod
    def joined(cls, parts: Iterable["Evaluations"]) -> "Evaluations":
        return cls._make(np.concatenate(column) for column in zip(*parts, strict=True))

    def largest_gap(self, exact: "Evaluations") -> float:
        """The largest difference in any logit or value; NaN if either side has a NaN.

        Rounding errors grow with the numbers, and a long run's logits can pass 50. So a position's
        logits are first scaled down until none of the exact ones exceeds `_USUAL_LOGIT` in size.
        """
        scale = np.maximum(1, np.abs(exact.logits).max(axis=1, keepdims=True) / _USUAL_LOGIT)
        gaps = (self.logits - exact.logits) / scale, self.values - exact.values
        return float(np.max([np.abs(each).max() for each in gaps]))


Evaluate: TypeAlias = Callable[[Integers], Evaluations]
"""Evaluates packed `states[rows, 3]` on the host."""


class Evaluator(Protocol):
    """Evaluates batches of states. Its arrays are in the memory of the device that searches."""

    evaluated: int
    """How many positions have reached the network."""

    def __call__(self, states: Integers) -> Evaluations:
        """Evaluate packed `states[rows, 3]`. The answer for a blank row is arbitrary."""


def raise_if_diverged(is_output_finite: bool) -> None:
    if not is_output_finite:
        raise WallzeroError("the network's output is not finite: its weights have diverged")
