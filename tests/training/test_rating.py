"""A run's own rating, and the end of a teacher's phase."""

import math
import re

import pytest
from hypothesis import given, strategies

from helpers import assert_same_run, read_jsonl, same_arrays, set_flags
from wallzero._support.deadline import NEVER
from wallzero.arena.elo_fit import Rating
from wallzero.net.formats.loading import load_checkpoint
from wallzero.players.levels import BY_NAME
from wallzero.players.loading import find_checkpoint, load_network_player
from wallzero.training import rating
from wallzero.training.run import introduction
from wallzero.training.settings import Settings
from wallzero.training.stages import Stages
from wallzero.training.state import Totals
from wallzero.workers.local import InlineWorker
from wallzero.workers.progress import Observer


@given(strategies.sampled_from([8, 32, 120]), strategies.integers(-500, 2500))
def test_ratings_come_regularly_and_take_a_small_share_of_the_simulations(sims, elo):
    settings, totals, spent, ratings = Settings(sims=sims), Totals(elo=elo), 0, 0
    theirs = BY_NAME[rating.nearest_level(elo)].simulations
    for positions in range(0, 10**7, 5000):
        if games := rating.games_due(settings, totals := totals._replace(positions=positions)):
            totals, ratings = totals._replace(rated_at=positions), ratings + 1
            spent += games * 35 * (rating.SIMULATIONS + theirs)
        assert spent <= 0.05 * positions * sims
    assert 5 <= ratings <= math.log(10**7 / 20_000, 1.25) + 2


def test_a_run_rates_itself_and_learns_the_same(train, tmp_path, monkeypatch):
    monkeypatch.setattr(rating, "_BUDGET", 4)
    monkeypatch.setattr(rating, "MOST_GAMES", 24)
    told = train(tmp_path / "rated", 4, rating_positions=200).err
    train(tmp_path / "parts", 1, rating_positions=200)
    train(tmp_path / "parts", 4, rating_positions=200)
    train(tmp_path / "plain", 4)
    assert_same_run(tmp_path / "rated", tmp_path / "parts")
    assert same_arrays(*(load_checkpoint(tmp_path / run).arrays() for run in ("rated", "plain")))
    rated = [row for row in read_jsonl(tmp_path / "rated/metrics.jsonl") if "elo" in row]
    assert 0 < len(rated) < 4
    for row in rated:
        assert row["elo_low"] <= row["elo"] < min(row["elo_high"], rating.ANCHORS["casual"])
        assert f"Elo {row['elo']} ({row['elo_low']} to {row['elo_high']}), about " in told


def test_resuming_says_how_the_checkpoint_rates_and_names_a_quicker_way(cli, fast_pt, tmp_path):
    flags = "--games", 1, "--sims", 2, "--workers", 1, "--set", "steps=1", "--set", "gate_games=0"
    last = load_checkpoint(fast_pt).iteration + 1
    told = cli("train", "--run", tmp_path, "--resume", fast_pt, "--iterations", last, *flags).err
    assert re.search(r"The checkpoint rates Elo -?\d+ .*, about \w+", told)
    assert "a new run: wallzero train --run runs/new --preset quick\n" in told
    assert "rates" not in cli("train", "--run", tmp_path, "--iterations", last + 1, *flags).err


def test_a_run_resumed_from_a_long_one_is_soon_rated():
    began = 6_000_000
    totals = Totals(began + 100_000, began_at=began, rated_at=began, elo=1500)
    assert rating.games_due(Settings(sims=96), totals) >= rating.FEWEST_GAMES
    assert rating.games_due(Settings(sims=96), totals._replace(began_at=0)) == 0


@pytest.mark.parametrize(("checkpoint", "is_told"), [("default:2", True), ("default:3", False)])
def test_a_checkpoint_of_the_old_cpu_preset_is_told_the_quicker_way(
    cli, tmp_path, monkeypatch, checkpoint, is_told
):
    monkeypatch.setattr(introduction, "rate", lambda *_: Rating(900, 800, 1000))
    last = find_checkpoint(checkpoint).iteration + 1
    flags = "--workers", 1, *set_flags(games=1, sims=2, steps=1, batch_size=2, max_moves=4)
    told = cli("train", "--run", tmp_path, "--resume", checkpoint, "--iterations", last, *flags).err
    assert ("a new run: wallzero train --run runs/new\n" in told) == is_told


@pytest.mark.parametrize(("teacher", "taught"), [("random", 1), ("minimax:2", 3)])
def test_a_teachers_phase_ends_when_the_run_has_caught_up(train, tmp_path, teacher, taught):
    for iterations in (1, 4):
        train(tmp_path, iterations, "--teacher", teacher, teacher_iterations=3, teacher_games=12)
    rows = read_jsonl(tmp_path / "metrics.jsonl")
    assert ["taught" in row for row in rows] == [True] * taught + [False] * (4 - taught)
    assert [sum(row["teacher_gate"].values()) for row in rows[:taught]] == [12] * taught


def test_a_growing_replay_holds_all_of_a_teachers_newest_games(train, tmp_path):
    small = {"replay_start": 2, "race_share": 1, "teacher_iterations": 1, "teacher_games": 0}
    train(tmp_path, 2, "--teacher", "random", **small)
    taught, own = read_jsonl(tmp_path / "metrics.jsonl")
    assert taught["replay"] == taught["positions"]
    assert own["replay"] < own["positions"]


def test_a_rating_does_not_rest_on_a_lopsided_match():
    network, stages = load_network_player("default:2").engine.network, Stages(Observer(), NEVER)
    found = rating.rate(network, Settings(), 0, 12, InlineWorker(), stages)
    assert found.elo > rating.ANCHORS["regular"]  # Sweeping the beginner shows only 545.
