"""How often the review's blunders are those of a review whose every search is ten times longer.

    python scripts/measure_review.py GAMES --games 30 --cache searches

The long searches can take minutes a game, so `--cache` keeps them for the next run.
"""

import argparse
import shelve
import time
from collections.abc import MutableMapping
from contextlib import nullcontext
from itertools import islice
from pathlib import Path

from wallzero.game.actions import name_moves
from wallzero.game.records.reading import read_games
from wallzero.players.loading import load_network_player
from wallzero.players.network import NetworkPlayer
from wallzero.players.review import USUAL_SIMULATIONS, Judgement, Reviewer, Search
from wallzero.search.timed import Line

LONGER = 10


class CachedReviewer(Reviewer):
    def __init__(self, player: NetworkPlayer, cache: MutableMapping[str, Line | None]) -> None:
        super().__init__(player.engine)
        self._identity, self._cache = player.identity, cache

    def run(self, search: Search, simulations: int) -> Line | None:
        key = repr((self._identity, *search.state, *search[1:], simulations))
        if key not in self._cache:
            self._cache[key] = super().run(search, simulations)
        return self._cache[key]


def agreement(pairs: list[tuple[Judgement, Judgement]]) -> str:
    """Of the blunders in the first of each pair, how many the second finds fault with."""
    faults = [other.severity for one, other in pairs if one.severity == "blunder"]
    blunders, either = faults.count("blunder"), len(faults) - faults.count(None)
    total = max(1, len(faults))
    return (
        f"{len(faults)}, of which {blunders} ({blunders / total:.0%}) are blunders "
        f"and {either} ({either / total:.0%}) are blunders or mistakes"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("file", type=Path, help="a games file")
    parser.add_argument("--games", type=int, default=30)
    parser.add_argument("--sims", type=int, default=USUAL_SIMULATIONS)
    parser.add_argument("--player", default="default")
    parser.add_argument("--cache", help="a file in which to keep the long searches")
    options = parser.parse_args()

    player = load_network_player(options.player)
    start, pairs, seconds = player.architecture.start, [], []
    with shelve.open(options.cache) if options.cache else nullcontext({}) as cache:
        reviewer, reference = Reviewer(player.engine), CachedReviewer(player, cache)
        for number, game in enumerate(islice(read_games(options.file, start), options.games), 1):
            began = time.process_time()
            short = reviewer.review(start, game, options.sims).judgements
            seconds.append(time.process_time() - began)
            long = reference.review(start, game, LONGER * options.sims).judgements
            pairs += zip(short, long, strict=True)
            for ply, (move, one, other) in enumerate(
                zip(name_moves(game, start), short, long, strict=True), 1
            ):
                if "blunder" in (one.severity, other.severity):
                    losses = f"{one.loss:.0%}, and {other.loss:.0%} by the longer search"
                    print(f"game {number}, ply {ply}: {move} loses {losses}", flush=True)
    print(f"{len(pairs)} moves; a review takes {sum(seconds) / len(seconds):.1f} s a game")
    print("Marked blunders:", agreement(pairs), "by the longer search")
    print("Real blunders:", agreement([pair[::-1] for pair in pairs]), "in the review")


if __name__ == "__main__":
    main()
