"""Sequential duels."""

import numpy as np
import pytest

from wallzero.arena import sprt
from wallzero.arena.match import Match, Outcome
from wallzero.arena.sprt import anytime_interval
from wallzero.errors import EngineStartError
from wallzero.players.base import ForfeitCause

SMALL = ["--size", 5, "--walls", 3, "--max-moves", 40, "--workers", 1]


@pytest.mark.parametrize("chances", [(0.25, 0.5, 0.25), (0.5, 0, 0.5), (0.02, 0.18, 0.8)])
def test_the_anytime_interval_holds_however_often_it_is_looked_at(chances):
    generator, mean, misses = np.random.default_rng(0), np.dot(chances, [0, 0.5, 1]), 0
    for scores in generator.choice([0, 0.5, 1], (60, 200), p=chances):
        intervals = [anytime_interval(scores[:seen]) for seen in range(10, 201, 19)]
        misses += any(not low < mean < high for low, high in intervals)
        assert intervals[-1][1] - intervals[-1][0] < 0.27
    assert misses <= 3


def test_sprt_stops_early_and_is_the_start_of_the_full_duel(cli, tmp_path):
    command = ["duel", "random", "minimax:2", *SMALL]
    quick = cli.json(*command, "--sprt", "--out", tmp_path / "quick")
    assert (quick["verdict"], quick["games"]) == ("B is stronger", 20)
    assert "at most -126" in cli(*command, "--games", 20, "--out", tmp_path / "full").out
    assert "needs --sprt" in cli.error(*command, "--margin", 20)
    assert (tmp_path / "quick").read_text() == (tmp_path / "full").read_text()


def test_sprt_calls_equals_level_and_ends_without_new_evidence(cli, tmp_path):
    command = ["duel", "minimax:1", "minimax:1", "--sprt", *SMALL]
    level = cli.json(*command)
    assert level["verdict"] == "level, within 50 Elo"
    assert level["games"] < 200
    assert cli.json(*command, "--games", 7)["games"] == 7
    (tmp_path / "one").write_text("c2\n")
    stuck = cli.json(*command, "--openings", tmp_path / "one")
    assert (stuck["verdict"], stuck["games"]) == ("too close to call", 40)


@pytest.mark.parametrize("every", [2, 1000])
def test_sprt_stops_by_the_games_that_its_verdict_rests_on(monkeypatch, every):
    def outcome(number):
        """B forfeits one pair in `every`. Otherwise each player wins one game of the pair."""
        if number // 2 % every == 0:
            return Outcome(number, (number,), 1, "died", ForfeitCause.CRASH)
        return Outcome(number, (number,), number % 2)

    monkeypatch.setattr(sprt, "play_match", lambda match, *_: list(map(outcome, match.games)))
    _, standing = sprt.play_until_clear(Match((), None, [], range(2000), 9), 50, None, None)
    assert standing.verdict().startswith("level, within 50 Elo in the")


def test_sprt_keeps_its_games_when_an_engine_does_not_start_again(monkeypatch, caplog):
    def play(match, *_):
        if match.games[0]:
            raise EngineStartError("cannot run it")
        return [Outcome(number, (number,), number % 2) for number in match.games]

    monkeypatch.setattr(sprt, "play_match", play)
    outcomes, _ = sprt.play_until_clear(Match((), None, [], range(2000), 9), 50, None, None)
    assert len(outcomes) == sprt.SMALLEST_ROUND
    assert "ends early: cannot run it" in caplog.text
