import json
import shutil
import threading
import tomllib
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch

import wallzero
from helpers import TINY, assert_same_run, read_jsonl, set_flags
from wallzero._support.files import locked
from wallzero.net.architecture import Architecture
from wallzero.net.formats.checkpoint import Checkpoint
from wallzero.net.formats.loading import load_checkpoint
from wallzero.net.modules import fully_random_network, module_of
from wallzero.training import actor, loop
from wallzero.training.optimizer import Optimizer
from wallzero.training.presets import gather_overrides, resolve_settings
from wallzero.training.run.folder import RunFolder, is_kept
from wallzero.training.run.recovery import open_run
from wallzero.training.schedule import deepened, scheduled
from wallzero.training.settings import Settings, write_schedule


def test_the_history_thins_logarithmically_and_never_needs_a_deleted_file():
    kept = {0}
    for newest in range(1, 20_001):
        kept = {iteration for iteration in (*kept, newest) if is_kept(iteration, newest)}
    assert kept == {iteration for iteration in range(20_001) if is_kept(iteration, 20_000)}
    assert set(range(19_993, 20_001)) < kept
    assert len(kept) < 60


def test_a_network_learns_to_race(train, cli, tmp_path):
    race = {"walls": 0, "solve_races": False, "games": 24, "steps": 25, "replay_size": 3000}
    scores = []
    for seed in range(3):  # One in five networks this small is still drawing its games by then.
        train(run := tmp_path / str(seed), 6, seed=seed, batch_size=32, **race)
        first = run / "checkpoints" / "000000.safetensors"
        duel = cli.json("duel", run, first, "--games", 60, "--sims", 1, "--workers", 1)
        scores.append(duel["score"])
    assert np.median(scores) > 0.75


@pytest.mark.parametrize(
    "changes", [{"channels": 32}, {"gate_games": 3, "gate_resets": True, "reanalyze": 0.3}]
)
def test_a_continued_run_equals_one_never_stopped(train, tmp_path, changes):
    train(tmp_path / "whole", 4, **changes)
    train(tmp_path / "begun", 2, **changes)
    shutil.move(tmp_path / "begun", tmp_path / "moved")
    assert "Continuing" in train(tmp_path / "moved", 4, workers=2, **changes).err
    assert_same_run(tmp_path / "whole", tmp_path / "moved")
    train(tmp_path / "other", 1, "--seed", 1, **changes)
    first_iterations = (
        load_checkpoint(tmp_path / name / "checkpoints/000001.safetensors")
        for name in ("whole", "other")
    )
    assert len({each.network.fingerprint for each in first_iterations}) == 2


@pytest.mark.parametrize(
    "victim",
    [
        "checkpoints/000003.safetensors",
        "replay/000003-000003.safetensors",
        "latest.safetensors",
        "best.safetensors",
        "metrics.jsonl",
    ],
)
def test_a_damaged_file_is_named_and_costs_at_most_an_iteration(train, tmp_path, victim):
    train(tmp_path / "whole", 4)
    train(tmp_path / "hurt", 3)
    file = tmp_path / "hurt" / victim
    file.write_bytes(file.read_bytes()[:-20])
    assert (victim in train(tmp_path / "hurt", 4).err) == (victim != "metrics.jsonl")
    assert_same_run(tmp_path / "whole", tmp_path / "hurt")


def test_a_lost_replay_costs_no_weights(train, tmp_path):
    train(tmp_path, 3)
    shutil.rmtree(tmp_path / "replay")
    assert "falling back to iteration 3" in train(tmp_path, 4).err


def test_missing_checkpoints_do_not_roll_the_published_ones_back(train, tmp_path):
    train(tmp_path / "whole", 4)
    train(tmp_path / "hurt", 3)
    for number in (1, 2, 3):
        RunFolder(tmp_path / "hurt").checkpoint_file(number).unlink()
    assert "after iteration 3" in train(tmp_path / "hurt", 4).err
    assert_same_run(tmp_path / "whole", tmp_path / "hurt")


@pytest.mark.parametrize("steps", [1, 4])
def test_a_diverged_network_is_not_saved(train, cli, tmp_path, steps):
    train(tmp_path, 1)
    wild = set_flags(learning_rate=1e30, warmup_steps=0, steps=steps)
    assert "no longer finite" in cli.error(
        "train", "--run", tmp_path, "--iterations", 2, "--workers", 1, *wild
    )
    assert load_checkpoint(tmp_path / "latest.safetensors").iteration == 1


def test_changed_settings_are_recorded_or_refused(train, cli, tmp_path):
    train(tmp_path, 1)
    again = ["train", "--run", tmp_path, "--workers", 1, "--iterations"]
    assert "channels cannot change from 8 to 16" in cli.error(*again, 2, "--set", "channels=16")
    cli.json(*again, 2, "--games", 3)
    cli.json(*again, 3)
    rows = read_jsonl(tmp_path / "metrics.jsonl")
    assert [(row["games"], row.get("changed")) for row in rows] == [
        (6, None),
        (3, {"games": 3}),
        (3, None),
    ]
    assert "Nothing to do" in cli(*again, 3).err


def test_settings_come_from_preset_then_file_then_set_then_flags(cli, tmp_path):
    (tmp_path / "a.toml").write_bytes(
        b'\xef\xbb\xbfpreset = "quick"\r\nblocks = 1\r\nsims = 3\r\ngames = 3\r\n'
    )
    sources = ["--config", tmp_path / "a.toml", *set_flags(sims=4, games=4), "--games", 5]
    cli.json("train", "--run", tmp_path / "run", "--iterations", 0, *sources)
    stored = tomllib.loads((tmp_path / "run/settings.toml").read_text())
    assert [stored[name] for name in ("size", "blocks", "sims", "games")] == [5, 1, 4, 5]
    cli.json(
        "train",
        "--run",
        tmp_path / "twin",
        "--iterations",
        0,
        "--config",
        tmp_path / "run/settings.toml",
    )
    assert tomllib.loads((tmp_path / "twin/settings.toml").read_text()) == stored


@pytest.mark.parametrize(
    ("edit", "assignments", "flags", "at_the_end"),
    [
        ("sims = 32", [], {}, (48, 6, 12)),
        ("sims = 200", [], {}, (200, 6, 12)),
        ("sims = 32", ["blocks=3"], {"sims": 32, "search": "auto"}, (32, 3, 12)),
        ("sims = 32", ["student_channels=64"], {}, (48, 3, 12)),
        ("sims = 200", ["schedule=9: sims=7"], {"sims": 5}, (7, 3, 16)),
    ],
)
def test_the_printed_schedule_gives_way_to_the_users_settings(
    cli, tmp_path, edit, assignments, flags, at_the_end
):
    (file := tmp_path / "mine.toml").write_text(cli("settings").out.replace("sims = 32", edit))
    last = scheduled(resolve_settings({}, gather_overrides(file, assignments, flags)), 10**9)
    assert (last.sims, last.blocks, last.considered) == at_the_end


def test_a_files_own_schedule_gives_way_only_to_options(tmp_path):
    (file := tmp_path / "mine.toml").write_text('sims = 5\nschedule = "9: sims=7, games=8"')
    assert gather_overrides(file, [], {"games": 4})["schedule"] == "9: sims=7"
    file.write_text('student_channels = 64\nschedule = "9: blocks=5"')
    with pytest.raises(wallzero.WallzeroError, match="not beside a student"):
        resolve_settings({}, gather_overrides(file, [], {}))
    file.write_text('schedule = "soon"')
    assert gather_overrides(file, ["schedule="], {})["schedule"] == ""


@pytest.mark.parametrize("name", ["sims", "learning_rate", "steps", "student_blocks"])
def test_a_switch_is_no_number(cli, tmp_path, name):
    (file := tmp_path / "mine.toml").write_text(f"{name} = true")
    assert "should be a number" in cli.error("train", "--run", tmp_path / "run", "--config", file)


def test_the_printed_settings_are_a_config_file(cli):
    printed = cli("settings", "--preset", "fast").out
    assert tomllib.loads(printed) == cli.json("settings", "--preset", "fast")
    assert printed.count("#") == len(Settings.model_fields)
    assert "None" not in printed


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--set", "chanels=8"], "unknown setting 'chanels'; did you mean 'channels'?"),
        (["--set", "sims=many"], "sims = 'many'"),
        (["--set", "size=4"], "3, 5, 7 or 9"),
        (["--set", "learning_rate=nan"], "learning_rate"),
        (["--set", "sims"], "KEY=VALUE"),
        (["--set", "replay_size=1000000000000"], "memory"),
        (["--preset", "huge"], "quick, cpu, gpu"),
        (["--config", "absent.toml"], "absent.toml"),
        (["--device", "tpu"], "unknown device"),
        (["--device", "cuda:99"], "cuda:99 is not available"),
        (["--selfplay-device", "cuda:99"], "cuda:99 is not available"),
        (["--minutes", "nan"], "--minutes"),
        (["--teacher", "random", "--resume", "a.pt"], "only one"),
    ],
)
def test_a_mistake_is_named_before_anything_is_written(cli, tmp_path, flags, cause):
    assert cause in cli.error("train", "--run", tmp_path / "run", "--iterations", 1, *flags)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("lock", [".lock", ".watchdog.lock"])
def test_a_second_train_on_a_folder_is_refused(cli, tmp_path, lock):
    with locked(tmp_path / lock, tmp_path):
        assert "another wallzero command" in cli.error("train", "--run", tmp_path)


def test_even_no_time_allows_a_short_iteration(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("wallzero.training.run.driver.LEAST_SECONDS", 600)
    result = cli.json(
        "train",
        "--run",
        tmp_path,
        "--minutes",
        0,
        "--workers",
        1,
        "--preset",
        "cpu",
        *set_flags(**TINY),
    )
    assert result["iterations"] == 1


@pytest.mark.parametrize("teacher", ["network", "minimax:1"])
def test_a_teacher_plays_the_first_games(train, cli, fast_pt, tmp_path, teacher):
    name = shutil.copy(fast_pt, tmp_path / "old.pt") if teacher == "network" else teacher
    train(tmp_path / "run", 1, "--teacher", name, teacher_iterations=2)
    (tmp_path / "old.pt").unlink(missing_ok=True)
    cli.json("train", "--run", tmp_path / "run", "--iterations", 3, "--workers", 1)
    rows = read_jsonl(tmp_path / "run/metrics.jsonl")
    assert [row.get("taught", False) for row in rows] == [True, True, False]
    assert (rows[0]["simulations"] > 40 * rows[0]["positions"]) == (teacher == "network")
    assert load_checkpoint(tmp_path / "run").network.architecture.network == "wallzero"


def test_a_teacher_decides_the_board(cli, fast_pt, tmp_path):
    command = ["train", "--teacher", fast_pt, "--iterations", 0, "--run"]
    cli.json(*command, tmp_path / "a")
    assert load_checkpoint(tmp_path / "a").network.architecture.size == 5
    assert "different boards" in cli.error(*command, tmp_path / "b", "--set", "size=7")


def test_recorded_games_are_each_learnt_from_once(train, cli, tmp_path):
    file = tmp_path / "games.txt.gz"
    games = ["selfplay", "minimax:1", "--size", 5, "--walls", 3, "--workers", 1]
    moves = cli.json(*games, "--games", 8, "--out", file)["moves"]
    train(tmp_path / "run", 1, "--from-games", file)
    train(tmp_path / "run", 3, "--from-games", file, games=1)
    first, second, third = read_jsonl(tmp_path / "run/metrics.jsonl")
    assert (first["games"], second["games"], "taught" in third) == (6, 2, False)
    assert first["positions"] + second["positions"] == moves
    (tmp_path / "open.txt").write_text("e2 e8\n")
    assert "no game in which a pawn" in cli.error(
        "train", "--run", tmp_path / "b", "--from-games", tmp_path / "open.txt"
    )


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("settings.toml", []),
        ("teacher.safetensors", ["--teacher", "default"]),
        ("games.safetensors", ["--from-games", "won.txt", *set_flags(size=5)]),
    ],
)
def test_a_folder_with_other_files_is_left_alone(cli, tmp_path, monkeypatch, name, flags):
    monkeypatch.chdir(tmp_path)
    Path("won.txt").write_text("c2 b5 c3 a5 c4 a4 c5")
    Path(name).write_text("mine")
    assert "would be lost" in cli.error("train", "--run", ".", "--iterations", 0, *flags)
    assert Path(name).read_text() == "mine"


def test_a_start_that_failed_can_be_tried_again(tmp_path, tiny_checkpoint, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(RunFolder, "commit", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            wallzero.train(tmp_path, iterations=1, teacher=tiny_checkpoint, **TINY)
    assert len(wallzero.train(tmp_path, iterations=1, teacher=tiny_checkpoint, **TINY)) == 1


def test_a_run_keeps_to_its_teacher(train, cli, tmp_path):
    for _ in range(2):
        train(tmp_path, 0, "--teacher", "minimax:1")
    assert "did not begin from random" in cli.error(
        "train", "--run", tmp_path, "--teacher", "random"
    )


def test_a_full_disk_leaves_the_last_good_state(train, cli, tmp_path, monkeypatch):
    train(tmp_path / "whole", 2)
    train(tmp_path / "full", 1)
    rename = Path.replace

    def full_at_the_commit(source, target):
        if target.name == "000002.safetensors":
            raise OSError(28, "No space left on device")
        return rename(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", full_at_the_commit)
        assert "No space left" in cli.error(
            "train", "--run", tmp_path / "full", "--iterations", 2, "--workers", 1
        )
    assert load_checkpoint(tmp_path / "full").iteration == 1
    train(tmp_path / "full", 2)
    assert_same_run(tmp_path / "whole", tmp_path / "full")


def test_files_of_format_version_1_open_whole(cli, tmp_path):
    fixtures = Path(__file__).parents[1] / "data" / "format_1"
    run = shutil.copytree(fixtures / "run", tmp_path / "run")
    state = open_run(RunFolder(run), pytest.fail)
    assert (state.latest.iteration, [shard.iteration for shard in state.shards]) == (2, [1, 2])
    assert state.latest.optimizer["step.policy.bias"] == 8
    assert state.latest.unaveraged.keys() == state.latest.network.weights.keys()
    expected = json.loads((fixtures / "analysis.json").read_text())
    for player in (run, fixtures / "network.safetensors"):
        found = cli.json("analyse", player)
        assert (found["move"], found["visits"]) == (expected["move"], expected["visits"])
        assert found["value"] == pytest.approx(expected["value"], abs=1e-4)
    assert "detours cannot change" in cli.error("train", "--run", run, "--set", "detours=true")
    cli.json("train", "--run", run, "--iterations", 4, "--workers", 1, "--device", "cpu")
    assert [row.get("taught") for row in read_jsonl(run / "metrics.jsonl")] == [
        True,
        True,
        True,
        None,
    ]


def test_a_run_of_format_version_2_continues_as_its_release_continued_it(
    data, tmp_path, monkeypatch
):
    """That release took the games that it cut short for draws. Nothing else may differ."""

    def with_false_draws(function, plies, settings, *others, **named):
        return function(plies, settings.model_copy(update={"max_moves": 1}), *others, **named)

    for name in ("ready_samples", "_describe"):
        monkeypatch.setattr(actor, name, partial(with_false_draws, getattr(actor, name)))
    run = shutil.copytree(data / "format_2" / "run", tmp_path / "run")
    rows = wallzero.train(run, iterations=4, device="cpu")
    for found, expected in zip(rows, read_jsonl(data / "format_2/continued.jsonl"), strict=True):
        assert {name: found[name] for name in expected} == pytest.approx(expected, abs=1e-4)


def test_a_growing_replay_and_falling_step_sizes_survive_a_stop(train, tmp_path):
    schedule = {"replay_start": 100, "replay_size": 330, "decay_positions": 200, "reanalyze": 0.1}
    train(tmp_path / "whole", 5, **schedule)
    for iterations in (2, 5):
        train(tmp_path / "parts", iterations, **schedule)
    assert_same_run(tmp_path / "whole", tmp_path / "parts")
    rows = read_jsonl(tmp_path / "whole/metrics.jsonl")
    played = np.cumsum([row["positions"] for row in rows])
    expected = np.minimum(100 * (played / 100) ** 0.75, 330)
    assert [row["replay"] for row in rows] == pytest.approx(expected, abs=1)
    assert rows[1]["replay"] < rows[-1]["replay"] == 330


def test_the_step_sizes_halve_when_the_run_grows_fourfold(train, tmp_path):
    moved = []
    for start in (0, 30):  # Every game reaches the cap, so there are 120 positions.
        train(
            run := tmp_path / str(start), 1, decay_positions=start, steps=1, games=60, max_moves=2
        )
        first, last = (load_checkpoint(run / f"checkpoints/00000{k}.safetensors") for k in (0, 1))
        moved.append(abs(last.unaveraged["value.bias"] - first.network.weights["value.bias"]).max())
    assert moved[1] / moved[0] == pytest.approx(0.5, rel=0.02)


def test_auxiliary_heads_learn_stay_out_of_the_network_and_can_be_switched(train, tmp_path):
    for iterations, is_on in ((1, False), (4, True), (5, False)):
        train(tmp_path, iterations, auxiliary_heads=is_on, steps=40, weight_averaging=0)
    rows = read_jsonl(tmp_path / "metrics.jsonl")
    assert [row["iteration"] for row in rows if "margin_loss" in row] == [2, 3, 4]
    assert rows[3]["future_loss"] < rows[1]["future_loss"]
    plain, taught = (
        load_checkpoint(tmp_path / f"checkpoints/00000{k}.safetensors") for k in (1, 4)
    )
    assert taught.network.weights.keys() == plain.network.weights.keys() < taught.unaveraged.keys()


def test_scheduled_settings_take_over_as_if_they_had_been_set_by_hand(train, tmp_path):
    later = {"considered": 3, "td_lambda": 0.5, "value_weight": 4, "batch_size": 6, "games": 3}
    later |= {"c_scale": 0.2, "random_share": 0.9}
    train(tmp_path / "by hand", 1)
    train(tmp_path / "by hand", 2, **later)
    train(tmp_path / "timed", 2, schedule=write_schedule({1: later, 10**6: {"sims": 1}}))
    by_hand, timed = (load_checkpoint(tmp_path / name) for name in ("by hand", "timed"))
    assert by_hand.network.fingerprint == timed.network.fingerprint
    assert timed.settings["considered"] == 16


def test_a_new_schedule_keeps_what_the_old_one_has_changed(train, tmp_path):
    train(tmp_path, 1, schedule="1: c_scale=0.75, blocks=2, td_lambda=0.5; 1000000: considered=2")
    for iterations in (2, 3):
        train(tmp_path, iterations, schedule="2000000: sims=9", td_lambda=0.25)
    kept = load_checkpoint(tmp_path).settings
    assert (kept["c_scale"], kept["td_lambda"], kept["considered"]) == (0.75, 0.25, 16)
    late = resolve_settings(resolve_settings({}, {}).model_dump(), {"schedule": ""}, 2_000_000)
    assert (late.games, late.td_lambda, late.race_lambda, late.sims) == (96, 0.8, 1, 32)


def test_a_setting_of_the_users_holds_for_the_whole_run():
    def at_last(**asked):
        return scheduled(resolve_settings({}, asked), positions=10**9)

    assert (at_last().considered, at_last().blocks) == (12, 6)
    chosen = at_last(considered=4, blocks=2)
    assert (chosen.considered, chosen.blocks, chosen.value_weight) == (4, 2, 3)
    assert at_last(student_channels=64).blocks == at_last(network="classic").blocks == 3
    assert at_last(considered=4, schedule="9: sims=7; 5:considered=2 sims=3").sims == 7
    assert at_last(blocks=8, schedule="9: blocks=6").blocks == 8


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"schedule": "sims=4"}, "should be like"),
        ({"schedule": "100: sims=4 games"}, "should be like"),
        ({"schedule": "100: size=7"}, "cannot change size"),
        ({"schedule": "100: sims=0"}, "sims = '0'"),
        ({"schedule": "100: blocks=4", "network": "classic"}, "only our own network"),
        ({"schedule": "100: blocks=4", "student_channels": 64}, "not beside a student"),
        ({"schedule": "100: batch_size=1000000, blocks=40"}, "lower batch_size"),
    ],
)
def test_a_faulty_schedule_is_refused_before_the_run_begins(cli, tmp_path, changes, complaint):
    assert complaint in cli.error("train", "--run", tmp_path / "run", *set_flags(**changes))
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("kinds", ["residual", "residual,pooling"])
def test_a_deepened_network_computes_what_it_did(kinds):
    shallow = fully_random_network(
        Architecture(size=5, walls=2, blocks=1, channels=8, block_kinds=kinds)
    )
    deep = deepened(Checkpoint(shallow, {}), blocks=3, seed=0).network
    assert deep.architecture.blocks == 3
    planes = torch.rand(4, *shallow.architecture.planes_shape)
    before, after = (module_of(each).eval()(planes) for each in (shallow, deep))
    torch.testing.assert_close(after, before, rtol=0, atol=0)


@pytest.mark.parametrize("changes", [{}, {"gate_games": 2, "gate_score": 1, "gate_resets": True}])
def test_a_network_grows_on_schedule_and_the_same_command_continues_it(train, tmp_path, changes):
    changes = changes | {"schedule": "1: blocks=2, overlap=true", "replay_start": 30}
    assert "The network is now 2x8" in train(tmp_path / "whole", 4, **changes).err
    for iterations in range(1, 5):
        train(tmp_path / "parts", iterations, **changes)
    assert_same_run(tmp_path / "whole", tmp_path / "parts")
    grown = load_checkpoint(tmp_path / "whole/latest.safetensors")
    assert grown.network.weights["blocks.1.bn2.weight"].any()


def test_with_overlap_games_are_learnt_from_an_iteration_later(train, tmp_path):
    train(tmp_path, 3, overlap=True, steps=0, samples_per_position=8, batch_size=8, race_share=1)
    rows = read_jsonl(tmp_path / "metrics.jsonl")
    # The first has no earlier games, so it waits for its own.
    assert [row["steps"] for row in rows] == [rows[k]["positions"] for k in (0, 0, 1)]


@pytest.mark.parametrize(("owner", "name"), [(actor.Actor, "play_whole_games"), (loop, "wait")])
def test_an_interruption_ends_the_overlapping_steps(train, tmp_path, monkeypatch, owner, name):
    def interrupt(*_):
        assert has_stepped.wait(60)
        monkeypatch.setattr(owner, name, original)
        raise KeyboardInterrupt

    def learn(*arguments, **options):
        try:
            return usual_learn(*arguments, **options)
        finally:
            has_ended.set()

    train(tmp_path, 1)
    has_stepped, has_ended, taken = threading.Event(), threading.Event(), []
    original, usual_learn = getattr(owner, name), loop.Trainer.learn
    monkeypatch.setattr(owner, name, interrupt)
    monkeypatch.setattr(loop.Trainer, "learn", learn)
    monkeypatch.setattr(Optimizer, "step", lambda *_: taken.append(has_stepped.set()))
    with pytest.raises(KeyboardInterrupt):
        wallzero.train(tmp_path, iterations=2, overlap=True, steps=20_000)
    assert has_ended.is_set()
    assert len(taken) < 20_000


@pytest.mark.parametrize("source", ["first", "exported.safetensors"])
def test_a_resumed_checkpoint_keeps_its_place_in_the_schedule(train, cli, tmp_path, source):
    train(tmp_path / "first", 1)
    cli("export", tmp_path / "first", tmp_path / "exported.safetensors")
    train(tmp_path / "second", 2, "--resume", tmp_path / source)
    rows = [read_jsonl(tmp_path / name / "metrics.jsonl")[0] for name in ("first", "second")]
    totals = open_run(RunFolder(tmp_path / "second"), pytest.fail).totals
    assert totals.positions == sum(row["positions"] for row in rows)
