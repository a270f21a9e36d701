"""`analyse`, as a command and in Python."""

from functools import reduce

import pytest

import wallzero
from helpers import state_from
from wallzero import Position, WallzeroError
from wallzero.game.actions import legal_actions, name_moves, state_after
from wallzero.game.race import solve_race
from wallzero.players.loading import load_network_player
from wallzero.search.analysis import analyse_lines
from wallzero.search.anytime import Candidate
from wallzero.search.timed import SearchInfo, TimedSearch


@pytest.mark.parametrize("limit", [["--sims", 20], ["--movetime", 30]])
def test_the_lines_are_distinct_and_legal(cli, tiny_checkpoint, limit):
    result = cli.json("analyse", tiny_checkpoint, "--moves", "c2", "--lines", 3, *limit)
    firsts = [line["moves"][0] for line in result["lines"]]
    assert (firsts[0], len(set(firsts))) == (result["move"], 3)
    assert sum(result["policy"].values()) == pytest.approx(1, abs=1e-5)
    for line in result["lines"]:
        assert reduce(Position.play, line["moves"], Position(5, 3).play("c2")).moves


def test_the_policy_beside_several_lines_is_that_of_one_search(monkeypatch):
    found = [
        SearchInfo([0], 0.5, 100, 1, [Candidate(0, 90, 0.5), Candidate(20, 10, 0.1)]),
        SearchInfo([20], 0.1, 100, 1, [Candidate(20, 100, 0.1)]),
    ]
    monkeypatch.setattr(TimedSearch, "lines", lambda *_: found)
    monkeypatch.setattr(TimedSearch, "warm_up", lambda _: None)
    engine = load_network_player("default").engine
    analysis, _ = analyse_lines(engine, state_from(""), seconds=1, count=2)
    assert list(analysis.policy.values())[:3] == [0.9, 0.1, 0]


@pytest.mark.parametrize("limit", [["--sims", 20], ["--movetime", 30]])
def test_each_line_of_a_race_has_its_exact_value(cli, tiny_checkpoint, limit):
    result = cli.json(
        "analyse", tiny_checkpoint, "--position", "5/c3,c4/0,0/-/b", "--lines", 9, *limit
    )
    state = state_from("c2 c4 c3", 5, 0)
    solutions = {
        name_moves([action], state)[0]: solve_race(state_after(state, [action]))
        for action in legal_actions(state)
    }
    assert {line["moves"][0]: (line["value"], line["plies"]) for line in result["lines"]} == {
        move: (-value, 1 + len(line)) for move, (value, line) in solutions.items()
    }
    assert (result["move"], result["is_solved"], result["plies"]) == ("c2", True, 3)


@pytest.mark.parametrize(("option", "amount"), [("sims", 1), ("movetime", 60_000)])
def test_a_win_in_one_is_solved(cli, option, amount):
    text = "9/e8,e3/10,10/-/w"
    found = wallzero.analyse(wallzero.load_player(**{option: amount}), Position.from_text(text))
    assert (found.move, found.value, found.is_solved, found.plies) == ("e9", 1, True, 1)
    printed = cli("analyse", "default", "--position", text, f"--{option}", amount).out
    assert "Solved: the first player wins in 1 ply\n" in printed


def test_an_open_position_is_not_solved():
    found = wallzero.analyse("default", Position())
    assert (found.is_solved, found.plies, found.note) == (False, None, None)


def test_the_second_player_wins_the_small_board(cli):
    """As Grant Slatton found. The shipped network has never seen this board."""
    result = cli.json("analyse", "default", "--size", 5, "--walls", 1, "--movetime", 600_000)
    assert (result["is_solved"], result["value"], result["plies"]) == (True, -1, 12)
    assert "trained on 9x9 with 10 walls" in result["note"]


def test_python_takes_the_boards_that_the_command_takes(cli):
    texts = ["9/e1,e9/5,5/-/w", "5/c2,c5/3,3/-/b", "9/e2,e9/10,10/-/b"]
    together = wallzero.analyse("default", map(Position.from_text, texts))
    assert [bool(each.note) for each in together] == [True, True, False]
    for text, found in zip(texts, together, strict=True):
        assert found._asdict().items() <= cli.json("analyse", "default", "--position", text).items()
    assert together[0].note in cli("analyse", "default", "--walls", 5).out


def test_mistakes(cli, fast_pt):
    assert "not both" in cli.error("analyse", "default", "--sims", 2, "--movetime", 2)
    assert "--size" in cli.error("analyse", "default", "--size", 5, "--position", Position().text)
    assert "classic network cannot play 9x9" in cli.error("analyse", fast_pt, "--size", 9)
    with pytest.raises(WallzeroError, match=r"position\[0\]: .* cannot play 9x9"):
        wallzero.analyse(fast_pt, [Position()])
