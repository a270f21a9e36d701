"""The interface between a search and the network that evaluates its positions."""

from collections.abc import Callable, Iterable
from typing import NamedTuple, Protocol, TypeAlias

import numpy as np

from wallzero._support.arrays import Floats, Integers


class Evaluations(NamedTuple):
    logits: Floats  # [rows, actions], not masked
    values: Floats  # [rows], for the mover, from -1 to 1

    @classmethod
    def joined(cls, parts: Iterable["Evaluations"]) -> "Evaluations":
        return cls._make(np.concatenate(column) for column in zip(*parts, strict=True))

    def largest_gap(self, other: "Evaluations") -> float:
        """The largest absolute difference in any logit or value; NaN if either side has a NaN."""
        gaps = [np.abs(ours - theirs).max() for ours, theirs in zip(self, other, strict=True)]
        return float(np.max(gaps))


Evaluate: TypeAlias = Callable[[Integers], Evaluations]
"""Evaluates packed `states[rows, 3]` on the host."""


class Evaluator(Protocol):
    """Evaluates batches of states. Its arrays are in the memory of the device that searches."""

    evaluated: int
    """How many positions have reached the network."""

    def __call__(self, states: Integers) -> Evaluations:
        """Evaluate packed `states[rows, 3]`. The answer for a blank row is arbitrary."""
