"""Matches that are played on the CPU while other work goes on."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from wallzero.arena.match import LiveGame, Match, play_games
from wallzero.net.devices import CPU
from wallzero.workers.local import InlineWorker, ProcessPool
from wallzero.workers.progress import Advance, Report, report_nothing


class BackgroundMatches:
    """Plays matches in its own process pool, which starts with the first match.

    With no spare core it starts no process, and plays each match when it is waited for.
    """

    def __init__(self, spare_cores: int) -> None:
        self._cores, self._thread = spare_cores, ThreadPoolExecutor(1)
        self._pool: ProcessPool | None = None
        self._matches: dict[str, Callable[[], list[LiveGame]]] = {}
        self._report: Report = report_nothing

    def begin(self, name: str, match: Match) -> None:
        """Start the match, unless one of that name is already under way."""
        if not self._cores:
            self._matches[name] = partial(play_games, match, InlineWorker(), self._relay)
        elif name not in self._matches:
            self._pool = self._pool or ProcessPool([CPU] * self._cores)
            playing = self._thread.submit(play_games, match, self._pool, self._relay)
            self._matches[name] = playing.result

    def _relay(self, advance: Advance) -> None:
        self._report(advance)

    def wait(self, name: str, report: Report) -> list[LiveGame]:
        self._report = report
        try:
            return self._matches.pop(name)()
        finally:
            self._report = report_nothing

    def close(self) -> None:
        self._thread.shutdown(wait=False, cancel_futures=True)
        if self._pool:
            self._pool.close()
        self._thread.shutdown()
