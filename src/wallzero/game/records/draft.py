"""Building the record of one game from its tokens, and checking each move against the rules."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from wallzero.errors import WallzeroError
from wallzero.game.position_text import parse_position, position_text
from wallzero.game.records.dialects import DIALECTS, STANDARD, Dialect
from wallzero.game.records.record import (
    FORMAT_HEADER,
    FORMAT_VERSION,
    POSITION_HEADERS,
    REVIEW_HEADER,
    USUAL_POSITION,
    BadGame,
    Ply,
    Record,
    Result,
    result_of,
)
from wallzero.game.records.tokens import NUMBER, Token
from wallzero.game.state import PAWN_ACTIONS, State

MOST_PLIES = 100_000
DEEPEST_VARIATION = 32

# As PGN numbers them.
_MARKS = {"$1": "!", "$2": "?", "$3": "!!", "$4": "??", "$5": "!?", "$6": "?!"}
_RESULTS: dict[str, Result] = {"1-0": "1-0", "0-1": "0-1", "1/2-1/2": "1/2-1/2", "½-½": "1/2-1/2"}
_RESULTS |= {text.replace("-", "\N{EN DASH}"): result for text, result in _RESULTS.items()}
_OUTCOMES: dict[str, Result] = {"white": "1-0", "black": "0-1", "draw": "1/2-1/2"}
_OUTCOMES |= {word[0]: result for word, result in _OUTCOMES.items()}
_CHANCE = re.compile(r"\[%chance (100|[0-9]{1,2})\]")


@dataclass
class _Branch:
    """The main line, or a variation."""

    state: State
    line: int = 0  # the line of text on which it opens
    before: State | None = None  # the state before its last move
    plies: list[Ply] = field(default_factory=list)
    words: list[str] = field(default_factory=list)  # of the comments since its last move


class Draft:
    """A record that is being read. Each token is handled by the method named `_<token.kind>`."""

    def __init__(self, start: State, dialect: Dialect) -> None:
        self.start, self.dialect = start, dialect
        self.record = Record(position_text(start))
        self.actions: list[int] = []  # of the main line
        self.fault: BadGame | None = None
        self._branches = [_Branch(start, plies=self.record.plies)]
        self._headers: dict[str, list[str]] = {}  # the words of each header, by name
        self._is_versioned = self._is_set_up = self._has_ended = False
        self._last_label = ""
        self._last_number = 0
        self._numbers_turns = self._numbers_plies = True  # each is true until a number rules it out

    @property
    def state(self) -> State:
        return self._branches[-1].state

    @property
    def is_in_variation(self) -> bool:
        return len(self._branches) > 1

    def read(self, tokens: Iterable[Token], place: str = "") -> "Draft":
        """Read tokens until an error, which is kept in `fault` at `place` or the token's line."""
        token = Token("end", "")
        try:
            for token in tokens:
                getattr(self, f"_{token.kind}")(token)
            token = Token("end", "", self._branches[-1].line or token.line)
            self._conclude()
        except WallzeroError as error:
            place, dialect = place or f"line {token.line}", ""
            if token.kind == "move":
                place += f", ply {self.state.ply - self.start.ply + 1}"
                dialect = self._likely_dialect(token.text)
            self.fault = BadGame(place, error, dialect)
        return self

    def _likely_dialect(self, move: str) -> str:
        """Suggest a dialect in which a rejected move is legal, or return "". Only a game's first
        pawn move shows from which side the ranks are counted."""
        is_first_step = len(move) == 2 and all(each >= PAWN_ACTIONS for each in self.actions)
        other = "northwest" if self.dialect.ranks_from_top else "openspiel"
        return other if is_first_step and DIALECTS[other].allows(self.state, move) else ""

    def _move(self, token: Token) -> None:
        branch = self._branches[-1]
        if self._has_ended:
            raise WallzeroError(f"{token.text[:20]!r} follows the result; start a new line")
        if len(branch.plies) == MOST_PLIES:
            raise WallzeroError(f"a game has at most {MOST_PLIES:,} plies")
        name, action, state = self.dialect.play(branch.state, token.text)
        branch.before, branch.state = branch.state, state
        if branch.words:
            self._attach_comment()
        branch.plies.append(Ply(name))
        if len(self._branches) == 1:
            self.actions.append(action)

    def _number(self, token: Token) -> None:
        """Check a move number. A game may number its turns or its plies, but must not skip any."""
        ((digits, dots),) = NUMBER.findall(token.text)
        number, ply = int(digits), self.state.ply
        if self.actions and not (dots or self._last_number):
            raise WallzeroError(f"{digits!r} is not a move, and no other turn has a number")
        is_reply = "…" in dots or dots.count(".") > 1  # as in `3...`
        self._numbers_turns &= number == ply // 2 + 1 and (ply % 2 == 1 or not is_reply)
        self._numbers_plies &= number == ply - self.start.ply + 1 == self._last_number + 1
        self._last_number = number
        if not (self._numbers_turns or self._numbers_plies):
            due = f"{ply // 2 + 1}{'...' if ply % 2 else '.'}"
            raise WallzeroError(
                f"{token.text.strip()!r} stands where {due!r} is due: "
                "a move or a number is missing, or is there twice"
            )

    def _mark(self, token: Token) -> None:
        plies, mark = self._branches[-1].plies, _MARKS.get(token.text, token.text)
        if not plies:
            raise WallzeroError(f"{token.text[:20]} follows no move")
        if mark in _MARKS.values() and not plies[-1].mark:
            plies[-1].mark = mark
        else:
            self._comment(token)

    def _comment(self, token: Token) -> None:
        self._branches[-1].words += token.text.split()

    def _attach_comment(self) -> None:
        """Give the pending comment to the move before it. A comment before the first move goes to
        the game or, in a variation, waits for the first move."""
        branch = self._branches[-1]
        text = " ".join(branch.words)
        if branch.plies:
            if chance := _CHANCE.search(text):
                branch.plies[-1].chance, text = int(chance[1]), text.replace(chance[0], "", 1)
            branch.plies[-1].comment, branch.words = " ".join(text.split()), []
        elif not self.is_in_variation:
            self.record.comment, branch.words = text, []

    def _open(self, token: Token) -> None:
        branch = self._branches[-1]
        if branch.before is None:
            raise WallzeroError("a variation must follow the move that it replaces")
        if len(self._branches) > DEEPEST_VARIATION:
            raise WallzeroError(f"variations nest at most {DEEPEST_VARIATION} deep")
        self._branches.append(_Branch(branch.before, token.line))
        branch.plies[-1].variations.append(self._branches[-1].plies)

    def _close(self, token: Token) -> None:
        if not self.is_in_variation:
            raise WallzeroError(") closes no variation")
        self._attach_comment()
        if not (closed := self._branches.pop()).plies:  # a remark in round brackets
            self._branches[-1].plies[-1].variations.pop()
            self._branches[-1].words += closed.words

    def _header(self, token: Token) -> None:
        name, value = token.name, " ".join(token.text.split())
        if name == FORMAT_HEADER:
            if value != FORMAT_VERSION:
                raise WallzeroError(f"this record is of format {value[:20]}; upgrade wallzero")
            self.dialect, self._is_versioned = STANDARD, True
            if not self._is_set_up:
                self._begin_at(USUAL_POSITION)
        elif name.lower() in POSITION_HEADERS:
            self._position(token)
        elif name.lower() == "result" and value in (*_RESULTS, "*"):
            self._set_result(value)
        elif name == REVIEW_HEADER and not re.match(r"\d+ simulations", value):
            self._header(token._replace(name=f"Source_{name}"))  # A review would replace it.
        else:
            self._headers.setdefault(name, []).extend(value.split())

    def _label(self, token: Token) -> None:
        if token.text:
            self._last_label = token.text if token.name == "Game" else token.name
            self._header(token)

    def _position(self, token: Token) -> None:
        if self._is_set_up:
            raise WallzeroError("a game begins at one position, and this has two")
        self._is_set_up = True
        self._begin_at(token.text)

    def _begin_at(self, position: str) -> None:
        if self.actions:
            raise WallzeroError("a position must come before the moves")
        self.start = self._branches[0].state = parse_position(position)
        self.record.position = position_text(self.start)

    def _result(self, token: Token) -> None:
        if self.is_in_variation:
            raise WallzeroError("a variation is not closed before the result")
        self._set_result(token.text)
        self._has_ended = True

    def _resignation(self, token: Token) -> None:
        """End the game with a loss for the colour that is named, or else for the player to move."""
        loser = {"w": 0, "b": 1}.get(token.text[0].lower(), self.state.ply % 2)
        self._result(token._replace(text="1-0" if loser else "0-1"))
        self._headers.setdefault("Termination", ["resignation"])

    def _set_result(self, text: str) -> None:
        result = _RESULTS.get(text, self.record.result)
        if self.record.result not in ("*", result):
            raise WallzeroError(f"the result is given as both {self.record.result} and {result}")
        self.record.result = result

    def _fault(self, token: Token) -> None:
        raise WallzeroError(token.text)

    def _conclude(self) -> None:
        record = self.record
        if self.is_in_variation:
            raise WallzeroError("a variation is not closed")
        if self._is_versioned and not self._has_ended:
            raise WallzeroError("the record is cut short: it must end with its result, or *")
        if self._last_label and not (self.actions or self._is_set_up):
            raise WallzeroError(f"no moves follow the label {self._last_label[:40]!r}")
        if not self._numbers_turns and self._last_number < len(self.actions):
            raise WallzeroError("the numbers count neither turns nor plies: is a move missing?")
        self._attach_comment()
        record.headers = {name: " ".join(words) for name, words in self._headers.items()}
        # Programs differ in which colour starts, so the final board outranks a named winner.
        headers = {name.lower(): value.lower() for name, value in record.headers.items()}
        outcome = _OUTCOMES.get(headers.get("result") or headers.get("winner", ""), "*")
        results: list[Result] = [record.result, result_of(self.state)]
        results += [] if self._is_versioned else [outcome]  # In our own records, `*` is meant.
        record.result = next((each for each in results if each != "*"), "*")
        if stated := record.headers.pop("Result", None):
            record.headers["Outcome"] = f"{record.headers.get('Outcome', '')} {stated}".strip()
