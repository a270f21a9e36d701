"""The engine's side of UCI, and of UGI, which is UCI with other names and a few queries."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from importlib.metadata import version
from threading import Event

from wallzero.errors import WallzeroError
from wallzero.game.actions import name_moves, state_after, winner_of
from wallzero.game.position_text import parse_position, require_playable
from wallzero.game.records.reading import parse_game
from wallzero.game.rules import is_lost
from wallzero.game.state import State
from wallzero.players.base import Score
from wallzero.search.engine import Engine
from wallzero.search.limit import NO_LIMIT, Limit
from wallzero.search.timed import SearchInfo, TimedSearch
from wallzero.ui.protocols.go import GoCommand, read_go
from wallzero.ui.protocols.options import OPTIONS, read_option


@dataclass
class _PendingSearch:
    """One `go`, from its reading to its `bestmove`."""

    command: GoCommand | None  # None if there is nothing to search
    options: dict[str, int]
    stop: Event = field(default_factory=Event)
    ponder_end: Event = field(default_factory=Event)
    is_answered: bool = False

    @property
    def is_endless(self) -> bool:
        if self.command is None:
            return False
        return self.command.limit == NO_LIMIT or (
            self.command.ponders and not self.ponder_end.is_set()
        )

    def end(self) -> None:
        self.stop.set()
        self.ponder_end.set()


class UciServer:
    """A UCI and UGI engine. Searches run on a second thread, so commands are read at once."""

    def __init__(self, engine: Engine, send: Callable[[str], None]) -> None:
        self._send, self._usual_limit = send, Limit(max(1, engine.settings.sims))
        self._start = engine.network.architecture.start
        self._state: State | None = self._start  # None after a refused position
        self._options = {option.name: option.default for option in OPTIONS}
        self._engine, self._search = engine, TimedSearch(engine)
        self._worker = ThreadPoolExecutor(1)
        self._searches: list[_PendingSearch] = []
        self._handlers: dict[str, Callable[[Sequence[str]], None]] = {
            "uci": partial(self._introduce, "uci"),
            "ugi": partial(self._introduce, "ugi"),
            "isready": self._get_ready,
            "ucinewgame": self._new_game,
            "uginewgame": self._new_game,
            "setoption": self._set_option,
            "position": self._set_position,
            "query": self._answer_query,
            "go": self._go,
            "ponderhit": self._end_pondering,
            "stop": self._stop,
        }

    def serve(self, lines: Iterable[str]) -> None:
        try:
            for command, *arguments in filter(None, (line.split() for line in lines)):
                if command == "quit":
                    return
                try:
                    if command not in self._handlers:
                        raise WallzeroError(f"unknown command {command[:40]!r}")
                    self._handlers[command](arguments)
                except WallzeroError as error:
                    self._tell(f"line ignored: {error}")
            self._queue(lambda: None).result()  # A script still wants its last answer.
        finally:
            self._stop()
            self._worker.shutdown()

    def _tell(self, remark: str) -> None:
        self._send(f"info string {remark}")

    def _queue(self, work: Callable[[], None]) -> Future[None]:
        """Run `work` after the searches already queued. An endless one among them is stopped."""
        self._searches = [go for go in self._searches if not go.is_answered]
        for go in self._searches:
            if go.is_endless:
                go.end()
        future = self._worker.submit(work)
        future.add_done_callback(Future.result)  # which logs a failure
        return future

    def _warm_up(self) -> None:
        """Load the kernels and wait for queued work, unless a search is under way."""
        if all(go.is_answered for go in self._searches):
            self._queue(lambda: self._search.warm_up(self._tell)).result()

    def _introduce(self, protocol: str, _: Sequence[str]) -> None:
        self._send(f"id name wallzero {version('wallzero')}")
        self._send("id author the wallzero authors")
        for option in OPTIONS:
            self._send(option.declaration)
        self._send(f"{protocol}ok")

    def _get_ready(self, _: Sequence[str]) -> None:
        self._warm_up()
        self._send("readyok")

    def _new_game(self, _: Sequence[str]) -> None:
        self._queue(lambda: self._search.forget())  # `_resize` may replace the search first.
        self._state = self._start

    def _set_option(self, words: Sequence[str]) -> None:
        name, value = read_option(words)
        self._options[name] = value
        if name in ("Hash", "Threads"):
            megabytes, threads = self._options["Hash"], self._options["Threads"]
            self._queue(partial(self._resize, megabytes, threads))

    def _resize(self, megabytes: int, threads: int) -> None:
        self._search = TimedSearch(self._engine, 1)  # It frees the old graph.
        self._search = TimedSearch(self._engine, megabytes, threads=threads)
        if (fitting := self._search.megabytes) < megabytes:
            self._tell(f"Hash is {fitting} MB, since there is no memory for {megabytes}")
        if (cores := self._search.threads) < threads:
            self._tell(f"Threads is {cores}, since there are not {threads} cores")

    def _set_position(self, words: Sequence[str]) -> None:
        self._warm_up()
        self._state = None
        split = words.index("moves") if "moves" in words else len(words)
        match words[:split]:
            case ["startpos"]:
                start = self._start
            case ["fen", *text]:
                start = parse_position(" ".join(text))
                require_playable(start, self._start, "this engine")
            case _:
                raise WallzeroError("expected: position startpos|fen TEXT moves ...")
        self._state = state_after(start, parse_game(" ".join(words[split + 1 :]), start, "moves"))

    def _answer_query(self, words: Sequence[str]) -> None:
        """Answer a UGI `query`. After a refused position, the game is over without a result."""
        state, result = self._state, "none"
        if state and (winner := winner_of(state)) is not None:
            result = f"p{winner + 1}win"
        elif state and 0 < self._options["MaxMoves"] <= state.ply:
            result = "draw"
        answers = {
            "p1turn": state is not None and state.ply % 2 == 0,
            "gameover": state is None or result != "none",
            "result": result,
        }
        if (question := " ".join(words)) not in answers:
            self._tell(f"query takes {', '.join(answers)}; not {question[:20]!r}")
        self._send(f"response {answers.get(question, 'none')}".lower())

    def _go(self, words: Sequence[str]) -> None:
        self._warm_up()
        command = self._state and read_go(words, self._state, self._usual_limit, self._tell)
        go = _PendingSearch(command, dict(self._options))
        self._queue(partial(self._answer, go))
        self._searches.append(go)

    def _end_pondering(self, _: Sequence[str]) -> None:
        for go in self._searches:
            go.ponder_end.set()

    def _stop(self, _: Sequence[str] = ()) -> None:
        for go in self._searches:
            go.end()

    def _answer(self, go: _PendingSearch) -> None:
        line = ["(none)"]
        try:
            line = self._think(go)
        except (WallzeroError, MemoryError) as error:
            self._search.forget()
            self._tell(str(error) or "out of memory")
        finally:
            # The protocol forbids an answer before `stop` or `ponderhit`.
            if go.command and go.command.limit == NO_LIMIT:
                go.stop.wait()
            elif go.command and go.command.ponders:
                go.ponder_end.wait()
            go.is_answered = True
            self._send("bestmove " + " ponder ".join(line[: 1 + go.options["Ponder"]]))

    def _think(self, go: _PendingSearch) -> list[str]:
        if go.command is None:
            raise WallzeroError("there is no position, since the last one was refused")
        state, limit, actions, ponders = go.command
        if is_lost(state):
            raise WallzeroError("the game is over")
        if not actions:
            raise WallzeroError("searchmoves names no legal move")

        def report(lines: Sequence[SearchInfo]) -> None:
            for rank, info in enumerate(lines, start=1):
                self._send(_info_line(info, state, rank if count > 1 else None))

        count = go.options["MultiPV"]
        search = partial(self._search.lines, state, count=count, actions=actions, report=report)
        lines = []
        if ponders:
            lines = search(NO_LIMIT, stop=go.ponder_end)
            go.ponder_end.wait()
        if not (lines and go.stop.is_set()):
            lines = search(limit, stop=go.stop)
        report(lines)
        return name_moves(lines[0].line, state)


def _info_line(info: SearchInfo, state: State, rank: int | None) -> str:
    amount, is_mate = Score.of(info.value, info.proof.plies if info.proof else None)
    score = f"{'mate' if is_mate else 'cp'} {amount}"
    if is_mate and info.plies is None:  # The end may come sooner.
        score += " lowerbound" if amount > 0 else " upperbound"
    rate = round(info.simulations / max(info.seconds, 1e-6))
    return (
        f"info depth {len(info.line)}{f' multipv {rank}' if rank else ''} score {score} "
        f"nodes {info.simulations} nps {rate} time {round(1000 * info.seconds)} "
        f"pv {' '.join(name_moves(info.line, state))}"
    )
