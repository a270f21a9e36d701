import math
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given, strategies

from helpers import boards, seeds
from wallzero.arena.match import Match, Outcome, play_match
from wallzero.arena.openings import random_openings
from wallzero.arena.rating import result_of_match
from wallzero.game.actions import legal_actions, state_after
from wallzero.game.rules import is_lost, play
from wallzero.game.state import starting_state
from wallzero.players.base import Forfeit
from wallzero.players.builtin import MinimaxPlayer, ScriptedPlayer
from wallzero.players.minimax import minimax_action
from wallzero.training.gate import passes
from wallzero.workers.local import InlineWorker

START = starting_state(5, 3)


@given(boards, seeds, strategies.integers(1, 60), strategies.sampled_from([1, 3, 200]))
def test_openings_are_legal_unfinished_and_distinct_where_they_can_be(board, seed, count, cap):
    start = starting_state(*board)
    openings = random_openings(start, count, seed, cap)
    assert len(openings) == count
    for opening in openings:
        state = start
        for action in opening:
            assert action in legal_actions(state)
            state = play(state, action)
        assert not is_lost(state)
        assert state.ply < cap
    if min(board) >= 5 and cap == 200:
        assert len(set(openings)) == count


@given(
    strategies.integers(1, 15),
    strategies.integers(1, 6),
    strategies.sampled_from([3, 12, 60]),
    seeds,
)
def test_every_game_of_a_match_is_counted_once(games, slots, cap, seed):
    openings = random_openings(START, (games + 1) // 2, seed, cap)
    match = Match((MinimaxPlayer(1), ScriptedPlayer()), START, openings, range(games), cap, seed)
    reports = []
    outcomes = play_match(
        match._replace(players=(MinimaxPlayer(1, slots), ScriptedPlayer())),
        InlineWorker(),
        reports.append,
    )
    assert outcomes == play_match(match, InlineWorker())
    assert [outcome.number for outcome in outcomes] == list(range(games))
    assert sum(report.finished for report in reports) == games
    for number, moves, score, *_ in outcomes:
        opening = openings[number // 2]
        assert moves[: len(opening)] == opening
        for ply in range(len(opening) + (len(opening) + number) % 2, len(moves), 2):
            assert moves[ply] == minimax_action(state_after(START, moves[:ply]), 1)
        if is_lost(state_after(START, moves)):
            assert score == ((len(moves) - 1) % 2 == number % 2)
        else:
            assert (score, len(moves)) == (0.5, cap)
    standing = result_of_match(outcomes)
    counts = sum(standing.total), sum(standing.as_first), sum(standing.as_second)
    assert counts == (games, (games + 1) // 2, games // 2)


@dataclass
class Quitter:
    name: str = "quitter"
    concurrent_games: int = 1

    @contextmanager
    def open(self, table):
        yield lambda turns: [Forfeit("gave up")] * len(turns)


def test_a_forfeit_loses_with_either_colour():
    outcomes = play_match(
        Match((Quitter(), ScriptedPlayer()), START, [()], range(2), 50), InlineWorker()
    )
    assert [(each.score, each.forfeit) for each in outcomes] == [(0, "quitter gave up")] * 2


def outcomes_of(scores):
    return [Outcome(number, (number,), score) for number, score in enumerate(scores)]


def test_elo_follows_the_logistic_curve():
    assert result_of_match(outcomes_of([1, 1, 1, 0] * 25)).elo == pytest.approx(190.85, abs=0.01)


@given(strategies.lists(strategies.sampled_from([0, 0.5, 1]), min_size=1, max_size=60))
def test_an_interval_is_finite_symmetric_and_holds_its_estimate(scores):
    ours, theirs = (
        result_of_match(outcomes_of(each)) for each in (scores, [1 - s for s in scores])
    )
    assert -math.inf < ours.elo_low <= ours.elo <= ours.elo_high < math.inf
    assert ours.elo_low < ours.elo_high
    assert (ours.elo, ours.elo_low) == pytest.approx((-theirs.elo, -theirs.elo_high), abs=1e-6)


@pytest.mark.parametrize(("chance", "correlation"), [(0.5, 0), (0.5, 1), (0.8, 0.5), (0.95, 0)])
def test_intervals_cover_the_truth_about_95_times_in_100(chance, correlation):
    generator, truth, covered = np.random.default_rng(0), 400 * math.log10(chance / (1 - chance)), 0
    for _ in range(600):
        pairs = generator.random((50, 2)) < chance
        pairs[:, 1] = np.where(generator.random(50) < correlation, pairs[:, 0], pairs[:, 1])
        standing = result_of_match(outcomes_of(pairs.ravel().astype(int).tolist()))
        covered += standing.elo_low <= truth <= standing.elo_high
    assert 0.92 <= covered / 600 < 1


def test_repeating_two_games_proves_nothing():
    standing = result_of_match([Outcome(number, (number % 2,), 1) for number in range(200)])
    assert standing.distinct_games == 2
    assert standing.elo_low < 0


@pytest.mark.parametrize(
    ("scores", "expected"),
    [
        ([1] * 11 + [0] * 9, True),
        ([1, 0] * 10, False),
        ([1] + [0.5] * 19, True),
        ([0.5] * 4, False),
    ],
)
def test_the_gate_counts_decided_games(scores, expected):
    assert passes(result_of_match(outcomes_of(scores)).total, 0.55) == expected
