"""wallzero as a QTP engine."""

import io
from types import SimpleNamespace

import pytest
from hypothesis import given, strategies

from wallzero import Position
from wallzero.players.loading import load_network_player
from wallzero.search.limit import Limit
from wallzero.search.timed import TimedSearch
from wallzero.ui.protocols.clock import Clock
from wallzero.ui.protocols.qtp import QtpServer

BLACK_WINS = ["b c4", "w b1", "b c3", "w a1", "b c2", "w b1", "b c1"]


@pytest.fixture(scope="module")
def engine(tiny_checkpoint):
    return load_network_player(str(tiny_checkpoint)).engine


@pytest.fixture(scope="module")
def ask(engine):
    return lambda *lines: list(QtpServer(engine, Limit(4), print).answers(lines))


def test_the_sessions_of_both_dialects_on_the_shipped_network(cli, monkeypatch):
    commands = "level 40 1\r\nplaymove black e8\nplaywall white e2h\nwalls\ndist\n\nplay w e8\n"
    monkeypatch.setattr("sys.stdin", io.StringIO(commands + "7 name # who?\nquit\nname\n"))
    answers = ["=", "=", "=", "= B: 10 W: 9", "= B: 8 W: 9", "? not white's turn", "=7 wallzero"]
    assert cli("qtp").out == "".join(f"{answer}\n\n" for answer in [*answers, "="])


def test_its_moves_are_the_standard_ones_with_the_ranks_turned_over(ask):
    def standard(move):
        return f"{move[0]}{(5 if move[2:] else 6) - int(move[1])}{move[2:]}"

    *_, listed, chosen, undone, again = ask(
        "play b b4h", "wall w c1v", "move B5", "legal_moves", "genmove w", "undo", "legal_moves"
    )
    expected = Position(5, 3).play("b1h").play("c4v").play("b1").legal_moves()
    assert sorted(map(standard, listed.split()[1:])) == sorted(expected)
    assert standard(chosen[2:]) in expected
    assert (undone, again) == ("=", listed)
    assert ask("walls 0", "legal_moves w")[1] == "= c2 d1 b1"
    assert ask("move c4", "move c2", "walls 2", "undo", "walls")[-1] == "= B: 2 W: 2"


@pytest.mark.parametrize(
    ("original", "dialect"), [("C4 horizontal", "c3h"), ("a5 V", "a4v"), ("d2 vertical", "d1v")]
)
def test_the_original_names_a_wall_by_its_upper_left_square(ask, original, dialect):
    first, second = (ask(f"playwall black {wall}", "showboard") for wall in (original, dialect))
    assert first == second
    assert first[0] == "="


@pytest.mark.parametrize(
    ("is_original", "heard", "answer"),
    [
        (False, ["playmove b d5"], "= a4h"),
        (True, ["playmove b d5"], "= a5 horizontal"),
        (False, ["playwall b d2 h", "clear_board", "playmove b d5"], "= a5 horizontal"),
        (False, ["playwall b d1 h", "playmove b d5"], "= a4h"),
        (True, ["playwall b d1h"], "= a4h"),
    ],
)
def test_it_writes_walls_as_the_referee_does(engine, monkeypatch, is_original, heard, answer):
    wall = SimpleNamespace(line=[Position(5, 3).play("d1").action("a1h")])
    monkeypatch.setattr(TimedSearch, "think", lambda *_: wall)
    server = QtpServer(engine, Limit(4), print, is_original)
    assert list(server.answers([*heard, "genmove white"]))[-1] == answer


def test_the_board_is_drawn_with_black_at_the_top(ask):
    lines = ask("play b a4h", "showboard")[1].splitlines()
    assert lines[1:4] == [": 5  .   .   B   .   .", ":   =======", ": 4  .   .   .   .   ."]
    assert (lines[-3], lines[-1]) == (": 1  .   .   W   .   .", "Walls left: B: 2 W: 3")
    assert all(lines)


@pytest.mark.parametrize(
    ("verb", "before", "after"), [("playmove", "false", "true black"), ("play", "none", "B")]
)
def test_the_winner_is_named_in_the_referees_dialect(ask, verb, before, after):
    *first, last = (f"{verb} {move}" for move in BLACK_WINS)
    answers = ask(*first, "winner", last, "winner", "genmove w", "clear_board", "winner")
    assert answers[6:] == [f"= {before}", "=", f"= {after}", "? game is over", "=", f"= {before}"]


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("play b c2", "c2 is out of reach: the first player's pawn can go to b5, c4, d5"),
        ("playmove b a1h", "not a square"),
        ("playwall black a1 horizontal", "a1h is off the 5x5 board"),
        ("playwall black a2 diagonal", "'diagonal' is no orientation"),
        ("playwall black a2h h", "not a move"),
        ("playwall black a2 h now", "expected: playwall COLOUR WALL ORIENTATION"),
        ("genmove red", "no colour"),
        ("boardsize 9", "unacceptable size"),
        ("walls 4", "at most 3"),
        ("undo", "cannot undo"),
        ("undo -1", "not a number"),
        ("level 40 nan", "not a number"),
        ("time_settings 1 1 0.5", "not a whole number"),
        ("12", "unknown command"),
    ],
)
def test_a_bad_command_is_refused_and_changes_nothing(ask, line, reason):
    before, refusal, after = ask("showboard", line, "showboard")
    assert (refusal[0], reason in refusal, after) == ("?", True, before)


WORDS = "play move wall playwall genmove undo walls dist legal_moves time_left b w c4 a1h 0 2 -1"


@given(strategies.lists(strategies.lists(strategies.sampled_from(WORDS.split()), min_size=1)))
def test_every_command_gets_one_answer(ask, commands):
    answers = ask(*(" ".join(words[:3]) for words in commands))
    assert [answer[0] in "=?" and "\n\n" not in answer for answer in answers] == [True] * len(
        commands
    )


@pytest.mark.parametrize(
    ("commands", "limit"),
    [
        ([], Limit(4)),
        (["level 40 250"], Limit(seconds=0.25)),
        (["time_settings 0 4.03 2"], Limit(seconds=2)),
        (["time_settings 0 9 1", "time_left b 1.03 4"], Limit(seconds=0.25)),
        (["time_settings 75.03 0 0"], Limit(seconds=10, saves_time=True)),
        (["time_settings 9 0 0", "time_left b -1 0"], Limit(seconds=0, saves_time=True)),
        (["time_settings 0 1 1", "time_settings 0 1 0"], Limit(4)),
    ],
)
def test_the_referee_sets_the_limit(ask, monkeypatch, commands, limit):
    limits, search = [], TimedSearch.think

    def record(self, state, given):
        limits.append(given._replace(seconds=round(given.seconds, 6)))
        return search(self, state, Limit(1))

    monkeypatch.setattr(TimedSearch, "think", record)
    ask(*commands, "genmove b")
    assert limits[-1] == limit


@given(strategies.integers(0, 60), strategies.integers(1, 9), strategies.integers(1, 5))
def test_a_clock_that_is_obeyed_never_runs_out(main, period, moves):
    clock, spent = Clock(main, period, moves), []
    clock.restart()
    for _ in range(40):
        spent.append(clock.limit(moves_to_go=6).seconds)
        clock.spend(spent[-1])
    # The referee's count: the move that ends the main time is the first of the first period.
    first = next(count for count in range(40) if sum(spent[: count + 1]) >= main)
    assert sum(spent[: first + moves]) < main + period
    for begin in range(first + moves, 40 - moves, moves):
        assert 0.9 * period < sum(spent[begin : begin + moves]) < period


@pytest.mark.parametrize("sims", [0, 5])
def test_simulations_and_a_time_are_not_taken_together(cli, sims):
    assert "not both" in cli.error("qtp", "--sims", sims, "--movetime", 100)
