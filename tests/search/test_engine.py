"""The race solver, and the engine as a player."""

import pytest
from hypothesis import given, strategies

from helpers import brute_force, random_states, seeds, set_flags
from wallzero.game.actions import state_after
from wallzero.game.race import solve_race
from wallzero.game.rules import is_lost
from wallzero.game.state import starting_state
from wallzero.players.loading import find_checkpoint
from wallzero.search.limit import Limit


@given(strategies.sampled_from([(3, 2), (5, 0), (5, 3), (5, 6), (7, 8), (9, 10)]), seeds)
def test_the_race_solver_agrees_with_brute_force(board, seed):
    state = random_states(*board, seed, 1)[0]._replace(walls=0, rival_walls=0)
    value, line = solve_race(state)
    assert (value, len(line)) == brute_force(state, horizon=70)
    assert is_lost(state_after(state, line)) == (value != 0)


def test_a_jump_lets_the_second_player_win_an_even_race():
    value, line = solve_race(starting_state(9, 0))
    assert (value, len(line)) == brute_force(starting_state(9, 0), horizon=30)
    assert value == -1


@given(strategies.floats(0, 1e4), strategies.floats(0, 1e3), strategies.integers(1, 50))
def test_a_move_never_takes_more_than_half_the_clock(left, increment, moves):
    assert 0 <= Limit.on_the_clock(left, increment, moves).seconds <= left / 2


def test_a_timed_duel(cli, tiny_checkpoint):
    terms = ["--games", 2, "--movetime", 2, "--sims-b", 2, "--workers", 1]
    assert cli.json("duel", tiny_checkpoint, tiny_checkpoint, *terms)["games"] == 2


def test_the_shipped_network_beats_minimax(cli):
    assert (
        cli.json("duel", "default", "minimax:2", "--games", 10, "--sims", 32, "--workers", 1)[
            "score"
        ]
        >= 0.8
    )


@pytest.mark.parametrize(
    ("name", "fingerprint"),
    [
        ("default:1", "cb1ce1afa8b8b1f1"),
        ("default:2", "041f77ae3c47b33e"),
        ("default:3", "848008ef20b6d118"),
    ],
)
def test_a_numbered_network_keeps_its_weights(name, fingerprint):
    assert find_checkpoint(name).network.fingerprint.startswith(fingerprint)


def test_a_run_that_began_from_an_earlier_default_continues(cli, tmp_path):
    begin = ["train", "--run", tmp_path, "--iterations", 46, "--workers", 1, "--device", "cpu"]
    small = set_flags(games=1, sims=1, max_moves=4, steps=1)
    cli.json(*begin, *small, "--resume", "default:1")
    assert cli.json(*begin, "--resume", "default")["iterations"] == 46
    assert "did not begin from" in cli.error(*begin, "--resume", "default:2")
