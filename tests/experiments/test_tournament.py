import json
import shlex
import shutil
import sys
from itertools import permutations
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given, strategies

import wallzero
from wallzero._support.files import locked
from wallzero.experiments.tournament import spread

SMALL = ["--size", 5, "--walls", 3, "--max-moves", 40, "--workers", 1]


@given(strategies.sets(strategies.integers(0, 999), min_size=1), strategies.integers(2, 9))
def test_a_spread_of_checkpoints_has_both_ends(iterations, wanted):
    chosen = spread(sorted(iterations), wanted)
    assert len(set(chosen) & iterations) == min(wanted, len(iterations))
    assert (chosen[0], chosen[-1]) == (min(iterations), max(iterations))


def test_a_tournament_plays_only_new_games(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    players = ["random", "minimax:1", "minimax:2"]

    def hold(names, games, *flags):
        return cli.json("tournament", *names, "--games", games, *SMALL, *flags)

    assert hold(players[:2], 6)["new_games"] == 6
    assert hold(players, 6)["new_games"] == 12
    grown = hold(players, 11)
    assert grown["new_games"] == 18
    assert [hold(order, 12) for order in permutations(players)] == [grown | {"new_games": 0}] * 6
    assert hold(players, 12, "--results", "fresh.json")["players"] == grown["players"]
    assert hold(players, 2, "--seed", 1)["new_games"] == 6
    last = grown["players"][-1]
    assert (last["player"], last["games"]) == ("random", 24)
    assert last["elo_high"] < 0
    duels = [cli.json("duel", rival, "random", "--games", 12, *SMALL) for rival in players[1:]]
    assert last["score"] == pytest.approx(1 - np.mean([each["score"] for each in duels]))


def test_a_run_enters_its_checkpoints_and_is_known_by_its_weights(cli, train, tmp_path):
    train(run := tmp_path / "run", 2)
    flags = ["--games", 2, "--workers", 1]
    first = cli.json("tournament", run, *flags)
    assert sorted(row["iteration"] for row in first["players"]) == [0, 1, 2]
    moved = run.rename(run.with_name("moved"))
    again = cli.json("tournament", moved, moved / "latest.safetensors", "random", *flags)
    assert (len(again["players"]), again["new_games"]) == (4, 6)
    assert cli.json("tournament", moved, "--sims", 3, *flags)["new_games"] == 6


@pytest.mark.parametrize("name", ["default", "random"])
def test_a_name_means_the_player_that_it_means_in_a_duel(cli, train, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    train(name, 1)
    table = cli.json("tournament", name, "racer", "--games", 2, "--sims", 1, "--workers", 1)
    assert {row["player"] for row in table["players"]} == {name, "racer"}


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ("notes", "holds no tournament"),
        ('{"a": 1}', "holds no tournament"),
        ('{"format": "wallzero tournament", "format_version": 1, "table": 3}', "damaged"),
        ('{"format": "wallzero tournament", "format_version": 2}', "upgrade"),
    ],
)
def test_a_results_file_of_another_kind_is_left_alone(cli, tmp_path, content, complaint):
    (file := tmp_path / "mine.json").write_text(content)
    assert complaint in cli.error("tournament", "random", "minimax:1", "--results", file)
    assert file.read_text() == content


def test_tournament_mistakes(cli, tmp_path, tiny_checkpoint, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "2 to 64 different players" in cli.error("tournament", "random", "random")
    assert "different boards" in cli.error("tournament", "default", "random", tiny_checkpoint)
    with locked(tmp_path / ".tournament.json.lock", tmp_path):
        assert "another wallzero command" in cli.error("tournament", "random", "minimax:1")


def test_results_of_format_version_1_are_all_found_again(cli, tmp_path):
    fixtures = Path(__file__).parents[1] / "data" / "format_1"
    results = shutil.copy(fixtures / "tournament.json", tmp_path)
    players = ["random", "minimax:1", fixtures / "network.safetensors"]
    found = cli.json("tournament", *players, "--games", 2, "--results", results, "--workers", 1)
    stored = json.loads((fixtures / "tournament.json").read_text())["table"]
    assert found["new_games"] == 0
    assert [row["elo"] for row in found["players"]] == pytest.approx([row["elo"] for row in stored])


def test_forfeited_games_are_played_again(cli, tmp_path):
    dead = "uci:" + shlex.join([sys.executable, "-c", ""])
    command = ["tournament", "random", dead, "--games", 2, "--results", tmp_path / "a", *SMALL]
    for _ in range(2):
        result = cli.json(*command)
        assert (result["new_games"], len(result["forfeits"])) == (2, 2)


def test_python_and_the_command_agree(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    players, board = ["random", "minimax:1", "minimax:2"], np.array([5, 3, 40])
    numbers = dict(zip(["size", "walls", "max_moves"], board, strict=True))
    held = wallzero.tournament(players, games=np.int64(4), **numbers)
    assert not list(tmp_path.iterdir())
    printed = cli.json("tournament", *players, "--games", 4, *SMALL)
    assert (held.players, held.new_games) == (printed["players"], 12)
    assert str(held) in cli("tournament", *players, "--games", 4, *SMALL).out
    assert (
        wallzero.tournament(players, games=4, results="tournament.json", **numbers).new_games == 0
    )


def test_evaluators_that_print_alike_are_not_one_player(tmp_path):
    class Model(torch.nn.Module):
        def evaluate(self, planes):
            return np.zeros((len(planes), 44)), np.zeros(len(planes))

    players = [wallzero.load_player(Model().evaluate, sims=2, size=5, walls=3) for _ in range(2)]
    for _ in range(2):
        held = wallzero.tournament(players, games=2, results=tmp_path / "kept.json")
        assert (len(held.players), held.new_games) == (2, 2)


def test_a_loaded_network_is_told_apart_from_its_own_name(tiny_checkpoint):
    players = [wallzero.load_player(tiny_checkpoint, sims=2), tiny_checkpoint]
    table = wallzero.tournament(players, sims=0, games=2).players
    assert {row["player"] for row in table} == {str(tiny_checkpoint), f"{tiny_checkpoint} (2)"}


def test_agents_and_evaluators_enter_each_for_itself():
    def evaluator(sign):
        return lambda planes: (np.zeros((len(planes), 44)), sign * np.tanh(planes[:, 0, 0, 12] / 4))

    players = [wallzero.load_player(evaluator(sign), sims=8, size=5, walls=3) for sign in (-1, 1)]
    agents = [
        lambda position: position.legal_moves()[0],
        lambda position: position.legal_moves()[-1],
    ]
    table = wallzero.tournament([*players, *agents], games=2, max_moves=20).players
    assert len({row["player"] for row in table}) == 4
    assert table[0]["player"] == "<lambda> (2)"


def test_games_on_other_terms_are_not_reused(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    players, board = ["random", "minimax:1"], {"size": 5, "walls": 3, "max_moves": 40}
    for flags, terms in [
        ([], {}),
        (["--usual-start"], {"usual_start": True}),
        (["--clock", "60+1"], {"clock": "60+1"}),
    ]:
        assert cli.json("tournament", *players, "--games", 2, *SMALL, *flags)["new_games"] == 2
        again = wallzero.tournament(players, games=2, results="tournament.json", **board, **terms)
        assert again.new_games == 0
    assert "outside engines" in cli.error("tournament", *players, "--option", "Hash=1")
