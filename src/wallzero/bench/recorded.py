"""The speed of searching real games, whose positions do not repeat as a weak network's own do."""

import time
from collections.abc import Sequence
from itertools import accumulate, zip_longest
from typing import NamedTuple

from wallzero.bench.ladder import Bench
from wallzero.bench.stages import SearcherFactory, with_cache, without_cache
from wallzero.game.actions import Game
from wallzero.game.rules import play
from wallzero.game.state import pack_all
from wallzero.net.devices import CPU
from wallzero.search.engine import Engine
from wallzero.search.kernels.forest import requests_for
from wallzero.self_play.games import SelfPlay
from wallzero.workers.progress import Advance

GAMES = 8


class RecordedRates(NamedTuple):
    positions: int
    without_cache: float  # moves a second, on one core
    with_cache: float


def search_recorded(engine: Engine, games: Sequence[Game], bench: Bench) -> RecordedRates:
    """Search every position of the games, ply by ply as if they were being played."""
    start = engine.network.architecture.start
    lines = [accumulate(game[:-1], play, initial=start) for game in games]
    rounds = [requests_for(pack_all(filter(None, states))) for states in zip_longest(*lines)]
    positions = sum(map(len, rounds))

    def rate(stage: SearcherFactory) -> float:
        with (
            stage(SelfPlay(engine, range(len(games)), bench.seed), CPU) as searcher,
            bench.observer.stage("recorded games", positions) as report,
        ):
            began = time.perf_counter()
            for requests in rounds:
                searcher.search(requests)
                report(Advance(finished=len(requests), positions=len(requests)))
            return positions / (time.perf_counter() - began)

    return RecordedRates(positions, rate(without_cache), rate(with_cache))
