"""What the reader promises in every layout: no game is changed, and no word is dropped."""

import json
import random
import re
import textwrap
from functools import cache

import pytest

from wallzero import Position, WallzeroError
from wallzero.game.records.reading import Reading, parse_records
from wallzero.game.records.record import BadGame
from wallzero.game.records.writing import record_text
from wallzero.game.state import starting_state

USUAL = Reading(starting_state(9, 10))
SEEDS = range(25)
TYPOS = ["e55", "35", "e", "ee5", "j3h", "xyzzy", "{oops", "oops}", "(", ")", "[", "$"]


@cache
def pool():
    """Random games of 2 to 60 plies, with about as many walls as people place."""
    generator, games = random.Random(0), []
    for _ in range(24):
        position = Position()
        for _ in range(generator.choice([2, 3, 8, 15, 30, 45, 60])):
            legal = position.legal_moves()
            steps = [move for move in legal if len(move) == 2]
            position = position.play(generator.choice(steps if generator.random() < 0.7 else legal))
        games.append(position.moves)
    return games


def turns(game):
    return [(at // 2 + 1, game[at : at + 2]) for at in range(0, len(game), 2)]


def numbered(game, between=" "):
    return between.join(f"{turn}. {' '.join(moves)}" for turn, moves in turns(game))


def sheet(game):
    return "".join(f"{turn},{','.join([*moves, ''][:2])},0:05\n" for turn, moves in turns(game))


def each(form, head=""):
    return lambda games: head + "".join(form(at, game) for at, game in enumerate(games, start=1))


LAYOUTS = {
    "games file": each(lambda _, game: " ".join(game) + "\n"),
    "records": each(
        lambda at, game: f'[Wallzero "1"]\n[Round "{at}"]\n\n{textwrap.fill(numbered(game))} *\n\n'
    ),
    "commas": each(lambda _, game: ",".join(game).upper() + "\r\n"),
    "numbered turns": each(lambda _, game: numbered(game) + "\n"),
    "numbered list": each(lambda at, game: f"{at}. {' '.join(game)}\n"),
    "labelled": each(lambda _, game: f"GAME {' '.join(game)}\nRESULT W\n"),
    "wrapped": each(lambda _, game: textwrap.fill(" ".join(game), 40) + "\n\n"),
    "a move a line": each(lambda _, game: "\n".join(game) + "\n\n"),
    "a turn a line": each(lambda _, game: numbered(game, "\n") + "\n"),
    "score sheet": each(lambda _, game: sheet(game), "Turn,White,Black,Time\n"),
    "csv": each(lambda at, game: f'{at},"{",".join(game)}",fine\n', "id,moves,note\n"),
    "json lines": each(lambda at, game: json.dumps({"id": at, "moves": game}) + "\n"),
    "json": lambda games: json.dumps({"games": [{"moves": " ".join(x)} for x in games]}, indent=1),
}


def some_games(generator):
    return [list(game) for game in generator.sample(pool(), generator.randint(6, 10))]


def outcomes(text):
    entries = parse_records(text, USUAL)
    return [entry if isinstance(entry, BadGame) else entry.moves for entry in entries]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_games_read_back_and_so_do_their_records(layout):
    for seed in SEEDS:
        games = some_games(random.Random(seed))
        records = list(parse_records(LAYOUTS[layout](games), USUAL))
        assert [record.moves for record in records] == games
        assert list(parse_records("\n".join(map(record_text, records)), USUAL)) == records


@pytest.mark.parametrize("layout", LAYOUTS)
def test_one_typo_costs_one_game_and_is_reported_at_its_line(layout):
    for seed in SEEDS:
        generator = random.Random(seed)
        games = some_games(generator)
        spoilt = generator.randrange(len(games))
        ply = generator.randrange(len(games[spoilt]))
        # No pawn gets to a5 in two plies, so that is a well-formed move which the rules forbid.
        typo = generator.choice(TYPOS + ["a5"] * 4 * (ply < 2))
        games[spoilt][ply] = "@" * len(typo)
        text = LAYOUTS[layout](games)
        line = text.count("\n", 0, text.index("@")) + 1
        read = outcomes(text := re.sub("@+", typo, text))
        fault = read.pop(spoilt)
        assert read == games[:spoilt] + games[spoilt + 1 :], text
        assert isinstance(fault, BadGame), text
        if typo != "(":  # It opens a variation, so the fault shows only at a later move.
            place = f"row {spoilt + 1}" if layout == "json" else f"line {line}"
            assert re.search(rf"{place}\b", fault.place), text


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_word_put_anywhere_is_kept_or_reported(layout):
    for seed in SEEDS:
        generator = random.Random(seed)
        games = some_games(generator)
        text = LAYOUTS[layout](games)
        body = text.index("\n") + 1 if layout in ("csv", "score sheet", "json") else 0
        at = generator.choice([x.start() for x in re.compile(r"(?m)\s|,|^").finditer(text, body)])
        word = generator.choice([" xyzzy ", " {xyzzy} ", " # xyzzy\n", "\nNote: xyzzy\n"])
        try:
            entries = list(parse_records(text := text[:at] + word + text[at:], USUAL))
        except WallzeroError:
            assert layout == "json"
            continue
        is_reported = any(isinstance(entry, BadGame) for entry in entries)
        assert is_reported or "xyzzy" in "".join(map(record_text, entries)), text


@pytest.mark.parametrize(
    ("typed", "clean"),
    [
        ("White,Black,moves,,\nAnn,Ben,e2,e8,e3\n", "White,Black,moves\nAnn,Ben,e2 e8 e3\n"),
        ("id,moves,\n7,e2 e8,fine\n", "id,moves,column3\n7,e2 e8,fine\n"),
        ("Turn,White,Black\n1,e2,e8\n2,,\n3,,\n", "e2 e8"),
        ("Result: 1\N{EN DASH}0\ne2 e8 e3", "e2 e8 e3 1-0"),
        ("1. E2 E8\n2. E3\nBLACK RESIGNS\n\n1. D1 E8\n", "e2 e8 e3 resigns\n\nd1 e8"),
        ("e2 e8\nNote: a\n\nSite: b\nd1\nNote: c", "Note: a\ne2 e8\n\nSite: b\nNote: c\nd1"),
        ("1. e2 e8 1-0\nWhite: Cy\n\n1. d1", "1. e2 e8 1-0\n\nWhite: Cy\n1. d1"),
        ("CAP 200\ne2 e8", "Cap: 200\ne2 e8"),
        ("id,moves,,\n7,e2,e8?,e3\n", "id,moves\n7,e2 e8? e3\n"),
        ("id,moves,\n7,e2 e8,d1\n", "id,moves,column3\n7,e2 e8,d1\n"),
        ("Players,Moves\nTurn,White,Black\n1,e2,e8\n", "{Players,Moves} e2 e8"),
        ("1. e2 e8\nNote: late\n1. d1 e8", "1. e2 e8\n\nNote: late\n1. d1 e8"),
        ("Review: study this\ne2 e8", '[Source_Review "study this"]\ne2 e8'),
    ],
)
def test_games_as_people_type_them_read_as_clean_ones(typed, clean):
    records = list(parse_records(typed, USUAL))
    assert records == list(parse_records(clean, USUAL))
    assert not any(isinstance(each, BadGame) for each in records)


def test_a_first_row_without_moves_is_not_taken_for_the_headings():
    fault, record = parse_records("White,Black,moves\nAnn,Ben,bye\nCy,Di,d1 e8\n", USUAL)
    assert "row 1 (line 2), ply 1: 'bye' is not a move" in str(fault)
    assert record.headers == {"White": "Cy", "Black": "Di"}


def test_a_named_winner_does_not_finish_a_record_that_says_it_is_unfinished():
    (record,) = parse_records('[Wallzero "1"]\n[Winner "Black"]\n\n1. e2 e8 *', USUAL)
    assert record.result == "*"
