"""The record of a game: its moves, headers, marks, comments, variations and result."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeAlias

from wallzero.errors import WallzeroError
from wallzero.game.actions import Game, make_move, name_moves, state_after, winner_of
from wallzero.game.notation import parse_move
from wallzero.game.position_text import parse_position, position_text
from wallzero.game.state import State

FORMAT_HEADER, FORMAT_VERSION = "Wallzero", "1"
POSITION_HEADERS = ("position", "fen")
REVIEW_HEADER = "Review"  # says how a complete review was made
USUAL_POSITION = "9/e1,e9/10,10/-/w"

Result: TypeAlias = Literal["1-0", "0-1", "1/2-1/2", "*"]


@dataclass(slots=True)
class Ply:
    move: str  # in standard notation
    mark: str = ""  # such as ! or ??
    comment: str = ""
    chance: int | None = None  # the first player's chance to win after this move, in percent
    variations: list[list["Ply"]] = field(default_factory=list)  # lines that replace this move


@dataclass
class Record:
    position: str = USUAL_POSITION  # at the start
    plies: list[Ply] = field(default_factory=list)
    headers: dict[str, str] = field(default_factory=dict)
    comment: str = ""  # before the first move
    result: Result = "*"

    @classmethod
    def of(cls, game: Game, start: State) -> "Record":
        plies = [Ply(move) for move in name_moves(game, start)]
        return cls(position_text(start), plies, result=result_of(state_after(start, game)))

    @property
    def start(self) -> State:
        return parse_position(self.position)

    @property
    def moves(self) -> list[str]:
        """The main line's moves."""
        return [ply.move for ply in self.plies]

    @property
    def game(self) -> Game:
        """The main line's actions."""
        state, actions = self.start, []
        for move in self.moves:
            action, state = make_move(state, parse_move(move, state.size))
            actions.append(action)
        return tuple(actions)


class BadGame(NamedTuple):
    """A game that cannot be read: where the fault is, and what it is."""

    place: str
    error: WallzeroError
    dialect: str = ""  # a dialect to suggest, if the game seems to be written in one

    def __str__(self) -> str:
        advice = f". Is the game in another notation? Try `convert --dialect {self.dialect}`"
        return f"{self.place}: {self.error}{advice if self.dialect else ''}"


class ChoiceNeededError(WallzeroError):
    """The text is ambiguous, and the user must set `option`, which is `field` or `layout`."""

    def __init__(self, option: str, reason: str, choices: Sequence[str]) -> None:
        listed = ", ".join(name[:40] for name in choices[:20])
        super().__init__(f"{reason}; choose with `convert --{option}`, from: {listed}")
        self.option, self.reason, self.choices = option, reason, choices


def result_of(state: State) -> Result:
    winner = winner_of(state)
    return "*" if winner is None else "0-1" if winner else "1-0"
