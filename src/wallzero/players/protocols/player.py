"""An outside engine as a player, whatever its protocol."""

import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass

from wallzero.errors import EngineStartError, WallzeroError
from wallzero.game.actions import Game, name_moves
from wallzero.players.base import (
    OUT_OF_TIME,
    Chooser,
    Forfeit,
    ForfeitCause,
    MoveInfo,
    PlayerContext,
    Turn,
)
from wallzero.players.protocols.command import Command
from wallzero.players.protocols.driver import Answer, Driver
from wallzero.players.protocols.process import EngineProcess, ForfeitError
from wallzero.players.protocols.qtp import QtpDriver
from wallzero.players.protocols.titanium import TitaniumDriver
from wallzero.players.protocols.uci import UciDriver, UgiDriver
from wallzero.search.limit import Limit

DRIVERS = {each.prefix: each for each in (UciDriver, UgiDriver, QtpDriver, TitaniumDriver)}
_USUAL_PATIENCE = 20.0
_FIRST_START = 6  # times the patience: an engine may have to compile or load
_OVERRUN_FACTOR, _LAG_SECONDS = 1.2, 0.1


@dataclass(frozen=True)
class OutsidePlayer:
    name: str
    driver: type[Driver]
    command: Command
    limit: Limit  # as the driver's `limit_for` gave it
    patience: float  # seconds past the move's time before it has hung
    concurrent_games: int = 1

    @classmethod
    def load(
        cls,
        driver: type[Driver],
        text: str,
        limit: Limit,
        patience: float | None,
        options: Iterable[str],
    ) -> "OutsidePlayer":
        """Make a player from the command `text`, which is split into words; no shell runs it."""
        name = f"{driver.prefix}:{text}"
        try:
            command = Command.parse(text, options)
        except WallzeroError as error:
            raise WallzeroError(f"{name}: {error}") from error
        return cls(name, driver, command, driver.limit_for(limit), patience or _USUAL_PATIENCE)

    @property
    def identity(self) -> str:
        """The key includes the command's words: copies of a script may start different programs."""
        words, options, checksum = self.command
        limit = self.limit.simulations, self.limit.milliseconds
        return f"{self.driver.prefix}:{words} {sorted(options.items())} {limit} {checksum}"

    @contextmanager
    def open(self, context: PlayerContext) -> Iterator[Chooser]:
        with closing(_Session(self, context)) as session:
            yield lambda turns: [session.choose(turn) for turn in turns]


class _Session:
    """A running engine. After any forfeit but a resignation, it is restarted for the next game."""

    def __init__(self, player: OutsidePlayer, context: PlayerContext) -> None:
        self._player, self._context = player, context
        self._running: tuple[EngineProcess, Driver] | None = None
        self._start_seconds = _FIRST_START * player.patience
        self._has_started = False
        self._game: Game | None = None  # up to the engine's last move

    def choose(self, turn: Turn) -> int | Forfeit:
        try:
            return self._choose(turn)
        except ForfeitError as error:
            self._game = None
            if error.cause is not ForfeitCause.RESIGNATION:
                self.close()
            if error.cause is ForfeitCause.OVERRUN:
                self._start_seconds = self._player.patience
            return Forfeit(str(error), error.cause)

    def close(self) -> None:
        if self._running:
            self._running[0].close()
        self._running = None

    def _choose(self, turn: Turn) -> int:
        player, start = self._player, self._context.start
        engine, driver = self._running or self._start()
        if self._game is None or turn.history[: len(self._game)] != self._game:
            engine.allow(self._start_seconds)
            driver.new_game()
        engine.allow(player.patience)
        moves = name_moves(turn.history, start)
        driver.prepare(turn, [driver.notation.spell(move, start.size) for move in moves])
        began = time.perf_counter()
        move, score = self._search(engine, driver, turn)
        seconds = time.perf_counter() - began
        is_overrun = seconds > _OVERRUN_FACTOR * player.limit.seconds + _LAG_SECONDS
        self._context.note(turn, MoveInfo(score, seconds, is_overrun))
        try:
            _, action, _ = driver.notation.play(turn.state, move)
        except WallzeroError as error:
            reason = f"played an illegal move: {error}"
            raise ForfeitError(ForfeitCause.ILLEGAL_MOVE, reason) from error
        self._game = (*turn.history, action)
        return action

    def _search(self, engine: EngineProcess, driver: Driver, turn: Turn) -> Answer:
        """Ask for a move. On a clock, wait until its time runs out, whatever the patience."""
        move_seconds = (self._player.limit.milliseconds or 0) / 1000
        engine.allow(turn.clock.own if turn.clock else move_seconds + self._player.patience)
        try:
            return driver.search(turn)
        except ForfeitError as error:
            if turn.clock and error.cause is ForfeitCause.OVERRUN:
                raise ForfeitError(OUT_OF_TIME.cause, OUT_OF_TIME.reason) from error
            raise

    def _start(self) -> tuple[EngineProcess, Driver]:
        """An engine that cannot be run or set up is an error at first, and later forfeits."""
        player, context = self._player, self._context
        try:
            words, options, _ = player.command
            engine = EngineProcess(words, player.driver.environment, context.deadline)
            driver = player.driver(engine, context.start, player.limit)
            self._running = engine, driver
            engine.allow(self._start_seconds)
            driver.greet(options)
        except WallzeroError as error:
            if self._has_started:
                raise ForfeitError(ForfeitCause.CRASH, f"did not start again: {error}") from error
            raise EngineStartError(f"{player.name}: {error}") from error
        self._has_started = True
        return engine, driver
