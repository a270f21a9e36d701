"""Continuous self-play, delayed gates and students."""

import shutil
import tomllib
from collections import Counter

import numpy as np
import pytest

from helpers import TINY, assert_same_run, read_jsonl, set_flags, state_from
from wallzero._support.runtime import HOST
from wallzero.game.state import pack_all, plies_of
from wallzero.net.formats.loading import load_checkpoint
from wallzero.search import cpu
from wallzero.search.engine import Engine
from wallzero.self_play.games import SelfPlay, play_continuously, self_play, slots_after
from wallzero.self_play.plies import Plies
from wallzero.self_play.rounds import GAME_STRIDE
from wallzero.training.run.folder import RunFolder
from wallzero.training.run.recovery import open_run
from wallzero.training.settings import Settings
from wallzero.training.targets import ready_samples, samples_of
from wallzero.workers.local import InlineWorker

CONTINUOUS = {"continuous": True, "rounds": 7, "horizon": 5}
SETTINGS = Settings.checked(TINY | CONTINUOUS | {"step_value": 0.2, "race_share": 0.5})
ROUNDS = 98


@pytest.fixture(scope="module")
def engine(tiny_checkpoint):
    return Engine(load_checkpoint(tiny_checkpoint).network, SETTINGS)


@pytest.fixture(scope="module")
def log(engine):
    rounds = play_continuously(SelfPlay(engine, range(5), seed=3, rounds=ROUNDS), InlineWorker())
    return Plies._make(map(np.stack, zip(*rounds, strict=True))).stored()


def flattened(log):
    return Plies.joined([log.rows(row) for row in range(len(log.game))])


def as_set(samples):
    return Counter(b"".join(part.tobytes() for part in row) for row in zip(*samples, strict=True))


def drained(log, settings):
    """The samples of the log, taken a few rounds at a time."""
    found, waiting = Counter(), log.rows(slice(0))
    for first in range(0, ROUNDS, settings.rounds):
        parts = zip(waiting, log.rows(slice(first, first + settings.rounds)), strict=True)
        samples, waiting = ready_samples(Plies._make(map(np.concatenate, parts)), settings, HOST)
        assert len(waiting.game) <= settings.horizon
        found += as_set(samples)
    return found, waiting


def test_a_slot_plays_the_games_of_ordinary_self_play_without_a_pause(engine, log):
    ended = (log.terminated | log.truncated)[:-1]
    assert np.array_equal(np.diff(log.game, axis=0), GAME_STRIDE * ended)
    assert np.array_equal(plies_of(log.state)[1:], (plies_of(log.state)[:-1] + 1) * ~ended)

    plies = flattened(log)
    ordinary = self_play(SelfPlay(engine, np.unique(plies.game), seed=3), InlineWorker()).plies
    cut_short = 0
    for number in np.unique(plies.game):
        ours, theirs = (each.rows(each.game == number) for each in (plies, ordinary))
        if number < GAME_STRIDE and len(ours.game) < len(theirs.game):
            cut_short += ours.truncated[-1]
            theirs.truncated[len(ours.game) - 1] = True
        for column, expected in zip(ours, theirs.rows(slice(len(ours.game))), strict=True):
            assert np.array_equal(column, expected)
    assert cut_short > 1, "the slots' first games end apart"


def test_rounds_do_not_depend_on_how_they_are_cut_up(engine, log, monkeypatch):
    monkeypatch.setattr(cpu, "MAX_TREES", 2)
    plan, done = SelfPlay(engine, range(5), seed=3), 0
    for rounds in (1, 0, 30):
        plan = plan._replace(rounds=rounds)
        for plies in play_continuously(plan, InlineWorker()):
            assert all(map(np.array_equal, plies.stored(), log.rows(done)))
            plan, done = plan.at(slots_after(plies, plan.rule)), done + 1
    assert done == 31


def test_with_a_long_horizon_the_samples_are_those_of_whole_games(log):
    plies = flattened(log)
    finished = plies.rows(np.isin(plies.game, plies.game[plies.terminated | plies.truncated]))
    found, _ = drained(log, SETTINGS.model_copy(update={"horizon": SETTINGS.max_moves}))
    assert found == as_set(samples_of(finished, SETTINGS))


@pytest.mark.parametrize("horizon", [1, 5, 11])
def test_every_ply_becomes_a_sample_once_or_still_waits(log, horizon):
    found, waiting = drained(log, SETTINGS.model_copy(update={"horizon": horizon, "race_share": 1}))
    assert found.total() + waiting.state.any(axis=-1).sum() == log.game.size


def test_an_unfinished_game_ends_in_its_last_search():
    log = Plies.zeros((4, 1), 5).stored()
    log.state[:], log.value[:, 0] = pack_all([SETTINGS.start]), [0.1, 0.2, -0.4, 0.8]
    settings = Settings(td_lambda=0.5, discount=1, horizon=2)
    samples, waiting = ready_samples(log, settings, HOST)
    assert samples.game_return == pytest.approx([-(0.5 * 0.6 + 0.5 * 0.2), 0.5 * 0.8 + 0.5 * 0.4])
    assert waiting.value[:, 0] == pytest.approx([-0.4, 0.8])


@pytest.mark.parametrize(("max_moves", "returns"), [(3, [0, 0, 0]), (4, [0.8, -0.8, 0.8])])
def test_a_game_cut_short_ends_in_its_last_search_and_only_the_cap_draws(max_moves, returns):
    log = Plies.zeros((3, 1), 5).stored()
    log.state[:, 0] = pack_all(state_from(moves, 5, 3) for moves in ("", "c2", "c2 c4"))
    log.value[:, 0], log.truncated[-1] = [0.1, 0.2, 0.8], True
    samples, _ = ready_samples(log, Settings(td_lambda=1, discount=1, max_moves=max_moves), HOST)
    assert samples.game_return == pytest.approx(returns)
    assert samples.is_drawn.tolist() == [max_moves == 3] * 3


def test_games_cut_short_are_not_counted_as_draws(train, tmp_path):
    train(tmp_path, 1, **CONTINUOUS | {"games": 40})  # No game can reach the cap in seven rounds.
    (row,) = read_jsonl(tmp_path / "metrics.jsonl")
    assert row["games"] > 0 == row["draws"]


def test_a_continued_run_with_all_its_parts_equals_one_never_stopped(train, tmp_path):
    parts = {"gate_games": 4, "gate_delay": 2, "reanalyze": 0.2, "student_channels": 4}
    changes = CONTINUOUS | parts | {"student_games": 4, "student_every": 2, "student_effort": 1}
    train(tmp_path / "whole", 6, **changes)
    train(tmp_path / "parts", 2, **changes)
    train(tmp_path / "parts", 6, workers=2, **changes)
    assert_same_run(tmp_path / "whole", tmp_path / "parts")
    rows = read_jsonl(tmp_path / "whole/metrics.jsonl")
    assert [row["iteration"] for row in rows if "gate" in row][:1] == [3]
    assert {(row["positions"], row["live_share"]) for row in rows} == {(6 * 7, 1)}
    assert all(row["simulations_per_second"] > 0 < row["samples_per_second"] for row in rows[1:])
    assert len(list((tmp_path / "whole/unfinished").iterdir())) == 2


def test_a_delayed_gate_promotes_the_network_that_played_it(train, tmp_path):
    train(tmp_path, 5, gate_games=6, gate_score=0, gate_delay=2, max_moves=200)
    rows = read_jsonl(tmp_path / "metrics.jsonl")
    assert [row["best_iteration"] for row in rows] == [0, 0, 1, 1, 3]
    assert load_checkpoint(tmp_path).iteration == 3


@pytest.mark.parametrize("victim", ["unfinished", "students"])
def test_a_damaged_part_costs_at_most_an_iteration(train, tmp_path, victim):
    changes = CONTINUOUS | {"student_blocks": 2}
    train(tmp_path / "whole", 3, **changes)
    shutil.copytree(tmp_path / "whole", tmp_path / "hurt")
    (tmp_path / "hurt" / victim / "000003.safetensors").write_bytes(b"")
    assert "falling back to iteration 2" in train(tmp_path / "hurt", 3, **changes).err
    assert_same_run(tmp_path / "whole", tmp_path / "hurt")


def test_the_slots_can_change_and_an_iteration_can_be_too_short_to_learn(train, cli, tmp_path):
    for iterations, games in enumerate((1, 9, 2), start=1):
        train(
            tmp_path, iterations, continuous=True, rounds=1, horizon=2, games=games, max_moves=1000
        )
    rows = read_jsonl(tmp_path / "metrics.jsonl")
    assert [row["positions"] for row in rows] == [1, 9, 2]
    assert (rows[0]["replay"], rows[0]["steps"]) == (0, 0)
    slots = open_run(RunFolder(tmp_path), pytest.fail).unfinished.slots
    assert plies_of(slots.state).tolist() == [3, 2]
    assert cli.json("report", tmp_path, "--no-play")["iterations"] == 3


def test_a_student_takes_over_when_it_wins_its_gate(train, cli, tmp_path):
    student = {"student_channels": 12, "student_block_kinds": "pooling", "student_every": 2}
    train(tmp_path, 1)
    gate = {"student_games": 6, "gate_score": 1, "max_moves": 3}  # All its games are drawn.
    train(tmp_path, 3, **student | gate)
    assert load_checkpoint(tmp_path).network.architecture.channels == 8
    winnable = student | gate | {"gate_score": 0, "max_moves": 200}
    assert "The network is now 1x12" in train(tmp_path, 5, **winnable).err
    train(tmp_path, 6, **winnable)  # It still says channels=8, as the first command did.

    rows = read_jsonl(tmp_path / "metrics.jsonl")
    assert [row["iteration"] for row in rows if "student" in row] == [2, 3, 4]
    assert [row["iteration"] for row in rows if "student_gate" in row] == [2, 4]
    assert rows[3]["changed"].items() >= {"channels": 12, "block_kinds": "pooling"}.items()
    assert load_checkpoint(tmp_path).network.architecture.block_kinds == "pooling"
    assert tomllib.loads((tmp_path / "settings.toml").read_text())["channels"] == 12
    assert "student_channels=16" in cli.error("train", "--run", tmp_path, *set_flags(channels=16))


def test_a_student_comes_to_agree_with_its_teacher(train, tmp_path):
    changes = {"steps": 30, "batch_size": 32, "games": 12, "student_every": 99}
    train(tmp_path, 4, "--teacher", "minimax:1", student_channels=12, **changes)
    first, *_, last = (row["student"] for row in read_jsonl(tmp_path / "metrics.jsonl"))
    assert first["policy_loss"] > last["policy_loss"]
    assert 0.4 < last["agreement"] < 1
    assert 0 < last["value_gap"] < 1


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"gate_resets": True, "gate_delay": 1}, "gate_delay must be 0"),
        ({"student_channels": 2}, "the student's channels = 2"),
        ({"student_block_kinds": "dense"}, "residual, pooling"),
        ({"network": "classic", "block_kinds": "pooling"}, "only residual"),
    ],
)
def test_settings_that_do_not_go_together(cli, tmp_path, changes, cause):
    assert cause in cli.error("train", "--run", tmp_path, *set_flags(**changes))
