"""The engine's side of QTP. It takes the original commands, and those of both dialects."""

import inspect
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from importlib.metadata import version

from wallzero.errors import WallzeroError
from wallzero.game.actions import legal_actions, winner_of
from wallzero.game.diagram import draw_board
from wallzero.game.layout import layout_of, shortest_path
from wallzero.game.notation import move_of, parse_move
from wallzero.game.records.dialects import Dialect
from wallzero.game.rules import flipped, is_lost, play
from wallzero.game.state import State
from wallzero.players.protocols.qtp import (
    COLOURS,
    ONE_WORD_WALLS,
    TWO_WORD_WALLS,
    in_one_word,
    in_words,
)
from wallzero.search.engine import Engine
from wallzero.search.limit import Limit
from wallzero.search.timed import TimedSearch, expected_moves_to_go
from wallzero.ui.protocols.clock import Clock

_LARGEST = 10**9


class QtpServer:
    """A QTP engine. Each handler takes its command's arguments and returns the answer."""

    def __init__(
        self, engine: Engine, limit: Limit, tell: Callable[[str], None], is_original: bool = False
    ) -> None:
        """`limit` applies until the referee sets another. `tell` must not write to the referee.

        Walls are written as the referee last wrote one; until then, in two words if `is_original`.
        """
        self._notation = TWO_WORD_WALLS if is_original else ONE_WORD_WALLS
        self._search, self._tell = TimedSearch(engine), tell
        self._usual_limit = self._limit = limit
        self._clocks: dict[int, Clock] = {}  # by player; they overrule the limit
        self._board = engine.network.architecture.start
        self._states = [self._board]
        self._speaks_kata = False
        self._kata_handlers: dict[str, Callable[..., object]] = {
            "play": lambda colour, move: self._play(colour, move),
            "move": self._play_move,
            "wall": self._play_wall,
            "time_settings": self._set_clocks,
            "time_left": self._set_time_left,
            "legal_moves": self._legal_moves,
            "dist": self._distances,
        }
        self._zquoridor_handlers: dict[str, Callable[..., object]] = {
            "playmove": self._play_move,
            "playwall": self._play_wall,
            "level": self._set_level,
            "boardsize": self._set_size,
        }
        self._handlers: dict[str, Callable[..., object]] = {
            "protocol_version": lambda: 2,
            "name": lambda: "wallzero",
            "version": lambda: version("wallzero"),
            "known_command": lambda command: str(command in self._handlers).lower(),
            "list_commands": lambda: "\n".join(self._handlers),
            "clear_board": self._clear_board,
            "walls": self._walls,
            "genmove": self._generate_move,
            "undo": self._undo,
            "winner": self._winner,
            "showboard": self._show_board,
            "quit": lambda: None,
            **self._zquoridor_handlers,
            **self._kata_handlers,
        }

    def answers(self, lines: Iterable[str]) -> Iterator[str]:
        """Yield an answer to each command. As in GTP, one may have an id and a # comment."""
        self._search.warm_up(self._tell)
        for words in filter(None, (line.partition("#")[0].lower().split() for line in lines)):
            number = words.pop(0) if words[0].isdecimal() else ""
            command, *arguments = words or [""]
            try:
                answer = self._run(command, arguments)
            except WallzeroError as error:
                yield f"?{number} {error}"
            else:
                yield f"={number} {'' if answer is None else answer}".rstrip()
                if command == "quit":
                    return

    def _run(self, command: str, arguments: list[str]) -> object:
        if (handler := self._handlers.get(command)) is None:
            raise WallzeroError("unknown command")
        signature = inspect.signature(handler)
        try:
            signature.bind(*arguments)
        except TypeError:
            usage = " ".join([command, *map(str.upper, signature.parameters)])
            raise WallzeroError(f"expected: {usage}") from None
        if command in self._kata_handlers or command in self._zquoridor_handlers:
            self._speaks_kata = command in self._kata_handlers
        return handler(*arguments)

    @property
    def _state(self) -> State:
        return self._states[-1]

    def _clear_board(self) -> None:
        self._search.forget()
        del self._states[1:]
        for clock in self._clocks.values():
            clock.restart()

    def _set_size(self, size: str) -> None:
        if _count(size) != self._board.size:
            raise WallzeroError(f"unacceptable size: this network plays on {self._board.size}")
        self._clear_board()

    def _walls(self, count: str | None = None) -> str | None:
        """Set both players' walls, as in zquoridor, or report them, as in KataQuoridor."""
        if count is None or count.isalpha():
            return _by_colour(layout_of(self._state).walls_left, count)
        if (walls := _count(count)) > self._board.walls:
            raise WallzeroError(f"this network plays with at most {self._board.walls} walls")
        self._states = [each._replace(walls=walls, rival_walls=walls) for each in self._states]
        return None

    def _play(self, colour: str, move: str, notation: Dialect = ONE_WORD_WALLS) -> None:
        self._require_turn(colour)
        try:
            self._states.append(notation.play(self._state, move)[2])
        except WallzeroError as error:
            raise WallzeroError(f"illegal move: {error}") from error
        if parse_move(move, self._board.size, notation.wall_rank_offset).orientation:
            self._notation = notation

    def _play_move(self, colour: str, square: str | None = None) -> None:
        self._play_kind(colour, square, is_wall=False)

    def _play_wall(self, colour: str, wall: str | None = None, orientation: str = "") -> None:
        if not orientation:
            self._play_kind(colour, wall, is_wall=True)
        elif " " in (move := in_one_word(f"{wall} {orientation}")):
            raise WallzeroError(f"{orientation[:20]!r} is no orientation: write h or v")
        else:
            self._play(colour, move, TWO_WORD_WALLS)

    def _play_kind(self, colour: str, move: str | None, is_wall: bool) -> None:
        if move is None:  # The colour may be left out.
            colour, move = COLOURS[self._state.ply % 2], colour
        if bool(parse_move(move, self._board.size).orientation) != is_wall:
            raise WallzeroError(f"illegal move: {move} is not a {'wall' if is_wall else 'square'}")
        self._play(colour, move)

    def _require_turn(self, colour: str) -> None:
        if is_lost(self._state):
            raise WallzeroError("game is over")
        if (player := _player(colour)) != self._state.ply % 2:
            raise WallzeroError(f"not {COLOURS[player]}'s turn")

    def _generate_move(self, colour: str) -> str:
        self._require_turn(colour)
        state, clock, began = self._state, self._clocks.get(_player(colour)), time.perf_counter()
        limit = clock.limit(expected_moves_to_go(state)) if clock else self._limit
        action = self._search.think(state, limit).line[0]
        if clock:
            clock.spend(time.perf_counter() - began)
        self._states.append(play(state, action))
        return in_words(_spell(state, action, self._notation), self._notation)

    def _undo(self, plies: str = "1") -> None:
        if (kept := len(self._states) - _count(plies)) < 1:
            raise WallzeroError("cannot undo")
        del self._states[kept:]

    def _legal_moves(self, colour: str | None = None) -> str:
        if is_lost(state := self._state):
            return ""
        if colour and _player(colour) != state.ply % 2:
            state = flipped(state)._replace(ply=state.ply + 1)
        return " ".join(_spell(state, action, ONE_WORD_WALLS) for action in legal_actions(state))

    def _distances(self, colour: str | None = None) -> str:
        return _by_colour([len(shortest_path(self._state, player)) for player in (0, 1)], colour)

    def _show_board(self) -> str:
        """Draw the board with no empty line, since that would end the answer."""
        # With the turn passed on, the players change sides and names: White is drawn as 1.
        *rows, _ = draw_board(self._state._replace(ply=self._state.ply + 1)).splitlines()
        pawns = str.maketrans("12", "WB")
        board = (f": {row[:2]}{row[2:].translate(pawns)}".rstrip() for row in rows)
        return "\n".join(["", *board, f"Walls left: {self._walls()}"])

    def _winner(self) -> str:
        """Name the winner, in the dialect of the last dialect-specific command."""
        if (winner := winner_of(self._state)) is None:
            return "none" if self._speaks_kata else "false"
        return "BW"[winner] if self._speaks_kata else f"true {COLOURS[winner]}"

    def _set_level(self, depth: str, milliseconds: str) -> None:
        """Set the time a move. The depth is meant for alpha-beta engines, and is ignored."""
        _count(depth)
        self._limit, self._clocks = Limit.of(None, _count(milliseconds)), {}

    def _set_clocks(self, main: str, period: str, moves: str) -> None:
        seconds, overtime, count = _number(main), _number(period), _count(moves)
        self._limit, self._clocks = self._usual_limit, {}
        if count or not overtime:  # A period of no moves is GTP's word for no clock.
            count = count if overtime else 0
            self._clocks = {p: Clock(seconds, overtime, count, left=seconds) for p in (0, 1)}

    def _set_time_left(self, colour: str, seconds: str, moves: str) -> None:
        left, count = _number(seconds, lowest=-_LARGEST), _count(moves)
        clock = self._clocks.setdefault(_player(colour), Clock(left, 0, 0))
        clock.left, clock.moves_left = left, count


def _spell(state: State, action: int, notation: Dialect) -> str:
    return notation.spell(str(move_of(state, action)), state.size)


def _by_colour(numbers: Sequence[int], colour: str | None) -> str:
    return str(numbers[_player(colour)]) if colour else "B: {} W: {}".format(*numbers)


def _player(colour: str) -> int:
    for player, name in enumerate(COLOURS):
        if colour in (name, name[0]):
            return player
    raise WallzeroError(f"{colour[:20]!r} is no colour: write black or white")


def _number(text: str, lowest: float = 0) -> float:
    with suppress(ValueError):
        if lowest <= float(text) <= _LARGEST:
            return float(text)
    raise WallzeroError(f"{text[:20]!r} is not a number from {lowest} to {_LARGEST}")


def _count(text: str) -> int:
    if not (number := _number(text)).is_integer():
        raise WallzeroError(f"{text[:20]!r} is not a whole number")
    return int(number)
