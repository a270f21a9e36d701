"""The review of a game, and `annotate`."""

import re
from dataclasses import asdict
from itertools import pairwise

import pytest
from hypothesis import given, settings

import wallzero
from helpers import random_game, seeds, state_from
from wallzero import Position, WallzeroError
from wallzero.game.actions import legal_actions, state_after
from wallzero.game.race import solve_race
from wallzero.game.records.reading import Reading, parse_game, parse_records
from wallzero.game.records.writing import record_text
from wallzero.game.rules import is_lost, play
from wallzero.game.state import starting_state
from wallzero.players.annotation import annotated
from wallzero.players.loading import load_network_player
from wallzero.players.review import Judgement, Review, Reviewer
from wallzero.search.anytime import Candidate
from wallzero.search.limit import Limit
from wallzero.search.timed import Line, TimedSearch

START = starting_state(9, 10)
RACE = ["--size", 5, "--walls", 0]


@pytest.fixture(scope="module")
def engine():
    return load_network_player("default").engine


class Scripted(Reviewer):
    """Its searches find a level game, but for what `finds(ply, simulations, only)` says."""

    def __init__(self, engine, finds):
        super().__init__(engine)
        self._finds = finds

    def run(self, search, simulations):
        value = self._finds(search.state.ply, simulations, search.only) or 0
        return Line(search.actions[-1:], value, simulations)


def faults_of(reviewer, moves="e2 e8 e3 e7 e4 e6"):
    review = reviewer.review(START, parse_game(moves, START, "test"), simulations=10)
    return {ply: each.severity for ply, each in enumerate(review.judgements) if each.severity}


@settings(max_examples=10)
@given(seeds)
def test_the_blunders_of_a_race_are_the_moves_that_change_its_winner(engine, seed):
    plies = random_game(5, 0, seed, plies=12)
    states = [state for state, _ in plies] + [play(*plies[-1])]
    values = [-1 if is_lost(state) else solve_race(state).value for state in states]
    review = Reviewer(engine).review(states[0], tuple(action for _, action in plies))
    expected = [(before + after) / 2 for before, after in pairwise(values)]
    assert [each.loss for each in review.judgements] == expected


def test_what_the_game_reveals_is_passed_back_to_the_move_that_allowed_it(engine):
    # White is lost by the end, and had nothing else on its last turn; on the one before, it had.
    finds = {6: -0.9, 5: -0.9, 4: -0.9, 3: -0.9}
    assert faults_of(Scripted(engine, lambda ply, *_: finds.get(ply))) == {2: "blunder"}


def test_a_swing_that_a_deeper_search_does_not_confirm_is_not_marked(engine):
    assert faults_of(Scripted(engine, lambda ply, sims, _: ply == 2 and sims < 160 and 0.9)) == {}


@pytest.mark.parametrize(("value", "fault"), [(0.25, None), (0.35, "blunder")])
def test_the_deepest_search_is_kept_for_what_may_be_a_blunder(engine, value, fault):
    reviewer = Scripted(engine, lambda ply, sims, _: ply == 0 and (value if sims < 640 else 0.9))
    assert faults_of(reviewer, "e2").get(0) == fault


def test_a_missed_wall_is_tried_on_the_neighbouring_turns(engine):
    def finds(ply, _, only):
        return {1: -0.8, 3: 0, 4: 0.8}.get(ply, 0.8 if only and ply == 2 else 0)

    faults = faults_of(Scripted(engine, finds))
    assert (faults[4], faults[2]) == ("blunder", "blunder")
    assert 2 not in faults_of(Scripted(engine, lambda ply, sims, _: finds(ply, sims, None)))


def test_a_deeper_look_corrects_a_mark(engine):
    reviewer = Scripted(engine, lambda ply, *_: ply == 0 and 0.9)
    assert faults_of(reviewer, "e2") == {0: "blunder"}
    reviewer.add_analysis(START, [Candidate(legal_actions(START)[-1], 50, 0)])
    assert faults_of(reviewer, "e2") == {0: "blunder"}
    reviewer.add_analysis(
        START, [Candidate(0, 9000, 0), Candidate(legal_actions(START)[-1], 5000, 0)]
    )
    assert faults_of(reviewer, "e2") == {}


def test_a_search_has_candidates_all_along_its_line(engine):
    timed = TimedSearch(engine)
    line = timed.think(START, Limit(depth=4)).line
    found = [(state, candidates[0].action) for state, candidates in timed.along(START, line)]
    assert found == [(state_after(START, line[:ply]), action) for ply, action in enumerate(line)]


def test_the_shipped_network_finds_the_move_that_lost_a_game(engine):
    moves = (
        "e2 e8 e3 e7 e4 f7h e6h d7 c6h e3v a2h a6h e3 h7h d7v d8 c8h c8 e2 b8 f2 b9 g2 c9 g3 g3h f3"
    )
    start = state_from(moves + " d9 f4 f4h h2h")
    game = parse_game("e9 f2h e8 g4 g4v f4 e7 g6h e8h f3 f7 g3", start._replace(ply=1), "test")
    first, *_ = Reviewer(engine).review(start, game).judgements
    assert (first.severity, first.chance_before < 0.5 < first.chance_after) == ("blunder", True)


def test_a_second_review_replaces_the_first_and_spares_what_people_wrote():
    (record,) = parse_records("1. d1 {hm} (1. f1) 1... d9! *", Reading(START))
    level = [Judgement(player, 0.5, 0.5, [0]) for player in (0, 1)]
    wild = [Judgement(0, 0.5, 0.1, [0, 0]), Judgement(1, 0.1, 0.3, [0])]
    once = annotated(record, Review(wild, True), "test")
    assert " ".join(record_text(once).split()).endswith(
        '[WhiteAccuracy "16"] [BlackAccuracy "40"] [Result "*"] '
        "1. d1?? {[%chance 10] hm d1 was a blunder; e2 was better.} (1. f1) (1. e2 e8 "
        "{[%chance 50]}) 1... d9! {[%chance 30] d9 was a mistake; e8 was better.} "
        "(1... e8 {[%chance 10]}) *"
    )
    assert annotated(once, Review(wild, True), "test") == once
    corrected = Review(level, True)
    assert annotated(once, corrected, "test") == annotated(record, corrected, "test")


def test_a_mark_that_the_first_review_agreed_with_outlasts_the_second():
    (record,) = parse_records("1. d1?? *", Reading(START))
    once = annotated(record, Review([Judgement(0, 0.5, 0.1, [0, 0])], True), "test")
    (ply,) = annotated(once, Review([Judgement(0, 0.5, 0.5, [0])], True), "test").plies
    assert (ply.mark, ply.comment, ply.variations) == ("??", "", [])


def test_annotate_reviews_every_game(cli, tmp_path):
    file, out = tmp_path / "games.txt", tmp_path / "out.txt"
    file.write_text('[White "Ann"]\n1. c2 c4 2. c3 c5 3. c4 b5 4. c5\n\nc2\n')
    first, second = cli.json("annotate", file, "--out", out, *RACE)["games"]
    assert first["marks"] == ["", "", "", "??", "", "", ""]
    assert first["accuracy"] == pytest.approx([1, 0.67], abs=0.005)
    assert (second["moves"], second["accuracy"]) == (["c2"], [1, None])
    text = out.read_text()
    assert re.search(r'White "Ann".*c5\?\?.*\(2\.\.\. c2', text, re.DOTALL)
    assert cli("annotate", file, *RACE).out == text
    assert cli("annotate", out, "--out", out, *RACE).status == 0
    assert out.read_text() == text
    assert "--force" in cli.error("annotate", out, "--out", file, *RACE)
    assert wallzero.annotate(file, size=5, walls=0).text == text


def test_a_verdict_that_the_user_edited_is_left_alone():
    (record,) = parse_records('[Edited "1"]\n1. d1 {mine} *', Reading(START))
    (ply,) = annotated(record, Review([Judgement(0, 0.5, 0.1, [0])], True), "test").plies
    assert (ply.mark, ply.comment, ply.variations, ply.chance) == ("", "mine", [], 10)


def test_a_folder_of_games_is_summed_up_by_player(cli, tmp_path):
    """Black wins this race by jumping to c2, so stepping back to c5 is a blunder."""
    form = '[White "{}"]\n[Black "{}"]\n5/c1,c5/0,0/-/w c2 c4 c3 {}\n'
    games = [("Ann", "Ben", "c5"), ("Ben", "Ann", "c2"), ("Ann", "Ben", "c5")]
    for number, game in enumerate(games):
        (tmp_path / f"{number}.txt").write_text(form.format(*game))
    (tmp_path / "3.txt.partial").write_text("[Whi")
    note, *lines = cli("annotate", tmp_path).out.splitlines()
    assert "trained on 9x9" in note
    assert lines == [
        "Ann: accuracy 100% in 3 games, with 0 blunders and 0 mistakes",
        "Ben: accuracy 67% in 3 games, with 2 blunders and 0 mistakes",
        "  2 times moved the pawn the wrong way",
        "  played 2... c5 in 2 games (1, 3); c2 was better in 5/c3,c4/0,0/-/b",
    ]
    printed, returned = cli.json("annotate", tmp_path), wallzero.annotate(tmp_path)
    assert printed["players"] == [asdict(player) for player in returned.players]
    assert printed["games"][0]["note"] == returned.games[0].note == note


def test_python_takes_games_in_any_form(fast_pt):
    position = Position(5, 0).play("c2").play("c4")
    games = wallzero.annotate([position, "1. c2 c4", ("c2", "c4")], size=5, walls=0).games
    assert games[0] == games[1] == games[2]
    for games, cause in [
        ([["e2", "e5"]], r"games\[0\], line 1, ply 2"),
        ([3], r"games\[0\] should be"),
        (3, "games should be"),
    ]:
        with pytest.raises(WallzeroError, match=cause):
            wallzero.annotate(games)
    with pytest.raises(WallzeroError, match=r"game 1: .* cannot play 9x9"):
        wallzero.annotate([Position()], fast_pt)


def test_an_interrupted_annotate_keeps_every_game(cli, tmp_path, monkeypatch):
    review = Reviewer.review

    def interrupted(self, start, game, simulations):
        if len(game) > 1:
            raise KeyboardInterrupt
        return review(self, start, game, simulations)

    monkeypatch.setattr(Reviewer, "review", interrupted)
    (file := tmp_path / "games.txt").write_text("b1\nc2 c4\n")
    assert "1 of 2 games" in cli("annotate", file, "--out", file, *RACE).out
    assert file.read_text().count("[Review") == 1
    assert cli("convert", file, *RACE).out == "b1\nc2 c4\n"
