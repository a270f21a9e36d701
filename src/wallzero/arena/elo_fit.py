"""One Elo rating for each player of many matches, by the Bradley-Terry model.

A wide normal prior keeps the rating finite after a clean sweep. The likelihood is then far from
symmetric, so the intervals come from the profile likelihood and not from the curvature.
"""

import math
from typing import NamedTuple

import numpy as np

from wallzero._support.arrays import Array
from wallzero.arena.rating import Z_95

ELO_PER_LOGIT = 400 / math.log(10)
PRIOR_SPREAD = 1000  # Elo
_PRECISION = (ELO_PER_LOGIT / PRIOR_SPREAD) ** 2
_HALVINGS = 24


class Rating(NamedTuple):
    """An Elo with its 95% interval."""

    elo: float
    elo_low: float
    elo_high: float


def fit_ratings(points: Array) -> list[Rating]:
    """Fit an Elo rating for each player, relative to the mean of all players.

    `points[i, j]` is what player i scored against player j, a draw counting half.
    """
    players = len(points)
    peak = _maximise(points, np.zeros(players), np.zeros(players))
    ratings = []
    for player, contrast in enumerate(np.eye(players) - 1 / players):
        low, high = (_profile_bound(points, peak, side * contrast)[player] for side in (-1, 1))
        ratings.append(Rating(*(float(ELO_PER_LOGIT * each) for each in (peak[player], low, high))))
    return ratings


def _log_posterior(points: Array, logits: Array) -> float:
    log_losses = np.logaddexp(0, logits[None] - logits[:, None])
    return float(-(points * log_losses).sum() - _PRECISION * logits @ logits / 2)


def _maximise(points: Array, logits: Array, tilt: Array) -> Array:
    """Maximise the log posterior plus `tilt @ logits` by Newton's method, from `logits`."""

    def objective(place: Array) -> float:
        return _log_posterior(points, place) + float(tilt @ place)

    games = points + points.T
    while True:
        chances = (1 + np.tanh((logits[:, None] - logits[None]) / 2)) / 2
        gradient = (points - games * chances).sum(axis=1) - _PRECISION * logits + tilt
        weights = games * chances * chances.T
        step = np.linalg.solve(np.diag(weights.sum(axis=1) + _PRECISION) - weights, gradient)
        while objective(logits + step) < objective(logits):
            step /= 2
        logits = logits + step
        if np.abs(step).max() < 1e-6:
            return logits


def _profile_bound(points: Array, peak: Array, direction: Array) -> Array:
    """The ratings farthest in `direction` that a likelihood-ratio test at 5% would not reject."""
    floor = _log_posterior(points, peak) - Z_95**2 / 2
    inside, weak, strong = peak, 1e-3, 1e5
    for _ in range(_HALVINGS):
        tilt = math.sqrt(weak * strong)
        logits = _maximise(points, inside, tilt * direction)
        if _log_posterior(points, logits) > floor:
            inside, weak = logits, tilt
        else:
            strong = tilt
    return inside
