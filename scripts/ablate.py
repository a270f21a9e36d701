"""Duel the anytime search against itself with some of its `Tuning` changed.

    python scripts/ablate.py temperature=1 c_puct=2,fpu_reduction=0.2 --movetime 20

The score is the changed search's.
"""

import argparse
from contextlib import contextmanager
from dataclasses import dataclass, replace

from wallzero.arena.duel import MatchOptions, make_match, play_duel
from wallzero.players.loading import load_network_player
from wallzero.players.network import NetworkPlayer
from wallzero.search.anytime import USUAL_TUNING
from wallzero.search.graph.selection import Tuning
from wallzero.search.limit import Limit
from wallzero.search.timed import TimedSearch


@dataclass(frozen=True)
class Changed(NetworkPlayer):
    tuning: Tuning = USUAL_TUNING

    @contextmanager
    def open(self, context):
        settings = self.settings.model_copy(update={"solve_races": bool(self.tuning.tries_runs)})
        engine = replace(self.engine, settings=settings)
        timed = TimedSearch(engine, move_cap=context.move_cap, tuning=self.tuning)
        timed.warm_up()
        yield lambda turns: [timed.think(turn.state, self.limit).line[0] for turn in turns]


def changed_tuning(changes):
    """The text, which names the changed search, and its tuning."""
    pairs = (change.split("=") for change in changes.split(","))
    kinds = Tuning.__annotations__
    try:
        return changes, Tuning(**{name: kinds[name](float(value)) for name, value in pairs})
    except (KeyError, ValueError):
        complaint = f"{changes!r} is not NAME=NUMBER, with a name among {', '.join(kinds)}"
        raise argparse.ArgumentTypeError(complaint) from None


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "changes", nargs="+", type=changed_tuning, help="NAME=NUMBER, or several apart by commas"
    )
    parser.add_argument("--player", default="default")
    parser.add_argument("--games", type=int, default=400)
    parser.add_argument("--movetime", type=int, default=20)
    options = parser.parse_args()
    usual = load_network_player(options.player, Limit.of(None, options.movetime))
    for changes, tuning in options.changes:
        changed = Changed(changes, usual.engine, limit=usual.limit, tuning=tuning)
        _, result = play_duel(make_match(changed, usual, MatchOptions(options.games)), ["cpu"])
        interval = f"{result.elo_low:+.0f} to {result.elo_high:+.0f}"
        games = "-".join(map(str, result.total))
        print(f"{changes}: {games}, Elo {result.elo:+.0f} ({interval})", flush=True)


if __name__ == "__main__":
    main()
