"""The graded opponents, on the board and as players."""

import pytest

import wallzero
from helpers import random_game
from wallzero.game.layout import shortest_path
from wallzero.game.position_text import parse_position
from wallzero.game.rules import NO_MOVE_CAP
from wallzero.net.devices import CPU
from wallzero.players.base import PlayerContext, Turn
from wallzero.players.coach import open_coach
from wallzero.players.levels import LEVELS, find_level
from wallzero.players.loading import load_player


def walker(position):
    """A first-time player, who heads for the goal and never thinks of a wall."""
    state = parse_position(position.text)
    steps = [move for move in position.legal_moves() if len(move) == 2]

    def steps_left(move):
        return len(shortest_path(parse_position(position.play(move).text), state.ply % 2))

    return min(steps, key=steps_left)


def test_one_who_only_walks_beats_the_lowest_level_and_not_the_third():
    scores = [wallzero.duel(walker, f"level:{n}", games=20, workers=1).score for n in (1, 3)]
    assert scores[0] >= 0.7 > 0.3 >= scores[1]


@pytest.mark.parametrize("number", [2, 5])
def test_the_player_that_is_rated_is_the_opponent_on_the_board(number):
    states, game = zip(*random_game(5, 3, seed=1, plies=10), strict=True)
    turns = [Turn(state, game[:ply], key=ply) for ply, state in enumerate(states)]
    with open_coach("default", 5, 3) as coach:
        replies = [coach.reply(turn.history, LEVELS[number - 1].name, turn.key) for turn in turns]
    with load_player(f"level:{number}").open(
        PlayerContext(states[0], NO_MOVE_CAP, 10, CPU)
    ) as choose:
        assert choose(turns) == replies


def test_a_tournament_tells_every_level_from_the_others():
    assert len({load_player(f"level:{level.name}").identity for level in LEVELS}) == len(LEVELS)


def test_the_released_names_are_levels_in_their_order():
    names = ["beginner", "casual", "club", "strong", "expert"]
    assert [LEVELS.index(find_level(name)) + 1 for name in names] == [1, 3, 5, 7, 8]
    assert find_level("master").simulations is None


@pytest.mark.parametrize(
    ("name", "cause"), [("level:0", "1 to 8"), ("level:", "1 to 8"), ("level:master", "--movetime")]
)
def test_a_level_that_is_no_player_is_refused(cli, name, cause):
    assert cause in cli.error("duel", name, "random")
