"""What the page may ask, and the answers. Each question carries the game that it is about."""

import secrets
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict
from threading import Event
from typing import Any, TypeAlias

from pydantic import BaseModel, ConfigDict, Field

from wallzero._support.wording import counted
from wallzero.errors import InvalidBoardError, WallzeroError
from wallzero.game.actions import Game, legal_actions, make_move, name_moves, state_after, winner_of
from wallzero.game.layout import layout_of, shortest_path
from wallzero.game.notation import move_of, parse_move
from wallzero.game.position_text import parse_position, position_text, require_playable
from wallzero.game.records.reading import Reading, parse_game, parse_records
from wallzero.game.records.record import BadGame, ChoiceNeededError, Record
from wallzero.game.records.writing import record_text
from wallzero.game.state import State
from wallzero.players.annotation import annotated
from wallzero.players.coach import MOST_SECONDS, Coach
from wallzero.players.review import USUAL_SIMULATIONS, first_players_chance
from wallzero.search.anytime import Candidate
from wallzero.search.timed import SearchInfo
from wallzero.ui.web.kept import KeptGames

TOP_MOVES = 4
LONGEST_TEXT = 256 * 1024  # of games to open
COLOURS = ("White", "Black")
HUMAN = "You"  # as the page names the user in a record
MOST_SIMULATIONS = 16 * USUAL_SIMULATIONS  # of a review

Answer: TypeAlias = dict[str, Any]


class Question(BaseModel):
    model_config = ConfigDict(extra="forbid")

    position: str = ""  # from which `moves` are played, if not the usual start
    moves: str = ""
    move: str = ""
    text: str = ""
    record: Record = Field(default_factory=Record)
    dialect: str = "standard"
    field: str | None = None
    layout: str | None = None
    level: str = ""
    seconds: float = Field(default=1, gt=0, le=MOST_SECONDS)
    simulations: int = Field(default=USUAL_SIMULATIONS, ge=1, le=MOST_SIMULATIONS)
    name: str = ""  # of a kept game
    revision: str | None = None
    is_review: bool = False


class Answers:
    """The handlers of the page's requests. Pairs and chances put the first player first."""

    def __init__(self, coach: Coach, kept: KeptGames) -> None:
        self._coach, self._start, self._kept = coach, coach.start, kept

    def records(self, question: Question, _: Event) -> Answer:
        """Parse a text into a `record` or `fault` for each game, or ask for a missing option."""
        if len(question.text) > LONGEST_TEXT:
            raise WallzeroError(f"the board opens at most {LONGEST_TEXT // 1024} kB at once")
        try:
            return {"entries": list(self._entries(question))}
        except ChoiceNeededError as error:
            return {"option": error.option, "choices": error.choices, "reason": error.reason}

    def text(self, question: Question, _: Event) -> Answer:
        return {"text": record_text(self._checked(question.record))}

    def kept(self, _question: Question, _: Event) -> Answer:
        """List the kept games that fit this board, and the files that cannot be read."""
        games, faults = [], []
        for name in self._kept.names():
            try:
                record, revision = self._kept.read(name)
            except (WallzeroError, OSError) as error:
                faults.append(str(error))
                continue
            with suppress(InvalidBoardError):
                require_playable(record.start, self._start, "this board")
                games.append({"name": name, "revision": revision, "title": _title(record)})
        return {"games": games, "faults": faults}

    def read(self, question: Question, _: Event) -> Answer:
        record, revision = self._kept.read(question.name)
        return {"record": asdict(record), "revision": revision}

    def write(self, question: Question, _: Event) -> Answer:
        name, record = question.name, self._checked(question.record)
        return {"revision": self._kept.write(name, record, question.revision, question.is_review)}

    def delete(self, question: Question, _: Event) -> Answer:
        self._kept.delete(question.name, question.revision)
        return {}

    def position(self, question: Question, _: Event) -> Answer:
        start, game, state = self._game(question)
        layout = layout_of(state)
        return {
            "text": position_text(state),
            "turn": state.ply % 2,
            "moves": name_moves(game, start),
            "pawns": [str(pawn) for pawn in layout.pawns],
            "walls": [str(wall) for wall in layout.walls],
            "walls_left": layout.walls_left,
            "paths": [[str(step) for step in shortest_path(state, player)] for player in (0, 1)],
            "legal": [str(move_of(state, action)) for action in legal_actions(state)],
            "winner": winner_of(state),
        }

    def move(self, question: Question, _: Event) -> Answer:
        """Check a move and return its standard name. An illegal move raises an error."""
        state = self._game(question)[-1]
        return _played(state, make_move(state, parse_move(question.move, state.size))[0])

    def reply(self, question: Question, stop: Event) -> Answer:
        start, game, state = self._game(question)
        key = secrets.randbits(62)
        return _played(state, self._coach.reply(game, question.level, key, stop, start))

    def analysis(self, question: Question, stop: Event) -> Answer:
        start, game, state = self._game(question)
        info = self._coach.advise(game, question.seconds, stop, start)
        candidates = info.candidates or [Candidate(info.line[0], 0, info.value)]
        return {
            "chance": first_players_chance(state, info.value),
            "line": name_moves(info.line, state),
            "proof": _proof(state, info) if info.is_solved else None,
            "simulations": sum(each.visits for each in candidates),
            "top": [
                {"move": str(move_of(state, action)), "chance": first_players_chance(state, value)}
                for action, _, value in candidates[:TOP_MOVES]
            ],
        }

    def review(self, question: Question, stop: Event) -> Answer:
        """Review the record for as long as the time allows. A repeated request continues."""
        record, deadline = self._checked(question.record), time.monotonic() + question.seconds
        require_playable(record.start, self._start, "this board")
        partial_reviews = self._coach.reviewer.partial_reviews(
            record.start, record.game, question.simulations
        )
        review = next(partial_reviews)
        while not review.is_complete:
            review = next(partial_reviews)
            if stop.is_set() or time.monotonic() > deadline:
                break
        record = annotated(record, review, f"{question.simulations} simulations")
        return {"record": asdict(record), "is_complete": review.is_complete}

    def _game(self, question: Question) -> tuple[State, Game, State]:
        start = parse_position(question.position) if question.position else self._start
        require_playable(start, self._start, "this board")
        game = parse_game(question.moves, start, "the game")
        return start, game, state_after(start, game)

    def _entries(self, question: Question) -> Iterator[Answer]:
        reading = Reading(self._start, question.dialect, question.field, question.layout)
        for number, each in enumerate(parse_records(question.text, reading), start=1):
            if isinstance(each, BadGame):
                yield {"fault": f"{each.place}: {each.error}", "dialect": each.dialect}
                continue
            try:
                require_playable(each.start, self._start, "this board", f"game {number}")
            except WallzeroError as error:
                yield {"fault": str(error)}
            else:
                yield {"record": asdict(each), "title": _title(each)}

    def _checked(self, record: Record) -> Record:
        """Check that the page's record is legal, by writing it as text and parsing that."""
        read = next(parse_records(record_text(record), Reading(self._start)))
        if isinstance(read, BadGame):
            raise read.error
        return read


def _played(state: State, action: int) -> Answer:
    return {"move": str(move_of(state, action)), "winner": winner_of(state_after(state, [action]))}


def _proof(state: State, info: SearchInfo) -> Answer:
    """Describe a solved position. `winner` is None for a draw, and `plies` until it is exact."""
    winner = None if info.value == 0 else (state.ply + (info.value < 0)) % 2
    return {"winner": winner, "plies": info.plies}


def _title(record: Record) -> str:
    """Return a game's title, such as "You (White) lost to wallzero (club), 31 moves"."""
    headers = {name.lower(): value for name, value in record.headers.items()}
    names = [headers.get(colour.lower(), colour) for colour in COLOURS]
    winner = {"1-0": 0, "0-1": 1}.get(record.result)
    subject = names.index(HUMAN) if HUMAN in names else winner or 0
    one, other = names[subject], names[1 - subject]
    if one == HUMAN:
        one += f" ({COLOURS[subject]})"
    if record.result == "*":
        title = f"{one} against {other}, unfinished"
    elif winner is None:
        title = f"{one} drew with {other}"
    elif winner == subject:
        title = f"{one} won against {other}"
    elif winner_of(state_after(record.start, record.game)) is None:
        title = f"{one} resigned against {other}"
    else:
        title = f"{one} lost to {other}"
    if tuple(names) == COLOURS:
        title = f"{headers.get('event') or ' '.join(record.moves[:4]) or 'A position'}: {title}"
    return f"{title}, {counted((len(record.plies) + 1) // 2, 'move')}"
