import numpy as np
import pytest
from hypothesis import given, settings, strategies
from scipy import optimize, special

from helpers import seeds
from wallzero.arena.elo_fit import ELO_PER_LOGIT, PRIOR_SPREAD, fit_ratings


@given(seeds, strategies.integers(2, 5))
@settings(max_examples=8)
def test_the_fit_and_its_intervals_match_a_general_optimiser(seed, players):
    points = np.random.default_rng(seed).choice([0, 0, 3.5, 20], (players, players))
    points = points + np.triu(np.ones_like(points), 1)
    np.fill_diagonal(points, 0)

    def cost(logits):
        chances = special.log_expit(logits[:, None] - logits[None])
        return ((logits * ELO_PER_LOGIT / PRIOR_SPREAD) ** 2).sum() / 2 - (points * chances).sum()

    peak, ratings = optimize.minimize(cost, np.zeros(players), tol=1e-9), fit_ratings(points)
    assert [each.elo for each in ratings] == pytest.approx(ELO_PER_LOGIT * peak.x, abs=0.5)
    for edge in ratings[0][1:]:
        held = {"type": "eq", "fun": lambda x, edge=edge: x[0] - x.mean() - edge / ELO_PER_LOGIT}
        profile = optimize.minimize(cost, peak.x, constraints=held, tol=1e-9)
        assert 2 * (profile.fun - peak.fun) == pytest.approx(3.84, abs=0.02)


def test_clean_sweeps_give_finite_ratings_that_are_told_apart():
    winner, loser = fit_ratings(np.array([[0, 20.0], [0, 0]]))
    assert loser.elo_high < 0 < winner.elo_low < winner.elo < winner.elo_high < 2000
    ladder = [each.elo for each in fit_ratings(np.triu(np.full((8, 8), 1e4), 1))]
    assert ladder == sorted(ladder, reverse=True)
