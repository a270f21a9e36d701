import numpy as np
import pytest

import wallzero
from helpers import read_jsonl, same_arrays
from wallzero import Position, WallzeroError
from wallzero.reference.planes import planes_of
from wallzero.reference.rules import Board

FLAGS = "--games", 5, "--seed", 3, "--sims", 6, "--workers", 1, "--max-moves", 50


@pytest.fixture(scope="module")
def samples(tiny_checkpoint):
    return wallzero.selfplay(tiny_checkpoint, games=5, seed=3, sims=6, max_moves=50)


def test_samples_are_the_positions_of_the_games_and_their_results(
    cli, samples, tiny_checkpoint, tmp_path
):
    cli.json("selfplay", tiny_checkpoint, "--out", file := tmp_path / "games.txt", *FLAGS)
    planes, legal, played, results, margins, games, plies = ([] for _ in range(7))
    for game, moves in enumerate(map(str.split, file.read_text().splitlines())):
        position, board = Position(5, 3), Board.start(5, 3)
        for move in moves:
            planes.append(planes_of(board, 24))
            legal.append(np.isin(np.arange(44), board.actions()))
            played.append(position.action(move))
            position, board = position.play(move), board.after(played[-1])
        winner = position.winner
        results += [0 if winner is None else (-1) ** (ply + winner) for ply in range(len(moves))]
        lead = planes_of(board, 24)[0, 0, 12]  # of whoever would move next
        margins += [lead * (-1) ** (len(moves) - ply) for ply in range(len(moves))]
        games, plies = games + [game] * len(moves), [*plies, *range(len(moves))]
    assert set(results) == {-1, 0, 1}
    recorded = wallzero.load_samples(file, size=5, walls=3)
    for each in samples, recorded:
        assert np.array_equal(each.planes, planes)
        assert np.array_equal(each.legal, legal)
        assert each.value.tolist() == results
        trajectory = each.game, each.ply, each.action, each.margin
        assert [column.tolist() for column in trajectory] == [games, plies, played, margins]
        assert each.policy.sum(axis=1, where=each.legal) == pytest.approx(1)
    assert recorded.policy.argmax(axis=1).tolist() == played
    assert 0 < samples.has_policy.sum() < len(samples)


@pytest.mark.parametrize("name", ["a.npz", "a.NPZ", "a.safetensors"])
def test_the_command_writes_the_same_arrays(cli, samples, tiny_checkpoint, tmp_path, name):
    cli.json("selfplay", tiny_checkpoint, "--out", file := tmp_path / name, *FLAGS)
    assert same_arrays(vars(wallzero.load_samples(file)), vars(samples))
    file.write_bytes(file.read_bytes()[:-99])
    with pytest.raises(WallzeroError, match="truncated"):
        wallzero.load_samples(file)


def test_a_loaded_player_takes_the_simulations_that_are_asked_for(samples, tiny_checkpoint):
    player = wallzero.load_player(tiny_checkpoint, sims=2)
    again = wallzero.selfplay(player, games=5, seed=3, sims=6, max_moves=50)
    assert same_arrays(vars(again), vars(samples))


def test_other_arrays_are_not_replaced_and_too_many_games_are_refused(cli, data, tmp_path):
    np.savez(mine := tmp_path / "mine.npz", planes=[1])
    (network := tmp_path / "best.safetensors").write_bytes(
        (data / "format_1" / "network.safetensors").read_bytes()
    )
    for file in mine, network:
        before = file.read_bytes()
        assert "already exists" in cli.error("selfplay", "random", "--out", file, *FLAGS)
        assert file.read_bytes() == before
    many = "--games", 1_000_000, "--out", tmp_path / "many.npz"
    assert "GB of memory" in cli.error("selfplay", "random", *many)


def test_a_released_runs_replay_is_decoded(data):
    run = data / "format_1" / "run"
    replay = wallzero.load_samples(run)
    assert len(replay) == read_jsonl(run / "metrics.jsonl")[-1]["replay"]
    assert np.array_equal(replay.planes[0], Position(5, 3).planes())
    assert not replay.policy[~replay.legal].any()
    assert "without game, action, margin" in repr(replay)


def test_a_replay_too_large_for_memory_is_refused_and_its_newest_part_loads(data, monkeypatch):
    run = data / "format_1" / "run"
    whole = wallzero.load_samples(run)
    assert same_arrays(vars(wallzero.load_samples(run, newest=10**9)), vars(whole))
    monkeypatch.setattr("wallzero.self_play.samples_file.spare_memory", lambda: whole.planes.nbytes)
    with pytest.raises(WallzeroError, match="GB is free; ask for fewer with newest="):
        wallzero.load_samples(run)
    expected = {name: column[-7:] for name, column in vars(whole).items()}
    assert same_arrays(vars(wallzero.load_samples(run, newest=7)), expected)
    with pytest.raises(WallzeroError, match="newest"):
        wallzero.load_samples(run, newest=0)
    with pytest.raises(WallzeroError, match="newest is for a run folder"):
        wallzero.load_samples(data / "format_2" / "samples.npz", newest=7)


@pytest.mark.parametrize("name", ["samples.npz", "samples.safetensors"])
def test_a_released_file_of_samples_opens_and_says_what_it_lacks(data, name):
    samples = wallzero.load_samples(data / "format_2" / name)
    assert np.array_equal(samples.planes[0], Position(5, 3).planes())
    with pytest.raises(WallzeroError, match="stored without margin"):
        samples.margin.sum()


@pytest.mark.parametrize(
    ("name", "complaint"),
    [(".", "no run folder"), ("no.npz", "cannot read"), ("empty.txt", "no games")],
)
def test_what_holds_no_samples_is_named(tmp_path, name, complaint):
    (tmp_path / "empty.txt").touch()
    with pytest.raises(WallzeroError, match=complaint):
        wallzero.load_samples(tmp_path / name)


def test_a_game_that_ended_off_the_board_has_its_stated_result(tmp_path):
    (file := tmp_path / "games.txt").write_text("e2 e8 e3 resigns\n\nd1 e8 0-1\n\nf1 e8")
    assert wallzero.load_samples(file).value.tolist() == [1, -1, 1, -1, 1, 0, 0]
