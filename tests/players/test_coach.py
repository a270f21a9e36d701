"""The opponent and adviser of a person, and the game in a terminal."""

from itertools import pairwise

import pytest
from hypothesis import given

from helpers import boards, random_states, seeds
from wallzero.game.actions import legal_actions, name_moves
from wallzero.game.layout import layout_of, shortest_path
from wallzero.game.position_text import parse_position
from wallzero.game.records.reading import parse_game
from wallzero.players.coach import open_coach
from wallzero.players.loading import load_network_player
from wallzero.reference.bridge import board_of


@given(boards, seeds)
def test_the_layout_and_paths_match_the_reference(board, seed):
    for state in random_states(*board, seed, 4):
        layout, plain = layout_of(state), board_of(state)
        assert {(turn, row, column) for row, column, turn in layout.walls} == plain.walls
        assert layout.walls_left == plain.in_hand
        for player in (0, 1):
            path = [step[:2] for step in (layout.pawns[player], *shortest_path(state, player))]
            assert (path[0], path[-1][0]) == (plain.pawns[player], plain.goal_row(player))
            assert len(path) - 1 == len(plain.shortest_path(player))
            assert all(there in plain.neighbours(here) for here, there in pairwise(path))


@pytest.mark.parametrize(
    ("name", "size", "walls"),
    [("default", 3, 1), ("default", 7, 0), ("minimax:1", 5, 3), ("fast_pt", None, None)],
)
def test_any_player_on_any_board_replies_and_advises(name, size, walls, fast_pt):
    with open_coach(str(fast_pt) if name == "fast_pt" else name, size, walls) as coach:
        assert coach.start.size == (size or 5)
        moves = [coach.reply((), level, key=7) for level in ("beginner", "4", "club")]
        assert {*moves, coach.advise((), 0.01).line[0]} <= set(legal_actions(coach.start))


def test_a_review_marks_the_move_that_throws_a_race_away():
    with open_coach("default", 5, 0) as coach:  # The second player jumps, and so wins.
        game = parse_game("c2 c4 c3 c5 c4", coach.start, "test")
        judgements = coach.reviewer.review(coach.start, game[:4]).judgements
    assert [each.severity for each in judgements] == [None, None, None, "blunder"]
    assert (judgements[-1].chance_before, judgements[-1].chance_after) == (0, 1)
    assert name_moves([*game[:3], judgements[-1].line[0]], coach.start)[-1] == "c2"


def test_the_opponent_varies_its_play():
    with open_coach("default", None, None) as coach:
        game = parse_game("e2 e8 e3 e7 e4 e6", coach.start, "test")
        assert len({coach.reply(game, "club", key) for key in range(20)}) > 1


@pytest.mark.parametrize(
    ("position", "board"),
    [
        ("9/e1,e9/10,10/-/w", None),
        ("9/e4,e6/9,8/d3h,e6v/w", None),
        ("9/e1,e9/5,5/-/w", "9x9 with 5 walls"),
        ("5/c1,c5/0,1/a1h/b", "5x5 with 1 wall may"),
    ],
)
def test_a_board_that_the_network_was_not_trained_on_is_named(position, board):
    note = load_network_player("default").engine_for(parse_position(position)).note
    assert board in note if board else note is None


def test_play_mistakes(cli, fast_pt):
    assert "choose from beginner" in cli.error("play", "--level", "grandmaster")
    assert "cannot play 7x7" in cli.error("play", fast_pt, "--size", 7)
    assert "3, 5, 7 or 9" in cli.error("play", "--size", 4)
