"""Duels as users hold them: on a clock, with records, and on the board that a player was given."""

import re
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np
import pytest
from hypothesis import given, strategies

import wallzero
from wallzero import WallzeroError, duel, load_player
from wallzero.arena.duel import MatchOptions, make_match
from wallzero.arena.match import play_match
from wallzero.arena.results_file import ResultsFile
from wallzero.arena.tournament import Entrant, Tournament
from wallzero.players.base import ForfeitCause, MoveInfo
from wallzero.players.builtin import SCRIPTS
from wallzero.players.clock import TimeControl
from wallzero.workers.local import InlineWorker
from wallzero.workers.progress import report_nothing

SMALL = ["--size", 5, "--walls", 3, "--workers", 1]


@dataclass
class Thinker:
    """It races, and says that each move took `seconds`."""

    name: str
    seconds: float
    clocks: list = field(default_factory=list)
    concurrent_games: int = 8

    @property
    def identity(self):
        return self.name

    @contextmanager
    def open(self, conditions):
        def choose(turn):
            self.clocks.append(turn.clock)
            conditions.note(turn, MoveInfo(seconds=self.seconds))
            return SCRIPTS["racer"](turn)

        yield lambda turns: [choose(turn) for turn in turns]


@given(*(strategies.integers(low, high) for low, high in [(1, 30), (0, 3), (0, 9), (0, 9)]))
def test_a_clock_is_charged_for_each_move_and_to_run_out_is_to_lose(main, increment, slow, quick):
    players = Thinker("Ann", slow), Thinker("Bo", quick)
    terms = MatchOptions(1, usual_start=True, clock=TimeControl(main, increment), max_moves=12)
    (outcome,) = play_match(make_match(*players, terms), InlineWorker())

    def left(side, moves):
        return main + moves * (increment - players[side].seconds)

    flags = [ply for ply in range(12) if players[ply % 2].seconds > left(ply % 2, ply // 2)]
    assert len(outcome.moves) == min(flags, default=12)
    assert outcome.score == (flags[0] % 2 if flags else 0.5)
    assert outcome.cause == (ForfeitCause.TIME if flags else None)
    for side, player in enumerate(players):
        for moves, clock in enumerate(player.clocks):
            assert clock == (left(side, moves), left(1 - side, moves + side), increment)


def test_a_tournament_keeps_losses_on_time_under_their_own_clock(tmp_path):
    def new_games(clock):
        entrants = [Entrant(Thinker("Ann", 1)), Entrant(Thinker("Bo", 0))]
        event = Tournament(
            entrants, MatchOptions(2, clock=clock), ResultsFile(tmp_path / "kept.json")
        )
        table = event.play(InlineWorker(), report_nothing)
        return event.new_games, {row.player: row.forfeits for row in table}["Ann"]

    clocks = TimeControl(2), TimeControl(2), TimeControl(2, 1), None, None
    assert [new_games(clock) for clock in clocks] == [(2, 2), (0, 2), (2, 0), (2, 0), (0, 0)]


@pytest.mark.parametrize(
    ("text", "control"), [("10+0.1", (10, 0.1)), ("60", (60, 0)), (" .5 + 2. ", (0.5, 2))]
)
def test_a_clock_is_read_as_people_write_it(text, control):
    assert TimeControl.parse(text) == control


def test_records_name_the_players_and_open_as_the_games_that_were_played(cli, tmp_path):
    games, records = tmp_path / "games.txt", tmp_path / "records.txt"
    command = ["duel", "minimax:2", "random", "--games", 4, "--max-moves", 11, *SMALL]
    result = cli.json(*command, "--out", games, "--records", records)
    lines = [line.split() for line in games.read_text().splitlines()]
    assert cli.json("convert", records)["games"] == lines

    def headers(name):
        return re.findall(rf'^\[{name} "(.*)"\]$', records.read_text(), re.MULTILINE)

    assert headers("White") == headers("Black")[::-1] == ["minimax:2", "random"] * 2
    assert headers("Board") == ["5x5 with 3 walls"] * 4
    for moves, written in zip(lines, headers("Result"), strict=True):
        position = wallzero.Position(5, 3)
        for move in moves:
            position = position.play(move)
        assert written == {0: "1-0", 1: "0-1", None: "1/2-1/2"}[position.winner]
    assert 0 < headers("Result").count("1/2-1/2") == result["draws"] < 4
    comments = re.findall(r"{(book|\d+\.\d{3}s)}", records.read_text())
    assert [each == "book" for each in comments] == [i < 2 for m in lines for i in range(len(m))]


def test_records_give_a_forfeit_its_result_and_its_reason(tmp_path):
    duel("racer", "racer", games=2, clock="0.000000001", records=tmp_path / "a.txt")
    text = (tmp_path / "a.txt").read_text()
    assert re.findall(r'\[White "(.*)"', text) == ["racer (A)", "racer (B)"]
    assert text.count('[Result "0-1"]') == text.count('[Termination "racer lost on time"]') == 2


def test_a_player_keeps_the_board_that_it_was_given(tiny_checkpoint):
    small = load_player("random", size=np.int64(5), walls=np.int32(1))
    expected = duel("random", "random", games=2, size=5, walls=1).games
    assert duel(small, "random", games=np.int64(2)).games == expected
    assert (
        duel("random", small, games=2, seed=np.uint8(0), max_moves=np.int16(200)).games == expected
    )
    assert duel(load_player("random", size=5), "random", games=2, walls=1).games == expected
    assert wallzero.selfplay(small, games=1).planes.shape[1:3] == (5, 5)
    with pytest.raises(WallzeroError, match=r"random plays 5x5 with 1 wall.*ask for 7x7"):
        duel("racer", small, size=7)
    with pytest.raises(WallzeroError, match=r"plays 5x5 with 3 walls, but random plays 5x5 with 1"):
        duel(tiny_checkpoint, small)
    with pytest.raises(WallzeroError, match="3, 5, 7 or 9"):
        load_player("random", size=4)


@pytest.mark.parametrize(
    ("call", "complaint"),
    [
        (lambda: duel(load_player("default", sims=8), "racer", clock="1"), "replaces sims"),
        (lambda: duel("default", "racer", movetime=8, clock="1"), "replaces sims"),
        (lambda: duel("random", "racer", clock=(1, 0)), "clock should be text"),
        (lambda: load_player("default", options={"Hash": 1}), "for outside engines"),
        (lambda: load_player("default", options=["Hash=1"]), "options should be a dict"),
        (lambda: load_player("default", patience=0), "patience"),
    ],
)
def test_a_mistake_in_python_names_its_argument(call, complaint):
    with pytest.raises(WallzeroError, match=complaint):
        call()


@pytest.mark.parametrize("limit", [{"sims": 8}, {"clock": "600"}])
def test_a_networks_scores_are_from_its_own_side(tiny_checkpoint, tmp_path, limit):
    """Without walls the game is a race, so every score is exact."""
    (tmp_path / "book.txt").write_text("a1h a4h a2v a3h d1h d4h\n")
    arguments = {"games": 1, "openings": tmp_path / "book.txt", "records": tmp_path / "a.txt"}
    (moves,) = duel(tiny_checkpoint, tiny_checkpoint, **arguments, **limit).games
    left = range(len(moves) - 6, 0, -1)
    expected = [f"{'+' if plies % 2 else '-'}M{(plies + 1) // 2}" for plies in left]
    assert re.findall(r"{([+-]\S+) ", (tmp_path / "a.txt").read_text()) == expected


def test_the_games_are_written_even_if_nobody_reads_the_result(cli, tmp_path, monkeypatch):
    def closed_pipe(*_):
        raise OSError("nobody is reading")

    monkeypatch.setattr("wallzero.ui.commands.matches.show", closed_pipe)
    cli.error("duel", "racer", "random", "--games", 2, "--out", tmp_path / "games.txt", *SMALL)
    assert len((tmp_path / "games.txt").read_text().splitlines()) == 2
