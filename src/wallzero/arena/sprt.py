"""A duel that stops as soon as its answer is clear: a mixture sequential probability ratio test.

This is the betting confidence sequence of Waudby-Smith and Ramdas (2024). To test a candidate mean
score, we bet a share of a notional wealth against it on every pair of games. If the mean is right,
the wealth ever grows 40-fold with a chance of at most 1 in 40 (Ville's inequality). The means not
rejected from above or below form a 95% interval that is valid whenever the duel stops.
"""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from wallzero._support.arrays import Array
from wallzero.arena.match import Match, Outcome, play_match
from wallzero.arena.rating import MatchResult, pair_scores, result_of_match
from wallzero.errors import EngineStartError
from wallzero.workers.base import Workers
from wallzero.workers.progress import Report

_log = logging.getLogger(__name__)

SMALLEST_ROUND = 20  # games
_REFUTING_WEALTH = 40
_STAKES = np.array([0.03, 0.06, 0.12, 0.2, 0.3, 0.45, 0.65, 0.9])  # the wealth is their average
_HALVINGS = 30


def play_until_clear(
    match: Match, margin: float, workers: Workers, report: Report
) -> tuple[list[Outcome], MatchResult]:
    """Stop once a player is stronger, or the two are within `margin` Elo, or the games run out.

    The result is checked after the same games for any number of workers, so it is reproducible.
    """
    outcomes: list[Outcome] = []
    while True:
        played, evidence = len(outcomes), len(pair_scores(outcomes))
        games = match.games[played : played + max(SMALLEST_ROUND, played // 16 * 2)]
        try:
            outcomes += play_match(match._replace(games=games), workers, report)
        except EngineStartError as error:  # Each round starts the engines again.
            if not outcomes:
                raise
            _log.warning("The duel ends early: %s", error)  # A round that adds no game is the last.
        if not outcomes:
            raise KeyboardInterrupt
        result = result_of_match(outcomes, anytime_interval)
        only_repeats = len(pair_scores(outcomes)) == evidence
        judged = result.judged
        if -margin < judged.elo_low <= 0 <= judged.elo_high < margin:
            return outcomes, replace(result, equal_within=margin)
        is_over = len(outcomes) == len(match.games) or match.deadline.has_passed()
        if judged.stronger is not None or only_repeats or is_over:
            return outcomes, result


def anytime_interval(scores: Sequence[float]) -> tuple[float, float]:
    """Return an anytime-valid 95% interval for the mean of `scores`, each from 0 to 1."""
    return _lowest_unrefuted(np.array(scores)), 1 - _lowest_unrefuted(1 - np.array(scores))


def _lowest_unrefuted(scores: Array) -> float:
    values, counts = np.unique(scores, return_counts=True)
    refuted, unrefuted = 0.0, 1.0
    for _ in range(_HALVINGS):
        mean = (refuted + unrefuted) / 2
        log_wealths = np.log1p(np.outer(_STAKES, values / mean - 1)) @ counts
        if np.logaddexp.reduce(log_wealths) >= np.log(_REFUTING_WEALTH * len(_STAKES)):
            refuted = mean
        else:
            unrefuted = mean
    return refuted
