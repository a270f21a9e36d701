"""Count the test positions in which the anytime search finds a right move.

    python scripts/solve_positions.py POSITIONS.jsonl --movetime 1000

A line of the file is `{"moves": [...], "best": [...], "winrate": 0.6, "clear": true}`: the game so
far, the acceptable moves, the mover's chance, and whether those moves stand out. Positions that are
unclear or all but decided are left out. Each search starts from nothing.
"""

import argparse
import json
import time
from pathlib import Path

from wallzero.game.actions import name_moves, state_after
from wallzero.game.records.reading import parse_game
from wallzero.players.loading import load_network_player
from wallzero.search.limit import Limit
from wallzero.search.timed import TimedSearch


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("positions", type=Path)
    parser.add_argument("--player", default="default")
    parser.add_argument("--movetime", type=int, default=1000)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--misses", action="store_true", help="print each wrong answer")
    options = parser.parse_args()
    tests = map(json.loads, options.positions.read_text("utf-8-sig").strip().splitlines())
    tests = [test for test in tests if test["clear"] and 0.05 < test["winrate"] < 0.95]
    engine = load_network_player(options.player).engine
    timed, start = TimedSearch(engine, threads=options.threads), engine.network.architecture.start
    timed.warm_up()

    right, simulations, began, cpu = 0, 0, time.perf_counter(), time.process_time()
    for test in tests:
        moves = " ".join(test["moves"])
        state = state_after(start, parse_game(moves, start, str(options.positions)))
        timed.forget()
        info = timed.think(state, Limit.of(None, options.movetime))
        (move,) = name_moves(info.line[:1], state)
        right, simulations = right + (move in test["best"]), simulations + info.simulations
        if options.misses and move not in test["best"]:
            print(f"{moves}: {move} ({(1 + info.value) / 2:.0%}), not {' or '.join(test['best'])}")
    seconds = time.perf_counter() - began
    cores = (time.process_time() - cpu) / seconds
    print(
        f"{right} of {len(tests)}; {simulations / seconds:,.0f} simulations/s on {cores:.2f} cores"
    )


if __name__ == "__main__":
    main()
