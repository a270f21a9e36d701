"""A game against the engine in a terminal."""

import os
import secrets
from collections.abc import Callable, Iterable
from pathlib import Path

from wallzero._support.files import require_replaceable
from wallzero.errors import WallzeroError
from wallzero.game.actions import Game, action_of, name_moves, state_after
from wallzero.game.diagram import draw_board
from wallzero.game.notation import move_of, parse_move
from wallzero.game.records.record import Record
from wallzero.game.records.writing import write_records
from wallzero.game.rules import is_lost
from wallzero.game.state import State
from wallzero.players.coach import Coach, title_of
from wallzero.players.levels import find_level

HELP = """\
Reach the far rank first. Each turn, step one square or place a wall that leaves both a way through.
Type a square such as c2 to move there, or a wall such as b2h or b2v: the square nearest a1 of
the four that it touches, then h for across or v for along.
Commands: hint, undo, new, swap (sides), level NAME, moves, save FILE [--force], help, quit."""
_HINT_SECONDS = 1


class TerminalGame:
    def __init__(self, coach: Coach, level: str, human: int) -> None:
        self._coach, self._level, self._human = coach, level, human
        self._game: Game = ()
        self._commands: dict[str, Callable[[str], None]] = {
            "hint": self._hint,
            "undo": self._undo,
            "new": lambda _: self._go_on_from(()),
            "swap": self._swap,
            "level": self._set_level,
            "moves": lambda _: print(*name_moves(self._game, coach.start)),
            "save": self._save,
            "help": lambda _: print(HELP),
        }

    @property
    def _state(self) -> State:
        return state_after(self._coach.start, self._game)

    def run(self, lines: Iterable[str]) -> None:
        print(HELP)
        if self._coach.note:
            print(self._coach.note)
        self._obey("new")
        for line in lines:
            if line.strip().lower() in ("quit", "exit"):
                return
            self._obey(line.strip())

    def _obey(self, line: str) -> None:
        word, _, argument = line.partition(" ")
        try:
            if word.lower() in self._commands:
                self._commands[word.lower()](argument.strip())
            elif line:
                self._move(line)
        except (WallzeroError, OSError) as error:
            print(error)
        print(f"You are {self._human + 1}> ", end="", flush=True)

    def _move(self, text: str) -> None:
        action = action_of(self._state, parse_move(text, self._state.size))
        self._go_on_from((*self._game, action))

    def _go_on_from(self, game: Game, human: int | None = None) -> None:
        """Make `game` the current game and let the engine reply. If it fails, nothing changes."""
        human = self._human if human is None else human
        state = state_after(self._coach.start, game)
        if state.ply % 2 != human and not is_lost(state):
            game += (self._coach.reply(game, self._level, secrets.randbits(62)),)
            print(f"{title_of(self._coach.name)} plays {move_of(state, game[-1])}")
        self._game, self._human = game, human
        print("", draw_board(self._state), sep="\n")
        if is_lost(self._state):
            outcome = "You lost" if self._state.ply % 2 == self._human else "You won"
            print(f"{outcome}. Type new, undo, save FILE or quit.")

    def _hint(self, _: str) -> None:
        info = self._coach.advise(self._game, _HINT_SECONDS)
        move = move_of(self._state, info.line[0])
        print(f"Try {move}; your chance is then about {(1 + info.value) / 2:.0%}.")

    def _undo(self, _: str) -> None:
        own_plies = range(self._human, len(self._game), 2)
        if not own_plies:
            raise WallzeroError("you have no move to take back")
        self._go_on_from(self._game[: own_plies[-1]])

    def _swap(self, _: str) -> None:
        self._go_on_from(self._game, 1 - self._human)

    def _set_level(self, name: str) -> None:
        self._level = find_level(name).name

    def _save(self, argument: str) -> None:
        name = argument.removeprefix("--force ").removesuffix(" --force")
        if name in ("", "--force"):
            raise WallzeroError("give save the name of a file, as in: save game.txt")
        path = Path(os.path.expanduser(name.strip(" \"'")))  # noqa: PTH111 (`Path` raises on ~game)
        require_replaceable(path, force=name != argument)
        write_records(path, [Record.of(self._game, self._coach.start)])
        print(f"Wrote {path}")
