"""`--minutes` stops anywhere in an iteration, and the run goes on from there."""

import time
from itertools import count

import pytest

from helpers import TINY, assert_same_run, read_jsonl, set_flags
from wallzero._support.deadline import Deadline
from wallzero.net.formats.loading import load_checkpoint
from wallzero.search.engine import Engine
from wallzero.training.run import driver, placement
from wallzero.training.run.length import SMALLEST_LR_FACTOR, RunLength


@pytest.fixture
def allow(monkeypatch):
    """Lets the deadline pass after it has been asked so many times."""

    def set_up(checks):
        asked = count()
        monkeypatch.setattr(Deadline, "has_passed", lambda _: next(asked) >= checks)

    return set_up


@pytest.mark.parametrize(
    ("flags", "changes", "checks"),
    [
        ([], {"gate_games": 2, "gate_resets": True, "reanalyze": 0.2, "minimax_every": 2}, 29),
        ([], {"continuous": True, "rounds": 9, "student_blocks": 2, "student_games": 2}, 23),
        (["--teacher", "minimax:1"], {}, 11),
        ([], {"schedule": "1: overlap=true, blocks=2", "replay_start": 20}, 13),
    ],
)
def test_a_run_stopped_again_and_again_equals_one_never_stopped(
    train, tmp_path, allow, flags, changes, checks
):
    changes |= {"steps": 30, "max_moves": 12, "student_every": 2, "minimax_games": 2}
    train(tmp_path / "whole", 2, *flags, **changes)
    stops = 0
    while allow(checks) or "Time is up" in train(tmp_path / "parts", 2, *flags, **changes).err:
        assert (stops := stops + 1) < 40
    assert stops >= 4
    assert_same_run(tmp_path / "whole", tmp_path / "parts")
    assert not (tmp_path / "parts/suspended.safetensors").exists()


def test_a_long_iteration_is_stopped_by_the_real_clock(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("wallzero.training.run.driver.LEAST_SECONDS", 0.2)
    endless = set_flags(**TINY | {"games": 300, "sims": 100_000})
    assert (
        cli.json("train", "--run", tmp_path, "--minutes", 0, "--workers", 1, *endless)["iterations"]
        == 0
    )
    assert (tmp_path / "suspended.safetensors").exists()


@pytest.mark.parametrize("change", ["settings", "damage"])
def test_suspended_work_that_no_longer_fits_is_done_again(train, tmp_path, allow, change):
    sims = 8 + (change == "settings")
    train(tmp_path / "whole", 1, sims=sims)
    allow(20)
    train(tmp_path / "parts", 1)
    if change == "damage":
        (tmp_path / "parts/suspended.safetensors").write_bytes(b"")
    allow(10**9)
    assert "begins again" in train(tmp_path / "parts", 1, sims=sims).err
    whole, parts = (load_checkpoint(tmp_path / name).network for name in ("whole", "parts"))
    assert whole.fingerprint == parts.fingerprint


def test_the_step_sizes_fall_over_the_last_share_of_the_time(monkeypatch):
    monkeypatch.setattr(time, "time", lambda: 0)
    length, shares = RunLength.from_now(None, 10), []
    for now in (0, 360, 480, 600, 900):
        monkeypatch.setattr(time, "time", lambda now=now: now)
        shares.append(length.lr_factor(0.4))
        assert length.lr_factor(0) == RunLength(5).lr_factor(0.4) == 1
    assert shares == pytest.approx([1, 1, 0.5, SMALLEST_LR_FACTOR, SMALLEST_LR_FACTOR])


def test_the_learner_follows_the_falling_step_sizes(train, tmp_path, monkeypatch):
    monkeypatch.setattr("wallzero.training.run.driver.LEAST_SECONDS", 600)
    moved = []
    for share in (0, 0.5):
        train(run := tmp_path / str(share), 1, "--minutes", 1e-9, decay_share=share, steps=1)
        first, last = (load_checkpoint(run / f"checkpoints/00000{k}.safetensors") for k in (0, 1))
        moved.append(abs(last.unaveraged["value.bias"] - first.network.weights["value.bias"]).max())
        assert len(read_jsonl(run / "metrics.jsonl")) == 1
    assert moved[1] / moved[0] == pytest.approx(SMALLEST_LR_FACTOR, rel=0.02)


@pytest.mark.parametrize(
    ("owner", "slow"), [(placement, "find_machine"), (Engine, "warm_up"), (driver, "read_shards")]
)
def test_the_time_for_starting_up_is_not_counted(train, tmp_path, monkeypatch, owner, slow):
    now, usual = [0.0], getattr(owner, slow)
    monkeypatch.setattr(time, "time", lambda: now[0])
    monkeypatch.setattr(owner, slow, lambda *given: now.insert(0, 3600.0) or usual(*given))
    train(tmp_path, 3, "--minutes", 1)
    assert len(read_jsonl(tmp_path / "metrics.jsonl")) == 3


def test_a_long_stage_shows_its_progress_in_a_log_file(train, tmp_path, monkeypatch):
    monkeypatch.setattr("wallzero.ui.progress._SECONDS_BETWEEN_LINES", 0)
    assert "learning: 3 of 4, " in train(tmp_path, 1).err
